#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <arcline/vdev_queue/class_picker.hpp>
#include <arcline/vdev_queue/class_queue.hpp>
#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/job.hpp>
#include <arcline/vdev_queue/latency_window.hpp>
#include <arcline/vdev_queue/options.hpp>

namespace arcline::detail {

/// The choice of the next device request. It has no thread, lock, clock or device.
class io_scheduler {
 public:
  explicit io_scheduler(const vdev_options& options) noexcept
      : picker_(options),
        window_(options.latency_goal),
        max_age_(options.max_age),
        merge_limit_(options.merge_limit),
        read_gap_limit_(options.read_gap_limit) {}

  void add(io_job& job) noexcept {
    job.arrival = arrivals_++;
    queues_[job.kind].push_newest(job);
  }

  void add_all(job_list& jobs) noexcept {
    while (io_job* const each = pop_front(jobs)) add(*each);
  }

  /// Makes a queued async or scrub read the newest sync read. False for any other job, or if that
  /// use of it is over.
  bool promote(io_job& job, std::uint64_t use) noexcept {
    if (job.queued_use != use) return false;
    if (job.kind != io_class::async_read && job.kind != io_class::scrub) return false;
    queues_[job.kind].remove(job);
    job.kind = io_class::sync_read;
    add(job);
    return true;
  }

  /// The class that may issue now, if any. `async_writes` is that class's maximum for now.
  std::optional<io_class> next_class(io_time now, std::size_t async_writes) noexcept {
    relieve_the_overtaken(now);
    if (!has_queued()) return std::nullopt;
    const auto is_ready = [&](io_class kind) {
      return !queues_[kind].empty() && !paused_[kind] && window_.has_room(kind, in_flight_, now);
    };
    return picker_.pick(is_ready, async_writes);
  }

  /// Fills `next` from that class. It is then in flight.
  void issue(io_class kind, merged_jobs& next, io_time now) noexcept {
    queues_[kind].take_next(rules_for(kind), now, next);
    const io_job& first = next.split_job != nullptr ? *next.split_job : next.members.front();
    next.kind = kind;
    next.of_file = first.file;
    next.first_arrival = first.arrival;
    next.issued = std::max(now, first.submitted);
    for (const io_job& each : next.members) {
      next.first_arrival = std::min(next.first_arrival, each.arrival);
      next.issued = std::max(next.issued, each.submitted);
    }
    picker_.issued(kind);
    window_.issued(next);
    in_flight_.push_back(next);
  }

  /// Counts a request that went to the device by itself, as if it had been issued here.
  void adopt(merged_jobs& request) noexcept {
    request.first_arrival = arrivals_++;
    picker_.issued(request.kind);
    window_.issued(request);
    const auto is_later = [&](const merged_jobs& each) { return each.issued > request.issued; };
    in_flight_.insert(std::ranges::find_if(in_flight_, is_later), request);
  }

  /// Any members that it still has are queued again, first.
  void finish(merged_jobs& done) noexcept {
    if (&done == &in_flight_.front()) paused_ = {};
    in_flight_.erase(in_flight_.iterator_to(done));
    picker_.completed(done.kind);
    window_.finished(done);
    has_progressed_ = true;
    if (paused_[done.kind]) paused_[done.kind] = has_later_in_flight(done.kind);
    while (!done.members.empty()) {
      io_job& again = done.members.back();
      done.members.pop_back();
      queues_[done.kind].push_oldest(again);
    }
  }

  [[nodiscard]] bool has_queued() const noexcept {
    return !std::ranges::all_of(queues_, [](const class_queue& each) { return each.empty(); });
  }

  /// Until then, no request that is in flight now, or is issued later, can be overdue.
  [[nodiscard]] io_time first_overdue(io_time now) const noexcept {
    const io_time oldest = in_flight_.empty() ? now : std::min(now, in_flight_.front().issued);
    return oldest + std::min<io_time::duration>(max_age_, std::chrono::hours(1));
  }

  /// The number that the next job to arrive will have.
  [[nodiscard]] std::uint64_t arrivals() const noexcept { return arrivals_; }
  [[nodiscard]] const class_picker& classes() const noexcept { return picker_; }
  [[nodiscard]] const latency_window& window() const noexcept { return window_; }
  [[nodiscard]] const class_queue& queued(io_class kind) const noexcept { return queues_[kind]; }
  [[nodiscard]] const request_list& in_flight() const noexcept { return in_flight_; }

 private:
  [[nodiscard]] order_rules rules_for(io_class kind) const noexcept {
    const std::size_t largest = window_.largest_request(kind);
    return {.sweeps = is_background(kind),
            .max_age = max_age_,
            .merge_limit = std::min(merge_limit_, largest),
            .gap_limit = direction_of(kind) == io_direction::read ? read_gap_limit_ : 0,
            .piece_limit = largest};
  }

  /// Whether the class has requests in flight that were not yet overdue at the last relief.
  [[nodiscard]] bool has_later_in_flight(io_class kind) const noexcept {
    return std::ranges::any_of(in_flight_, [&](const merged_jobs& each) {
      return each.kind == kind && relieved_ - each.issued < max_age_;
    });
  }

  /// A device may pass over one request for as long as it is given others that it likes better. So
  /// each class lets its later requests run out. None waits for an overdue request, which may only
  /// be slow; and if nothing completes for a while, nothing is overtaking, and the pause ends.
  void relieve_the_overtaken(io_time now) noexcept {
    if (std::exchange(has_progressed_, false)) last_progress_ = now;
    if (now - last_progress_ >= max_age_ / 8) {
      paused_ = {};
    } else if (!in_flight_.empty() &&
               now - std::max(in_flight_.front().issued, relieved_) >= max_age_) {
      relieved_ = now;
      for (const io_class kind : io_classes) paused_[kind] = has_later_in_flight(kind);
    }
  }

  class_picker picker_;
  latency_window window_;
  request_list in_flight_;  ///< The oldest first.
  std::uint64_t arrivals_ = 0;
  per_class<bool> paused_{};
  bool has_progressed_ = false;
  io_time last_progress_;
  io_time relieved_;
  per_class<class_queue> queues_;
  std::chrono::nanoseconds max_age_;
  std::size_t merge_limit_;
  std::size_t read_gap_limit_;
};

}  // namespace arcline::detail
