#pragma once

#include <cstddef>

namespace arcline::bench {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;

/// All that the machine has.
std::size_t memory_bytes();

/// What this process has in memory now.
std::size_t resident_bytes();

}  // namespace arcline::bench
