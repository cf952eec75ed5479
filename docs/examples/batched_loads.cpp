// begin_load never waits, so the misses of many keys can go to the source as one query.

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <arcline/cache.hpp>

int main() {
  using row_cache = arcline::cache<int, std::string>;
  row_cache rows(1'000);
  rows.put(2, "row 2");

  std::vector<row_cache::load_step> steps;
  int wanted = 0;
  for (const int id : {1, 2, 3}) {
    steps.push_back(rows.begin_load(id));
    wanted += steps.back().ticket ? 1 : 0;
  }

  // Finish every ticket before waiting for anyone else's, or two batches could wait for each other.
  std::cout << "one query for " << wanted << " keys\n";
  for (row_cache::load_step& step : steps) {
    if (step.ticket) step.hit = step.ticket.complete("row " + std::to_string(step.ticket.key()));
  }
  for (row_cache::load_step& step : steps) {
    if (step.pending) step.hit = step.pending.get();
    std::cout << *step.hit << '\n';
  }
}
