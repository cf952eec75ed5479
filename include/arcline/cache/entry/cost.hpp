#pragma once

#include <cstddef>
#include <limits>

#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/logarithm.hpp>

namespace arcline::detail {

/// Below any real logarithm of a cost, and finite, so that it survives `-ffast-math`.
inline constexpr float log_of_zero = -4096;

/// What an entry keeps of its `miss_cost`. The builtin spares programs the global names of <cmath>.
[[ARCLINE_NOINLINE]] inline float log_cost_of(double cost, std::size_t weight) {
  require(cost >= 0 && cost <= std::numeric_limits<double>::max(),
          "miss_cost must give a finite number, 0 or more");
  const double per_weight = cost / static_cast<double>(weight);
  return per_weight > 0 ? static_cast<float>(log2_of(per_weight)) : log_of_zero;
}

}  // namespace arcline::detail
