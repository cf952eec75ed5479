// Every list, lock and selector in every engine. It is a program of its own for its build time.

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <tuple>
#include <vector>

#include <arcline/policy.hpp>

#include "matrix/matrix.hpp"
#include "support/command.hpp"

namespace arcline::bench {

std::vector<matrix_cell>& matrix_cells() {
  static std::vector<matrix_cell> cells;
  return cells;
}

namespace {

void add_matrix_suite() {
  // A column's first row is its baseline.
  std::ranges::sort(matrix_cells(), {}, [](const matrix_cell& each) {
    return std::tuple(each.workload, each.policy != single_lock_policy::name(), each.policy);
  });
  const std::size_t threads = detail::cpu_count();
  for (const matrix_cell& each : matrix_cells()) {
    add({each.workload, threads, each.policy, [=] { return each.prepare(threads); }});
  }
}

}  // namespace
}  // namespace arcline::bench

int main(int argc, char** argv) {
  using namespace arcline::bench;
  constexpr std::array suites{suite{"matrix", add_matrix_suite, make_ratio_table, 5}};
  return run_command(std::span(argv + 1, argv + argc), suites);
}
