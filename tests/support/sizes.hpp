#pragma once

#include <cstddef>

namespace arcline::test {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;

}  // namespace arcline::test
