#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <list>
#include <span>

#include <gtest/gtest.h>

#include <arcline/vdev_queue/scheduler.hpp>

#include "properties/sequences.hpp"

namespace arcline::test {
namespace {

using detail::io_job;
using detail::merged_jobs;

/// A scheduler beside a list of what waits in each class. Time stands still, so nothing is overdue.
class scheduler_and_model {
 public:
  void take(const step& next) {
    const std::size_t kind = next.kind % 8;
    if (kind < 4) {
      add(io_classes.at(next.kind / 8 % 5), next.first, 1 + (next.second % 8));
    } else if (kind < 6) {
      issue();
    } else if (kind == 6) {
      finish(next.first, next.second % 4 == 0);
    } else if (!jobs_.empty()) {
      promote(jobs_[next.first % jobs_.size()]);
    }
  }

  void audit() const {
    claim(in_flight_.size() <= options_.max_active);
    for (const io_class kind : io_classes) {
      claim(std::ranges::equal(scheduler_.queued(kind).jobs(), waiting_[kind], {},
                               [](const io_job& each) { return &each; }));
      claim(active(kind) <= detail::limits_by_class(options_)[kind].max_active);
    }
  }

  void drain() {
    while (issue() || !in_flight_.empty()) finish(0, false);
    claim(finished_ == jobs_.size());
  }

 private:
  void add(io_class kind, std::size_t place, std::size_t size) {
    io_job& job = jobs_.emplace_back();
    job.file = &files_.at(place % 2);
    job.offset = place / 2 % 60;
    job.bytes = std::span(bytes_).first(size);
    job.kind = kind;
    job.use = 1;
    scheduler_.add(job);
    waiting_[kind].push_back(&job);
  }

  bool issue() {
    const auto chosen = scheduler_.next_class({}, options_.async_write.max_active);
    if (!chosen) {
      for (const io_class kind : io_classes) claim(has_reason_to_wait(kind));
      return false;
    }
    merged_jobs& next = in_flight_.emplace_back();
    scheduler_.issue(*chosen, next, {});
    const bool is_fifo = next.kind == io_class::sync_read || next.kind == io_class::sync_write;
    const io_job* const oldest =
        waiting_[next.kind].empty() ? nullptr : waiting_[next.kind].front();
    const std::uint64_t gap =
        detail::direction_of(next.kind) == io_direction::read ? options_.read_gap_limit : 0;
    const io_job* before = nullptr;
    for (const io_job& each : next.members) {
      claim(waiting_[next.kind].remove(&each) == 1 && each.file == next.of_file);
      claim(before == nullptr ||
            (before->end() <= each.offset && each.offset <= before->end() + gap &&
             each.end() - next.members.front().offset <= options_.merge_limit));
      before = &each;
    }
    claim(!is_fifo || std::ranges::count(waiting_[next.kind], oldest) == 0);
    return true;
  }

  /// Scrub may also have run out of credit, but only while other I/O is in flight.
  [[nodiscard]] bool has_reason_to_wait(io_class kind) const {
    if (waiting_[kind].empty() || in_flight_.size() == options_.max_active) return true;
    if (kind == io_class::scrub) return !in_flight_.empty();
    return active(kind) == detail::limits_by_class(options_)[kind].max_active;
  }

  void finish(std::size_t place, bool retries) {
    if (in_flight_.empty()) return;
    const auto done =
        std::next(in_flight_.begin(), static_cast<std::ptrdiff_t>(place % in_flight_.size()));
    while (!retries && pop_front(done->members) != nullptr) ++finished_;
    const auto first_waiting = waiting_[done->kind].begin();
    for (const io_job& again : done->members) waiting_[done->kind].insert(first_waiting, &again);
    scheduler_.finish(*done);
    in_flight_.erase(done);
  }

  void promote(io_job& job) {
    const bool may_be = job.kind == io_class::async_read || job.kind == io_class::scrub;
    const bool moves = may_be && waiting_[job.kind].remove(&job) == 1;
    claim(scheduler_.promote(job, 1) == moves);
    if (moves) waiting_[io_class::sync_read].push_back(&job);
  }

  [[nodiscard]] std::size_t active(io_class kind) const {
    return static_cast<std::size_t>(std::ranges::count(in_flight_, kind, &merged_jobs::kind));
  }

  vdev_options options_{.sync_read = {2, 2},
                        .sync_write = {1, 2},
                        .async_write = {1, 3},
                        .max_active = 6,
                        .merge_limit = 20,
                        .read_gap_limit = 3};
  std::array<std::byte, 8> bytes_{};
  std::array<device_file, 2> files_{device_file(), device_file()};
  std::deque<io_job> jobs_;
  std::list<merged_jobs> in_flight_;
  detail::per_class<std::list<const io_job*>> waiting_;
  std::size_t finished_ = 0;
  detail::io_scheduler scheduler_{options_};
};

TEST(SchedulerProperties, EachJobGoesOnceWithinTheLimitsAndNoneWaitsWithoutReason) {
  EXPECT_TRUE(holds_for_every_sequence([](std::span<const step> steps) {
    scheduler_and_model both;
    take_and_audit(both, steps);
    both.drain();
  }));
}

}  // namespace
}  // namespace arcline::test
