#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include <arcline/platform/errors.hpp>
#include <arcline/vdev_queue/dirty_budget.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline {

/// Of device requests in flight. Every class gets its minimum before any gets more.
struct io_class_limits {
  std::size_t min_active;
  std::size_t max_active;
};

/// The scheduling defaults are OpenZFS's.
struct vdev_options {
  // One for each `io_class`.
  io_class_limits sync_read{10, 10};
  io_class_limits sync_write{10, 10};
  io_class_limits async_read{1, 3};
  io_class_limits async_write{2, 10};
  io_class_limits scrub{1, 3};
  std::size_t max_active = 1000;  ///< Of all classes together.

  /// The most bytes that a merged request spans, gaps included. With 0 nothing merges.
  std::size_t merge_limit = std::size_t{1} << 20U;
  /// The most bytes between two reads that merge. Writes bridge no gap.
  std::size_t read_gap_limit = std::size_t{32} << 10U;

  /// A request that has waited this long, in a sweep or inside the device, gets its turn.
  std::chrono::nanoseconds max_age = std::chrono::milliseconds(500);

  /// While other I/O is in flight, scrub may start this many requests after each completion of
  /// that.
  std::size_t scrub_credit = 5;
  /// Scrub keeps to its minimum until this many of its requests have completed with no other I/O.
  std::size_t scrub_delay = 5;

  /// For each class: once this many requests or bytes are outstanding, submitters wait.
  std::size_t max_queued_requests = 16'384;
  std::size_t max_queued_bytes = std::size_t{256} << 20U;

  /// Null for one of the queue's own, with the default options.
  std::shared_ptr<dirty_budget> dirty = nullptr;

  /// How many sublists submitters have, up to `max_sublists`. With 0 it follows the CPUs.
  std::size_t sublists = 0;

  /// How long a sync request should wait behind the other classes. The queue keeps only as much of
  /// their work in flight as the device does in that time. With 0, only the limits above apply.
  std::chrono::nanoseconds latency_goal{0};
};

namespace detail {

inline per_class<io_class_limits> limits_by_class(const vdev_options& options) noexcept {
  return {{options.sync_read, options.sync_write, options.async_read, options.async_write,
           options.scrub}};
}

inline vdev_options checked(const vdev_options& options) {
  constexpr std::size_t most_active = 4096;
  for (const io_class kind : io_classes) {
    const io_class_limits limits = limits_by_class(options)[kind];
    const std::string name(to_string(kind));
    require_within(name + ".max_active", limits.max_active, 1, most_active);
    require_within(name + ".min_active", limits.min_active, 1);
    require(limits.min_active <= limits.max_active, name + ".min_active is above its max_active");
  }
  require_within("max_active", options.max_active, 1);
  require_within("merge_limit", options.merge_limit, 0, std::size_t{16} << 20U);
  require(options.max_age.count() > 0, "max_age is not positive");
  require_within("scrub_credit", options.scrub_credit, 1);
  require_within("max_queued_requests", options.max_queued_requests, 1);
  require_within("max_queued_bytes", options.max_queued_bytes, 1);
  require(options.latency_goal.count() >= 0, "latency_goal is negative");
  return options;
}

}  // namespace detail
}  // namespace arcline
