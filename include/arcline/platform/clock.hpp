#pragma once

#include <chrono>
#include <ctime>

namespace arcline::detail {

/// The kernel's coarse clock is at most 10 ms behind, unless the CPU that keeps it is held up.
inline constexpr std::chrono::seconds most_coarse_lag{1};

/// `steady_clock` as of the last timer interrupt, which is several times quicker to read.
inline std::chrono::steady_clock::time_point coarse_now() noexcept {
#if defined(__linux__)
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::steady_clock::time_point(std::chrono::seconds(now.tv_sec) +
                                               std::chrono::nanoseconds(now.tv_nsec));
#else
  return std::chrono::steady_clock::now();
#endif
}

}  // namespace arcline::detail
