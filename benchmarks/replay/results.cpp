#include "replay/results.hpp"

#include <cstdint>
#include <iomanip>
#include <ostream>
#include <span>
#include <sstream>
#include <string_view>
#include <vector>

namespace arcline::replay {
namespace {

struct shown_measure {
  measure by;
  std::string_view title;
  std::string_view suffix;  ///< Of its columns in CSV.
};

std::vector<shown_measure> measures_for(result_choices chosen) {
  std::vector<shown_measure> shown{{measure::requests, "", ""}};
  if (chosen.shows_bytes) {
    shown.push_back({measure::bytes, "\nPercent of the bytes that hit\n\n", "_bytes"});
  }
  if (chosen.shows_cost) {
    shown.push_back({measure::cost, "\nPercent of the cost that hits saved\n\n", "_cost"});
  }
  return shown;
}

/// One row for each capacity, with these measures side by side.
void print_rows(simulation& replayed, std::span<const shown_measure> measures, bool csv,
                std::ostream& out) {
  const auto cell = [&](const auto& content, bool first = false) {
    if (csv) {
      out << (first ? "" : ",") << content;
    } else {
      out << std::setw(first ? 14 : 11) << content;
    }
  };
  const std::vector<simulation::result>& rows = replayed.finish();
  cell("capacity", true);
  for (const shown_measure& shown : measures) {
    for (const std::string_view name : std::span(algorithm_names).first(rows.front().hits.size())) {
      cell(name);
      if (csv) out << shown.suffix;
    }
  }
  out << '\n' << std::fixed << std::setprecision(2);
  for (const simulation::result& row : rows) {
    cell(row.capacity, true);
    for (const shown_measure& shown : measures) {
      for (const tally& hits : row.hits) cell(replayed.percent_of(hits, shown.by));
    }
    out << '\n';
  }
}

std::string counted(std::uint64_t count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

}  // namespace

std::string describe(const trace_summary& trace, bool has_sizes) {
  std::ostringstream text;
  text << (trace.is_estimate ? "about " : "") << counted(trace.distinct_keys, "distinct key");
  if (has_sizes)
    text << ", of " << std::fixed << std::setprecision(0) << trace.distinct_bytes
         << " bytes in all";
  if (trace.writes + trace.erasures != 0)
    text << "; also " << counted(trace.writes, "write") << " and "
         << counted(trace.erasures, "delete");
  if (trace.skipped_rows != 0) text << "; " << counted(trace.skipped_rows, "bad row") << " skipped";
  return text.str();
}

void print_results(simulation& replayed, const trace_summary& trace, result_choices chosen,
                   std::ostream& out) {
  const std::vector<shown_measure> measures = measures_for(chosen);
  if (chosen.is_csv) {
    print_rows(replayed, measures, true, out);
    return;
  }
  out << "Percent hits of " << replayed.requests() << " requests from a cold start; capacity in "
      << (chosen.has_sizes ? "bytes" : "entries") << "\nThe trace has "
      << describe(trace, chosen.has_sizes) << "\n\n";
  for (const shown_measure& shown : measures) {
    print_rows(replayed, {&shown, 1}, false, out << shown.title);
  }
}

}  // namespace arcline::replay
