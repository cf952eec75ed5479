#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include <arcline/block_arena/slab.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/metric.hpp>

namespace arcline {

/// For `buffer_pool`. All the memory is mapped at once, and taken only as it is used.
struct pool_options {
  std::size_t buffers = 256;                          ///< From 1 to 2^24.
  std::size_t buffer_size = std::size_t{128} << 10U;  ///< From 1 byte to 1 GiB.

  /// How many sublists the free buffers lie on, up to `max_sublists`. With 0 it follows the CPUs.
  std::size_t sublists = 0;
};

/// Of a pool, or of a quota.
struct pool_stats {
  std::size_t limit = 0;  ///< The pool's buffers, or the most that the quota may hold.
  std::size_t in_use = 0;
  std::size_t waiting = 0;     ///< Threads, now.
  std::uint64_t waits = 0;     ///< Calls that had to wait.
  std::uint64_t timeouts = 0;  ///< Those of them that `acquire_for` gave up.
};

namespace detail {

/// Of one pool, and of a quota's limit.
inline constexpr std::size_t max_buffers = std::size_t{1} << 24U;

inline pool_options checked(const pool_options& options) {
  require_within("buffers", options.buffers, 1, max_buffers);
  require_within("buffer_size", options.buffer_size, 1, max_block_size);
  require(options.buffers <=
              std::numeric_limits<std::size_t>::max() / block_stride(options.buffer_size),
          "buffers times buffer_size is more than can be addressed");
  return options;
}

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
