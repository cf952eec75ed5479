#pragma once

#include <cstdint>
#include <random>

namespace arcline::detail {

/// From the system, so that no other run has had it. It is slow, and may throw.
inline std::uint64_t random_word() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

}  // namespace arcline::detail
