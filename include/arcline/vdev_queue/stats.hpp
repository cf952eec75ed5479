#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include <arcline/platform/metric.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/options.hpp>

namespace arcline {

/// Bucket n counts the times that were under 2^n nanoseconds and not in an earlier one. The last
/// takes all from 2^38 ns, which is over four minutes.
struct latency_histogram {
  static constexpr std::size_t size = 40;

  [[nodiscard]] std::uint64_t count() const noexcept {
    return std::accumulate(buckets.begin(), buckets.end(), std::uint64_t{0});
  }

  /// The upper edge of the bucket that this percentile, from 0 to 100, falls in; 0 if there are no
  /// samples.
  [[nodiscard]] std::chrono::nanoseconds percentile(double percent) const noexcept {
    const double wanted = static_cast<double>(count()) * std::clamp(percent, 0.0, 100.0) / 100;
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < size; ++bucket) {
      seen += buckets[bucket];
      if (seen != 0 && static_cast<double>(seen) >= wanted) {
        return std::chrono::nanoseconds(std::int64_t{1} << bucket);
      }
    }
    return {};
  }

  std::array<std::uint64_t, size> buckets{};
  std::chrono::nanoseconds total{};
};

/// A promoted read counts as a sync read, except in `outstanding`.
struct class_stats {
  std::size_t outstanding = 0;  ///< Requests whose callbacks have not yet returned.
  std::size_t active = 0;       ///< Device requests in flight.
  std::uint64_t requests = 0;   ///< Completed by the device, with or without an error.
  std::uint64_t device_requests = 0;
  std::uint64_t merged = 0;  ///< Requests that went along with another.
  std::uint64_t bytes = 0;   ///< Transferred for callers: not those of gaps.
  std::uint64_t errors = 0;
  latency_histogram wait{};     ///< Of each request, from its submission until it was issued.
  latency_histogram service{};  ///< Of each device request.
};

/// The fields agree with each other only while the queue is quiet.
struct vdev_stats {
  [[nodiscard]] const class_stats& operator[](io_class kind) const noexcept {
    return classes[kind];
  }

  // Of all classes together.
  std::size_t outstanding = 0;
  std::size_t active = 0;
  std::uint64_t requests = 0;
  std::uint64_t device_requests = 0;
  std::uint64_t merged = 0;
  std::uint64_t bytes = 0;
  std::uint64_t errors = 0;

  std::uint64_t invalid = 0;  ///< Requests that ended with an `io_errc`, and never were queued.
  std::uint64_t refused = 0;  ///< Submissions that would have had to wait, and preferred not to.
  std::uint64_t blocked = 0;  ///< Waits for the queue's bounds or the dirty limit.
  std::uint64_t delayed = 0;  ///< Writes that the throttle slowed.
  std::uint64_t promoted = 0;
  std::uint64_t callback_errors = 0;
  std::uint64_t dirty_bytes = 0;  ///< Of the whole budget.

  detail::per_class<class_stats> classes{};
};

namespace detail {

enum class vdev_event : std::uint8_t {
  invalid,
  refused,
  blocked,
  delayed,
  promoted,
  callback_error,
  count,
};

/// A count with one writer at a time, which anyone may read. Relaxed: it orders nothing.
class tally {
 public:
  void add(std::uint64_t amount) noexcept { set(get() + amount); }
  void set(std::uint64_t value) noexcept { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept {
    return value_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> value_{0};
};

/// What finished device requests came to. Each lane has its own counts, all relaxed.
class io_counters {
  using counter = std::atomic<std::uint64_t>;
  static constexpr auto relaxed = std::memory_order_relaxed;

  struct histogram {
    void add(std::chrono::nanoseconds time) noexcept {
      const auto ticks = static_cast<std::uint64_t>(std::max<std::int64_t>(time.count(), 0));
      const auto bucket = static_cast<std::size_t>(std::bit_width(ticks));
      buckets[std::min(bucket, buckets.size() - 1)].fetch_add(1, relaxed);
      total.fetch_add(ticks, relaxed);
    }

    void add_to(latency_histogram& sum) const noexcept {
      for (std::size_t at = 0; at < buckets.size(); ++at)
        sum.buckets[at] += buckets[at].load(relaxed);
      sum.total += std::chrono::nanoseconds(total.load(relaxed));
    }

    counter total{0};
    std::array<counter, latency_histogram::size> buckets{};
  };

 public:
  struct row {
    counter merged{0};
    counter bytes{0};
    counter errors{0};
    histogram wait;
    histogram service;
  };

  [[nodiscard]] row& local(io_class kind) noexcept { return lanes_.local()[kind]; }

  void describe(io_class kind, class_stats& sum) const noexcept {
    lanes_.for_each([&](const per_class<row>& lane) {
      sum.merged += lane[kind].merged.load(relaxed);
      sum.bytes += lane[kind].bytes.load(relaxed);
      sum.errors += lane[kind].errors.load(relaxed);
      lane[kind].wait.add_to(sum.wait);
      lane[kind].service.add_to(sum.service);
    });
    sum.requests = sum.wait.count();
    sum.device_requests = sum.service.count();
  }

 private:
  striped<per_class<row>> lanes_;
};

inline vdev_stats counted_stats(const striped_counters<vdev_event>& events) noexcept {
  using enum vdev_event;
  return {.invalid = events.total(invalid),
          .refused = events.total(refused),
          .blocked = events.total(blocked),
          .delayed = events.total(delayed),
          .promoted = events.total(promoted),
          .callback_errors = events.total(callback_error)};
}

inline void add_up_classes(vdev_stats& all) noexcept {
  for (const class_stats& each : all.classes) {
    all.outstanding += each.outstanding;
    all.active += each.active;
    all.requests += each.requests;
    all.device_requests += each.device_requests;
    all.merged += each.merged;
    all.bytes += each.bytes;
    all.errors += each.errors;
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
        {counter, "blocked", s.blocked, "Waits for the bounds or the dirty limit."},
        {counter, "delayed", s.delayed, "Writes that the throttle slowed."},
        {counter, "promoted", s.promoted, "Reads that were made sync."},
        {counter, "callback_errors", s.callback_errors, "Exceptions from callbacks."},
        {gauge, "dirty_bytes", s.dirty_bytes, "Async writes outstanding under the budget."},
    };
    const auto ticks = [](const latency_histogram& of) {
      return static_cast<std::uint64_t>(of.total.count());
    };
    for (const io_class kind : io_classes) {
      const class_stats& c = s[kind];
      const std::string_view name = to_string(kind);
      all.insert(all.end(),
                 {
                     {gauge, "outstanding", c.outstanding, "Requests not yet completed.", name},
                     {gauge, "active", c.active, "Device requests in flight.", name},
                     {counter, "requests", c.requests, "Requests completed.", name},
                     {counter, "device_requests", c.device_requests, "Those after merging.", name},
                     {counter, "bytes", c.bytes, "Bytes transferred for callers.", name},
                     {counter, "errors", c.errors, "Requests that failed.", name},
                     {counter, "wait_ns", ticks(c.wait), "Time that requests were queued.", name},
                     {counter, "service_ns", ticks(c.service), "Time in the device.", name},
                 });
    }
    return all;
  }
};

}  // namespace detail
}  // namespace arcline
