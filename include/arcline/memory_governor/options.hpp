#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <arcline/memory_governor/reading.hpp>
#include <arcline/memory_governor/stats.hpp>
#include <arcline/memory_governor/system_memory.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline {

/// Of the smallest limit on memory.
struct percent {
  double value;
};

namespace detail {
struct amount_access;
}  // namespace detail

/// A number of bytes, or a `percent`.
class memory_amount {
 public:
  constexpr memory_amount(std::uint64_t bytes) noexcept : bytes_(bytes) {}
  constexpr memory_amount(percent share) noexcept : percent_(share.value) {}
  /// 0.15 would be no bytes: write `percent{15}`.
  memory_amount(std::floating_point auto share) = delete;

 private:
  friend detail::amount_access;

  std::uint64_t bytes_ = 0;
  double percent_ = 0;
};

namespace detail {

struct amount_access {
  static constexpr bool is_valid(memory_amount amount) noexcept {
    return amount.percent_ >= 0 && amount.percent_ < 100 && amount.bytes_ <= INT64_MAX;
  }

  /// `total` is the bytes that a percentage is of.
  static constexpr double bytes(memory_amount amount, double total) noexcept {
    return static_cast<double>(amount.bytes_) + (total * amount.percent_ / 100);
  }
};

inline std::chrono::steady_clock::time_point steady_now() noexcept {
  return std::chrono::steady_clock::now();
}

}  // namespace detail

/// For `memory_governor`. See docs/memory_governor.md.
struct governor_options {
  /// In the target's own units. With a maximum of 0, it is the target's `capacity()` at the start.
  std::size_t min_capacity = 0;
  std::size_t max_capacity = 0;

  /// The memory that one unit of capacity takes: for a cache that counts entries, an entry's.
  std::size_t bytes_per_unit = 1;

  /// The target shrinks while less than this is available.
  memory_amount reserve = percent{10};

  /// It grows once more than the reserve and this has been available for a whole quiet period.
  memory_amount dead_band = percent{5};
  std::chrono::milliseconds quiet_period = std::chrono::seconds(5);

  /// It shrinks by no more than this, and no more often than that.
  memory_amount shrink_step = percent{5};
  std::chrono::milliseconds shrink_interval{200};

  /// The governor's thread calls `poll` this often. With 0 there is no thread.
  std::chrono::milliseconds poll_interval{100};

  /// Runs after each change, on the thread that polls. It must not call `poll`.
  std::function<void(const capacity_change&)> on_change = nullptr;

  /// Each poll calls these, one poll at a time. Without a reading, only the bounds are enforced.
  std::function<std::optional<memory_reading>()> memory = system_memory();
  std::function<std::chrono::steady_clock::time_point()> clock = detail::steady_now;
};

namespace detail {

inline void check(const governor_options& options) {
  require(options.max_capacity != 0,
          "max_capacity is 0, and the target has no capacity to keep to");
  require(options.min_capacity <= options.max_capacity,
          "min_capacity is " + std::to_string(options.min_capacity) +
              ", but max_capacity (by default the target's capacity) is " +
              std::to_string(options.max_capacity));
  require_within("bytes_per_unit", options.bytes_per_unit, 1);

  const auto check_amount = [](const std::string& name, memory_amount amount) {
    require(amount_access::is_valid(amount), name + " is negative, or is not under 100 percent");
  };
  check_amount("reserve", options.reserve);
  check_amount("dead_band", options.dead_band);
  check_amount("shrink_step", options.shrink_step);
  require(amount_access::bytes(options.shrink_step, 100) > 0, "shrink_step is 0");

  require(options.quiet_period.count() >= 0, "quiet_period is negative");
  require(options.shrink_interval.count() >= 0, "shrink_interval is negative");
  require(options.poll_interval.count() >= 0, "poll_interval is negative");
  require(options.memory != nullptr, "memory is empty");
  require(options.clock != nullptr, "clock is empty");
}

}  // namespace detail
}  // namespace arcline
