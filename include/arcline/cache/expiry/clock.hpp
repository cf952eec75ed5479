#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <utility>

#include <arcline/cache/options.hpp>
#include <arcline/platform/clock.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/waiting.hpp>

namespace arcline::detail {

/// Nanoseconds since the earliest `time_point` that there is.
using instant = std::uint64_t;
/// Nanoseconds.
using time_span = std::uint64_t;

/// Both as an instant and as a span.
inline constexpr std::uint64_t never = ~std::uint64_t{0};

constexpr instant later_by(instant start, time_span length) noexcept {
  return start + std::min(length, never - start);
}

/// It rounds down. What is negative or not a number is 0, and 292 years or more is `never`.
constexpr time_span span_of(cache_duration length) noexcept {
  const double count = length.count();
  if (!(count > 0)) return 0;
  if (count >= 0x1p63) return never;
  // From 104 days on, a double may have rounded the user's count up.
  return static_cast<time_span>(count < 0x1p53 ? count : count * (1 - 0x1p-52));
}

/// The user's clock, or else `steady_clock`. As it may be the user's, read it with no lock held.
class cache_clock {
  using time_point = std::chrono::steady_clock::time_point;

 public:
  cache_clock(std::function<time_point()> source, bool has_deadlines) noexcept
      : source_(std::move(source)), are_loads_exact_(source_ || has_deadlines) {}

  [[nodiscard, ARCLINE_NOINLINE]] instant now() const noexcept {
    return std::min(instant_of(source_ ? source_() : std::chrono::steady_clock::now()), never - 1);
  }

  /// With no deadlines to compare, a rough reading will do: its errors cancel out in a total.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] instant now_for_loads() const noexcept {
    return are_loads_exact_ ? now() : instant_of(coarse_now());
  }

  /// A reading that may be rough, but is on the right side of `event`.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] instant now_beside(instant event) const noexcept {
    if (source_) return now();
    const instant rough = instant_of(coarse_now());
    return rough + span_of(most_coarse_lag) < event ? rough : now();
  }

  /// When a thread that waits for `event` should look again. The user's clock may jump.
  [[nodiscard]] deadline alarm_for(instant event) const noexcept {
    if (event == never) return std::nullopt;
    const auto left = static_cast<double>(event - std::min(event, now()));
    return deadline_after(cache_duration(source_ ? std::min(left, poll_interval.count()) : left));
  }

 private:
  static constexpr cache_duration poll_interval = std::chrono::milliseconds(250);

  static instant instant_of(time_point time) noexcept {
    const std::chrono::nanoseconds since = time.time_since_epoch();
    return static_cast<instant>(since.count()) ^ (instant{1} << 63U);
  }

  std::function<time_point()> source_;
  bool are_loads_exact_;
};

}  // namespace arcline::detail
