#pragma once

#include <iosfwd>
#include <string>

#include "replay/simulation.hpp"
#include "replay/trace.hpp"

namespace arcline::replay {

struct result_choices {
  bool is_csv = false;
  bool has_sizes = false;
  bool shows_bytes = false;
  bool shows_cost = false;
};

/// What the trace held besides its reads, as a line without its end.
std::string describe(const trace_summary& trace, bool has_sizes);

void print_results(simulation& replayed, const trace_summary& trace, result_choices chosen,
                   std::ostream& out);

}  // namespace arcline::replay
