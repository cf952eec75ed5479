#pragma once

// Moves a capacity to keep a reserve of memory free. See docs/memory_governor.md.

#include <arcline/platform/standard.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include <arcline/memory_governor/options.hpp>
#include <arcline/memory_governor/reading.hpp>
#include <arcline/memory_governor/rules.hpp>
#include <arcline/memory_governor/stats.hpp>
#include <arcline/memory_governor/system_memory.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline {

namespace detail {
template <class Target>
concept resizable =
    requires(Target& target, std::size_t capacity) { target.set_capacity(capacity); };
}  // namespace detail

/// Drives anything with `set_capacity(std::size_t)`, and uses `capacity()` and `weight()` if it has
/// them. The target must outlive the governor, which leaves the capacity where it is when
/// destroyed.
///
/// Locking: the poll mutex, which is held around the target and the user's functions; then the
/// statistics' mutex, so that those functions may call `stats`.
class memory_governor : detail::immovable {
 public:
  using options = governor_options;

  /// Polls once before it returns. A target that cannot tell its capacity is set to the maximum.
  /// Throws `std::invalid_argument` for a bad option.
  template <detail::resizable Target>
  explicit memory_governor(Target& target, options chosen = {})
      : options_(std::move(chosen)),
        set_capacity_([&target](std::size_t capacity) { target.set_capacity(capacity); }) {
    if constexpr (requires {
                    { target.weight() } -> std::convertible_to<std::size_t>;
                  }) {
      weight_ = [&target] { return static_cast<std::size_t>(target.weight()); };
    }
    if constexpr (requires {
                    { target.capacity() } -> std::convertible_to<std::size_t>;
                  }) {
      capacity_ = [&target] { return static_cast<std::size_t>(target.capacity()); };
    }
    start();
  }

  /// Reads the memory, and makes the change that is due, if any. What the target or the user's
  /// functions throw is dropped and counted.
  void poll() noexcept {
    const detail::guard polling(poll_mutex_, "governor.poll");
    std::optional<memory_reading> memory;
    static_cast<void>(detail::succeeds([&] { memory = options_.memory(); }));
    record([&] {
      ++stats_.polls;
      if (!memory || memory->partial) ++stats_.unreadable;
      stats_.memory = memory;
    });
    if (!detail::succeeds([&] { respond_to(memory); })) record([&] { ++stats_.poll_errors; });
  }

  /// For any thread, even from `on_change`.
  [[nodiscard]] governor_stats stats() const {
    const detail::guard lock(stats_mutex_, stats_lock_name);
    return stats_;
  }

 private:
  static constexpr const char* stats_lock_name = "governor.stats";

  void start() {
    if (options_.max_capacity == 0 && capacity_) options_.max_capacity = capacity_();
    detail::check(options_);
    stats_.changes.reserve(governor_stats::max_changes);
    stats_.capacity = options_.max_capacity;
    if (!capacity_) set_capacity_(options_.max_capacity);
    poll();
    if (options_.poll_interval.count() == 0) return;
    poller_.emplace("arcline-memory", options_.poll_interval, [this] { poll(); });
  }

  void respond_to(const std::optional<memory_reading>& memory) {
    const std::size_t capacity = capacity_ ? capacity_() : stats_.capacity;
    record([&] { stats_.capacity = capacity; });
    const std::optional<capacity_change> change =
        rules_.decide({options_.clock(), memory, capacity, weight_ ? weight_() : capacity});
    if (!change) return;

    set_capacity_(change->to);
    record([&] {
      stats_.capacity = change->to;
      ++count_of(change->reason);
      auto& changes = stats_.changes;
      if (changes.size() == governor_stats::max_changes) changes.erase(changes.begin());
      changes.push_back(*change);
    });
    if (options_.on_change) options_.on_change(*change);
  }

  std::uint64_t& count_of(change_reason reason) noexcept {
    if (reason == change_reason::bounds) return stats_.bounds;
    return reason == change_reason::shortage ? stats_.shortages : stats_.surpluses;
  }

  void record(std::invocable auto update) {
    const detail::guard lock(stats_mutex_, stats_lock_name);
    update();
  }

  options options_;
  std::function<void(std::size_t)> set_capacity_;
  std::function<std::size_t()> capacity_;
  std::function<std::size_t()> weight_;
  std::mutex poll_mutex_;
  detail::governor_rules rules_{options_};
  mutable std::mutex stats_mutex_;
  governor_stats stats_;  ///< Written under both mutexes.
  /// Last, since it uses all the rest.
  std::optional<detail::process_owned<detail::periodic_thread>> poller_;
};

}  // namespace arcline
