#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "support/measure.hpp"

namespace arcline::bench {

/// One engine's workload under one policy.
struct matrix_cell {
  std::string workload;
  std::string policy;
  step (*prepare)(std::size_t threads);
};

/// Each part adds to it before `main`.
std::vector<matrix_cell>& matrix_cells();

}  // namespace arcline::bench
