#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "support/table.hpp"

namespace arcline::bench {

/// Named results, in the order in which they are to be shown.
using figures = std::vector<std::pair<std::string, double>>;

/// Registers a run that times itself and has more to report than a throughput.
void add_experiment(const std::string& name, std::function<figures()> run);

/// Experiments down, their figures across, and in each cell the median of the rounds.
class figure_table : public table {
 public:
  void ReportRuns(const std::vector<Run>& runs) override;
  [[nodiscard]] bool empty() const override { return rows_.empty(); }
  void print(std::ostream& out) const override;

 private:
  struct row {
    std::string name;
    std::map<std::string, std::vector<double>> rounds;
  };

  std::map<std::int64_t, row> rows_;  ///< In order of registration.
};

}  // namespace arcline::bench
