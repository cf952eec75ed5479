#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

namespace arcline::bench {

/// Gathers the rounds of a suite, and prints them once they are over.
class table : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  [[nodiscard]] virtual bool empty() const = 0;
  virtual void print(std::ostream& out) const = 0;
};

double median(std::vector<double> values);

/// Half the distance between the quartiles, as a percentage of the median.
std::string spread(std::vector<double> values);

std::string fixed(double value, int decimals);

void add_once(std::vector<std::string>& names, const std::string& name);

using column_cells = std::vector<std::string>;

/// Columns that do not fit the page go below, beside the same labels.
void print_columns(std::ostream& out, const column_cells& labels,
                   const std::vector<column_cells>& columns);

}  // namespace arcline::bench
