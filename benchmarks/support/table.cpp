#include "support/table.hpp"

#include <algorithm>
#include <cstddef>
#include <iomanip>
#include <ostream>
#include <sstream>

namespace arcline::bench {
namespace {

constexpr std::size_t page_width = 120;

std::size_t width_of(const std::vector<std::string>& cells) {
  return std::ranges::max(cells, {}, &std::string::size).size();
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string spread(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t quarter = values.size() / 4;
  const double middle_half = values[values.size() - 1 - quarter] - values[quarter];
  const std::string percent = fixed(50 * middle_half / std::max(median(values), 1e-9), 0);
  if (percent.size() > 3) return " >999%";  // Beside a median near 0, it could have any length.
  return (percent.size() < 2 ? "  ~" : " ~") + percent + '%';
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

void print_columns(std::ostream& out, const column_cells& labels,
                   const std::vector<column_cells>& columns) {
  for (std::size_t next = 0; next < columns.size();) {
    column_cells lines = labels;
    for (std::string& line : lines) line.resize(width_of(labels), ' ');
    do {
      const column_cells& cells = columns[next];
      const std::size_t width = width_of(cells) + 2;
      if (lines[0].size() > width_of(labels) && lines[0].size() + width > page_width) break;
      for (std::size_t row = 0; row < lines.size(); ++row) {
        lines[row] += std::string(width - cells[row].size(), ' ') + cells[row];
      }
    } while (++next < columns.size());
    out << '\n';
    for (const std::string& line : lines) out << line << '\n';
  }
}

}  // namespace arcline::bench
