#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace arcline::detail {

/// The time that all threads together have waited for one lock, waits in progress included. What it
/// gains during a hold is the waiting that the holder caused. Only waiters write it.
///
/// One word has the number of waiters and, above that, the sum of the ends of all waits less the
/// sum of their starts, which may wrap. So it is right for up to 65,535 waiters, and 39 hours of
/// waiting in one hold. It is relaxed: it orders nothing.
class wait_meter {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  void begin_wait(time_point now) noexcept { word_.fetch_add(1 - shifted(now), relaxed); }
  void end_wait(time_point now) noexcept { word_.fetch_add(shifted(now) - 1, relaxed); }

  /// Only the difference between two readings means anything.
  [[nodiscard]] std::uint64_t read(time_point now) const noexcept {
    const std::uint64_t word = word_.load(relaxed);
    const std::uint64_t waiters = word % (std::uint64_t{1} << waiter_bits);
    return word - waiters + (waiters * shifted(now));
  }

  /// Never negative, though threads may read the clock in one order and the word in another.
  [[nodiscard]] std::chrono::nanoseconds since(std::uint64_t reading,
                                               time_point now) const noexcept {
    const auto gained = static_cast<std::int64_t>(read(now) - reading);
    return std::chrono::nanoseconds(std::max<std::int64_t>(gained, 0) / (1U << waiter_bits));
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr unsigned waiter_bits = 16;

  static std::uint64_t shifted(time_point time) noexcept {
    const std::chrono::nanoseconds ticks = time.time_since_epoch();
    return static_cast<std::uint64_t>(ticks.count()) << waiter_bits;
  }

  std::atomic<std::uint64_t> word_{0};
};

}  // namespace arcline::detail
