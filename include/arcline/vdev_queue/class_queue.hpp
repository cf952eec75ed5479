#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>

#include <boost/intrusive/set.hpp>

#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/job.hpp>

namespace arcline::detail {

/// Few enough that they and their gaps make one system call.
inline constexpr std::size_t max_merged_jobs = 512;

struct order_rules {
  bool sweeps;  ///< By offset; or else first in, first out.
  std::chrono::nanoseconds max_age;
  std::size_t merge_limit;
  std::size_t gap_limit;
  std::size_t piece_limit;  ///< A job that is larger is split.
};

/// The jobs that wait in one class: which goes next, and which go with it.
class class_queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return by_arrival_.empty(); }
  [[nodiscard]] const job_list& jobs() const noexcept { return by_arrival_; }

  /// The jobs that arrived before that one: of one file, or of all if that is null.
  [[nodiscard]] std::size_t count_before(std::uint64_t arrival,
                                         const device_file* only) const noexcept {
    const auto is_earlier = [&](const io_job& each) { return each.arrival < arrival; };
    if (only == nullptr)
      return static_cast<std::size_t>(std::ranges::count_if(by_arrival_, is_earlier));
    const auto file = reinterpret_cast<std::uintptr_t>(only);
    return static_cast<std::size_t>(std::count_if(by_place_.lower_bound(place(file, 0)),
                                                  by_place_.lower_bound(place(file + 1, 0)),
                                                  is_earlier));
  }

  void push_newest(io_job& job) noexcept {
    by_arrival_.push_back(job);
    index(job);
  }
  void push_oldest(io_job& job) noexcept {
    by_arrival_.push_front(job);
    index(job);
  }

  void remove(io_job& job) noexcept {
    by_arrival_.erase(by_arrival_.iterator_to(job));
    by_place_.erase(by_place_.iterator_to(job));
    job.queued_use = 0;
  }

  /// Moves the next job and its neighbours to `taken`, or a piece of it. The queue must not be
  /// empty.
  void take_next(const order_rules& rules, io_time now, merged_jobs& taken) noexcept {
    auto first = choose(rules, now);
    if (first->sent != 0 || first->bytes.size() > rules.piece_limit) {
      take_piece(*first, rules.piece_limit, taken);
      return;
    }
    auto last = first;
    std::size_t count = 1;
    const auto may_join = [&](const io_job& lower, const io_job& upper, std::uint64_t span) {
      return count < max_merged_jobs && lower.file == upper.file && lower.end() <= upper.offset &&
             upper.offset - lower.end() <= rules.gap_limit && span <= rules.merge_limit &&
             !lower.goes_alone && !upper.goes_alone;
    };
    for (; first != by_place_.begin(); --first, ++count) {
      const io_job& below = *std::prev(first);
      if (!may_join(below, *first, last->end() - below.offset)) break;
    }
    for (auto above = std::next(last); above != by_place_.end(); last = above++, ++count) {
      if (!may_join(*last, *above, above->end() - first->offset)) break;
    }

    head_ = {place_of{}(*last).first, last->end()};
    taken.split_job = nullptr;
    taken.size = static_cast<std::size_t>(last->end() - first->offset);
    for (; count > 0; --count) {
      io_job& member = *first++;
      remove(member);
      taken.members.push_back(member);
    }
  }

 private:
  using place = std::pair<std::uintptr_t, std::uint64_t>;

  struct place_of {
    using type = place;
    place operator()(const io_job& job) const noexcept {
      return {reinterpret_cast<std::uintptr_t>(job.file), job.offset};
    }
  };

  using tree = boost::intrusive::multiset<io_job, boost::intrusive::key_of_value<place_of>,
                                          boost::intrusive::constant_time_size<false>>;

  /// After a jump to an overdue job the sweep goes on this far, or a long backlog in which all are
  /// overdue would be served with a seek for each.
  static constexpr std::size_t steps_between_jumps = 16;
  static constexpr std::size_t page = 4096;

  void index(io_job& job) noexcept {
    by_place_.insert(job);
    job.queued_use = job.use;
  }

  /// The sweep stays at the job until it has all been taken. Pieces are whole pages, and keep the
  /// job's alignment.
  void take_piece(io_job& job, std::size_t limit, merged_jobs& taken) noexcept {
    const file_traits& traits = job.file->traits();
    const std::size_t unit = std::max({traits.offset_alignment, traits.memory_alignment, page});
    const std::size_t left = job.bytes.size() - job.sent;
    taken.split_job = &job;
    taken.piece_begin = job.sent;
    taken.size = left <= limit ? left : std::min(left, std::max(unit, limit - (limit % unit)));
    job.goes_alone = true;
    job.sent += taken.size;
    head_ = place_of{}(job);
    if (taken.size < left) return;
    head_.second = job.end();
    remove(job);
    taken.members.push_back(job);
  }

  tree::iterator choose(const order_rules& rules, io_time now) noexcept {
    io_job& oldest = by_arrival_.front();
    if (!rules.sweeps || (steps_owed_ == 0 && now - oldest.submitted >= rules.max_age)) {
      steps_owed_ = steps_between_jumps;
      return by_place_.iterator_to(oldest);
    }
    if (steps_owed_ > 0) --steps_owed_;
    const auto ahead = by_place_.lower_bound(head_);
    return ahead == by_place_.end() ? by_place_.begin() : ahead;
  }

  job_list by_arrival_;
  tree by_place_;
  place head_;
  std::size_t steps_owed_ = 0;
};

}  // namespace arcline::detail
