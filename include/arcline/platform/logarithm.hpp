#pragma once

// The builtins spare each user of the cache the time that <cmath> takes to compile.

#if !defined(__GNUC__)
#include <cmath>
#endif

namespace arcline::detail {

#if defined(__GNUC__)
inline double log2_of(double number) noexcept { return __builtin_log2(number); }
inline float exp2_of(float exponent) noexcept { return __builtin_exp2f(exponent); }
#else
inline double log2_of(double number) noexcept { return std::log2(number); }
inline float exp2_of(float exponent) noexcept { return std::exp2(exponent); }
#endif

}  // namespace arcline::detail
