#include "support/ratio_table.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <ostream>

#include <arcline/platform/cpu.hpp>

namespace arcline::bench {

void ratio_table::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    trial_result& result = results_[run.family_index];
    const std::string& name = run.run_name.function_name;
    const std::size_t split = name.find('/', name.find('/') + 1);
    result.column = name.substr(0, split);
    result.contender = name.substr(split + 1);
    if (run.run_type == Run::RT_Iteration && run.counters.contains("ops")) {
      result.rates.push_back(run.counters.at("ops"));
      result.hit_ratios.push_back(run.counters.at("hit_ratio"));
    }
  }
}

const ratio_table::trial_result* ratio_table::find(const std::string& column,
                                                   const std::string& contender) const {
  for (const auto& [order, result] : results_) {
    if (result.column == column && result.contender == contender) return &result;
  }
  return nullptr;
}

const ratio_table::trial_result* ratio_table::baseline_of(const std::string& column) const {
  for (const std::string& name : baselines_) {
    const trial_result* const result = find(column, name);
    if (result != nullptr && !result->rates.empty()) return result;
  }
  for (const auto& [order, result] : results_) {
    if (result.column == column && !result.rates.empty()) return &result;
  }
  return nullptr;
}

column_cells ratio_table::render(const std::string& column,
                                 const std::vector<std::string>& contenders) const {
  const trial_result* const baseline = baseline_of(column);
  const std::string threads = column.substr(column.find(':') + 1);
  column_cells cells{column.substr(0, column.find('/')),
                     threads + (threads == "1" ? " thread" : " threads")};
  for (const std::string& contender : contenders) {
    const trial_result* const result = find(column, contender);
    if (result == nullptr || result->rates.empty()) {
      cells.emplace_back(result == nullptr ? "-" : "skipped");
      continue;
    }
    std::vector<double> ratios(result->rates.size());
    std::ranges::transform(result->rates, baseline->rates, ratios.begin(), std::divides<>{});
    const double ratio = median(ratios);
    const double hit_ratio = median(result->hit_ratios);
    cells.push_back(fixed(ratio, ratio < 0.01 ? 5 : 2) + 'x' + spread(ratios) +
                    (hit_ratio < 1 ? " (" + fixed(100 * hit_ratio, 1) + ')' : ""));
  }
  cells.push_back(baseline == nullptr ? "-" : fixed(median(baseline->rates) / 1e6, 2));
  return cells;
}

void ratio_table::print(std::ostream& out) const {
  // Columns with different baselines have different contenders, and are shown apart.
  struct section {
    std::string baseline;
    std::vector<std::string> columns;
    std::vector<std::string> contenders;
  };
  std::vector<section> sections;
  std::size_t repetitions = 0;
  for (const auto& [order, result] : results_) {
    const trial_result* const baseline = baseline_of(result.column);
    const bool is_named =
        baseline != nullptr && std::ranges::count(baselines_, baseline->contender) != 0;
    const std::string name = is_named ? baseline->contender : "";
    if (sections.empty() || sections.back().baseline != name) sections.push_back({name, {}, {}});
    add_once(sections.back().columns, result.column);
    add_once(sections.back().contenders, result.contender);
    repetitions = std::max(repetitions, result.rates.size());
  }

  out << "\nThroughput against the baseline, on " << detail::cpu_count() << " CPUs. Median of "
      << repetitions << " rounds, ~half the interquartile range, (percent hits).\n";
  for (const section& each : sections) {
    column_cells labels{"", ""};
    labels.insert(labels.end(), each.contenders.begin(), each.contenders.end());
    labels.emplace_back("1.00x in M ops/s");
    std::vector<column_cells> rendered(each.columns.size());
    std::ranges::transform(each.columns, rendered.begin(), [&](const std::string& column) {
      return render(column, each.contenders);
    });
    print_columns(out, labels, rendered);
  }
}

}  // namespace arcline::bench
