#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <arcline/platform/histogram.hpp>
#include <arcline/platform/metric.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline {

/// A promoted read counts as a sync read, except in `outstanding`.
struct io_class_stats {
  std::size_t outstanding = 0;        ///< Requests whose callbacks have not yet returned.
  std::size_t active = 0;             ///< Device requests in flight.
  std::uint64_t requests = 0;         ///< Completed by the device, with or without an error.
  std::uint64_t device_requests = 0;  ///< Completed; one that was merged counts once.
  std::uint64_t merged = 0;           ///< Requests that went along with another.
  std::uint64_t bytes = 0;            ///< Transferred for callers: not those of gaps.
  std::uint64_t errors = 0;           ///< Requests that the device failed.
  latency_histogram wait{};           ///< Of each request, from its submission until it was issued.
  latency_histogram service{};        ///< Of each device request.
  std::uint64_t bypassed = 0;         ///< Requests that went to the device without the scheduler.
  std::uint64_t split = 0;            ///< Requests that went in pieces, to keep the latency goal.
};

/// The fields agree with each other only while the queue is quiet.
struct vdev_stats {
  /// Those of one class.
  [[nodiscard]] const io_class_stats& operator[](io_class kind) const noexcept {
    return classes[static_cast<std::size_t>(kind)];
  }

  // Of all classes together.
  std::size_t outstanding = 0;
  std::size_t active = 0;
  std::uint64_t requests = 0;
  std::uint64_t device_requests = 0;
  std::uint64_t merged = 0;
  std::uint64_t bytes = 0;
  std::uint64_t errors = 0;

  std::uint64_t invalid = 0;   ///< Requests that ended with an `io_errc`, and never were queued.
  std::uint64_t refused = 0;   ///< Submissions that would have had to wait, and preferred not to.
  std::uint64_t waits = 0;     ///< Waits for the queue's bounds or the dirty limit.
  std::uint64_t delayed = 0;   ///< Writes that the throttle slowed.
  std::uint64_t promoted = 0;  ///< Queued reads that became sync reads.
  std::uint64_t callback_errors = 0;  ///< Exceptions from callbacks, which are dropped.
  std::uint64_t dirty_bytes = 0;      ///< Of the whole budget.

  std::array<io_class_stats, io_classes.size()> classes{};  ///< In the order of `io_classes`.

  std::uint64_t bypassed = 0;  ///< These two are of all classes together.
  std::uint64_t split = 0;
  std::uint64_t syncs = 0;  ///< That this queue asked of the device.
  /// The background bytes that `latency_goal` now allows in flight; 0 without a goal.
  std::uint64_t window_bytes = 0;
};

namespace detail {

enum class vdev_event : std::uint8_t {
  invalid,
  refused,
  wait,
  delayed,
  promoted,
  callback_error,
  sync,
  count,
};

/// A count with one writer at a time, which anyone may read. Relaxed: it orders nothing.
class tally {
 public:
  void set(std::uint64_t value) noexcept { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept {
    return value_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> value_{0};
};

/// What finished device requests came to. Each stripe has its own counts, all relaxed: they order
/// nothing, and whoever has waited for a request sees them, since they rise before its callback.
class io_counters {
  using counter = std::atomic<std::uint64_t>;
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  struct row {
    /// For a request that went in pieces, when the last has ended.
    void count_split(const io_result& result, std::chrono::nanoseconds waited) noexcept {
      split.fetch_add(1, relaxed);
      bytes.fetch_add(result.bytes, relaxed);
      if (result.error) errors.fetch_add(1, relaxed);
      wait.add(waited);
    }

    counter merged{0};
    counter bytes{0};
    counter errors{0};
    counter bypassed{0};
    counter split{0};
    live_histogram wait;
    live_histogram service;
  };

  [[nodiscard]] row& local(io_class kind) noexcept { return stripes_.local()[kind]; }

  void describe(io_class kind, io_class_stats& sum) const noexcept {
    stripes_.for_each([&](const per_class<row>& stripe) {
      sum.merged += stripe[kind].merged.load(relaxed);
      sum.bytes += stripe[kind].bytes.load(relaxed);
      sum.errors += stripe[kind].errors.load(relaxed);
      sum.bypassed += stripe[kind].bypassed.load(relaxed);
      sum.split += stripe[kind].split.load(relaxed);
      stripe[kind].wait.add_to(sum.wait);
      stripe[kind].service.add_to(sum.service);
    });
    sum.requests = sum.wait.count();
    sum.device_requests = sum.service.count();
  }

 private:
  striped<per_class<row>> stripes_;
};

inline vdev_stats counted_stats(const striped_counters<vdev_event>& events) noexcept {
  using enum vdev_event;
  return {.invalid = events.total(invalid),
          .refused = events.total(refused),
          .waits = events.total(wait),
          .delayed = events.total(delayed),
          .promoted = events.total(promoted),
          .callback_errors = events.total(callback_error),
          .syncs = events.total(sync)};
}

inline void add_up_classes(vdev_stats& all) noexcept {
  for (const io_class_stats& each : all.classes) {
    all.outstanding += each.outstanding;
    all.active += each.active;
    all.requests += each.requests;
    all.device_requests += each.device_requests;
    all.merged += each.merged;
    all.bytes += each.bytes;
    all.errors += each.errors;
    all.bypassed += each.bypassed;
    all.split += each.split;
  }
}

template <>
struct metrics_of<vdev_stats> {
  static constexpr std::string_view subject = "vdev";

  static std::vector<metric> list(const vdev_stats& s) {
    using enum metric::kind;
    std::vector<metric> all{
        {counter, "invalid", s.invalid, "Requests that could not be queued."},
        {counter, "refused", s.refused, "Submissions that preferred not to wait."},
        {counter, "waits", s.waits, "Waits for the bounds or the dirty limit."},
        {counter, "delayed", s.delayed, "Writes that the throttle slowed."},
        {counter, "promoted", s.promoted, "Reads that were made sync."},
        {counter, "callback_errors", s.callback_errors, "Exceptions from callbacks."},
        {gauge, "dirty_bytes", s.dirty_bytes, "Async writes outstanding under the budget."},
        {counter, "syncs", s.syncs, "Syncs that the device was asked for."},
        {gauge, "window_bytes", s.window_bytes, "Background work that the latency goal allows."},
    };
    const auto ticks = [](const latency_histogram& of) {
      return static_cast<std::uint64_t>(of.total.count());
    };
    for (const io_class kind : io_classes) {
      const io_class_stats& c = s[kind];
      const std::string_view name = to_string(kind);
      all.insert(all.end(),
                 {
                     {gauge, "outstanding", c.outstanding, "Requests not yet completed.", name},
                     {gauge, "active", c.active, "Device requests in flight.", name},
                     {counter, "requests", c.requests, "Requests completed.", name},
                     {counter, "device_requests", c.device_requests, "Those after merging.", name},
                     {counter, "merged", c.merged, "Requests that went along with another.", name},
                     {counter, "bytes", c.bytes, "Bytes transferred for callers.", name},
                     {counter, "errors", c.errors, "Requests that failed.", name},
                     {counter, "wait_ns", ticks(c.wait), "Time that requests were queued.", name},
                     {counter, "service_ns", ticks(c.service), "Time in the device.", name},
                     {counter, "bypassed", c.bypassed, "Requests that needed no scheduler.", name},
                     {counter, "split", c.split, "Requests that went in pieces.", name},
                 });
    }
    return all;
  }
};

}  // namespace detail
}  // namespace arcline
