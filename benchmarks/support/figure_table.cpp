#include "support/figure_table.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <ostream>

#include <arcline/platform/cpu.hpp>

#include "support/measure.hpp"

namespace arcline::bench {
namespace {

/// Google Benchmark sorts counters by name, so their order is kept here.
std::vector<std::string>& figure_names() {
  static std::vector<std::string> names;
  return names;
}

std::string cell(const std::vector<double>& rounds) {
  const double middle = median(rounds);
  const bool whole = middle >= 100 || middle == std::floor(middle);
  const int decimals = middle < 10 ? 2 : 1;
  return fixed(middle, whole ? 0 : decimals) + (middle == 0 ? "     " : spread(rounds));
}

}  // namespace

void add_experiment(const std::string& name, std::function<figures()> run) {
  auto record = [name, run = std::move(run)](benchmark::State& state) {
    show_progress(name);
    while (state.KeepRunning()) {
      for (const auto& [figure, value] : run()) {
        add_once(figure_names(), figure);
        state.counters[figure] = value;
      }
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), std::move(record))
      ->Iterations(1)
      ->Unit(benchmark::kMillisecond);
}

void figure_table::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    row& results = rows_[run.family_index];
    results.name = run.run_name.function_name;
    for (const auto& [figure, value] : run.counters) results.rounds[figure].push_back(value);
  }
}

void figure_table::print(std::ostream& out) const {
  column_cells labels{""};
  for (const auto& [order, each] : rows_) labels.push_back(each.name);
  std::vector<column_cells> columns;
  std::size_t repetitions = 0;
  for (const std::string& figure : figure_names()) {
    column_cells& cells = columns.emplace_back(1, figure);
    for (const auto& [order, each] : rows_) {
      const auto found = each.rounds.find(figure);
      cells.push_back(found == each.rounds.end() ? "-" : cell(found->second));
      if (found != each.rounds.end()) repetitions = std::max(repetitions, found->second.size());
    }
  }
  out << "\nOn " << detail::cpu_count() << " CPUs. Median of " << repetitions
      << " rounds, ~half the interquartile range.\n";
  print_columns(out, labels, columns);
}

}  // namespace arcline::bench
