#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "support/table.hpp"

namespace arcline::bench {

/// Gathers rounds of trials into one table: contenders down, workloads across, and in each cell the
/// median ratio of a contender's throughput to the baseline's in the same round.
class ratio_table : public table {
 public:
  /// A column's baseline is the first of `baselines` that ran in it, or else its first contender.
  explicit ratio_table(std::vector<std::string> baselines) : baselines_(std::move(baselines)) {}

  void ReportRuns(const std::vector<Run>& runs) override;
  [[nodiscard]] bool empty() const override { return results_.empty(); }
  void print(std::ostream& out) const override;

 private:
  struct trial_result {
    std::string column;
    std::string contender;
    std::vector<double> rates;  ///< One for each round; none if it was skipped.
    std::vector<double> hit_ratios;
  };

  [[nodiscard]] const trial_result* find(const std::string& column,
                                         const std::string& contender) const;
  [[nodiscard]] const trial_result* baseline_of(const std::string& column) const;
  [[nodiscard]] column_cells render(const std::string& column,
                                    const std::vector<std::string>& contenders) const;

  std::vector<std::string> baselines_;
  std::map<std::int64_t, trial_result> results_;  ///< In order of registration.
};

}  // namespace arcline::bench
