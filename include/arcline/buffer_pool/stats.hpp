#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <arcline/platform/metric.hpp>

namespace arcline {

/// Of a pool, or of a quota.
struct pool_stats {
  std::size_t limit = 0;  ///< The pool's buffers, or the most that the quota may hold.
  std::size_t in_use = 0;
  std::size_t waiting = 0;     ///< Threads, now.
  std::uint64_t waits = 0;     ///< Calls that had to wait.
  std::uint64_t timeouts = 0;  ///< Those of them that `acquire_for` gave up.
};

namespace detail {

template <>
struct metrics_of<pool_stats> {
  static constexpr std::string_view subject = "pool";

  static auto list(const pool_stats& s) noexcept {
    using enum metric::kind;
    return std::to_array<metric>({
        {gauge, "limit", s.limit, "The most buffers that can be held."},
        {gauge, "in_use", s.in_use, "Buffers that are held."},
        {gauge, "waiting", s.waiting, "Threads that are waiting."},
        {counter, "waits", s.waits, "Calls that had to wait."},
        {counter, "timeouts", s.timeouts, "Waits that ran out of time."},
    });
  }
};

}  // namespace detail
}  // namespace arcline
