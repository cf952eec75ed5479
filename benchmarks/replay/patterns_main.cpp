// Hit ratios on each generated pattern, and on each change from one to another.

#include <algorithm>
#include <array>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

#include "replay/patterns.hpp"
#include "replay/simulation.hpp"

namespace arcline::replay {
namespace {

constexpr int name_width = 14;

struct job {
  std::span<const pattern> chosen;
  std::size_t capacity;
  std::size_t threads;
};

void print_alone(const job& given) {
  std::cout << "Percent hits from a cold start, with room for " << given.capacity << "\n\n"
            << std::setw(name_width) << "";
  for (const auto name : std::span(algorithm_names).first(plain_algorithms)) {
    std::cout << std::setw(11) << name;
  }
  std::cout << std::setw(11) << "lead" << '\n';
  for (const pattern& each : given.chosen) {
    const hit_percents percents = percent_hits({&each, 1}, given.capacity, given.threads);
    std::cout << std::setw(name_width) << each.name;
    for (const double percent : percents) std::cout << std::setw(11) << percent;
    std::cout << std::setw(11) << lead_of_lazy_arc(percents) << '\n' << std::flush;
  }
  std::cout << '\n';
}

void print_changes(const job& given) {
  constexpr double tolerated = -5;
  constexpr std::size_t shown = 10;
  std::multimap<double, std::string> leads;
  for (const pattern& first : given.chosen) {
    for (const pattern& second : given.chosen) {
      leads.emplace(
          lead_of_lazy_arc(percent_hits(std::array{first, second}, given.capacity, given.threads)),
          std::string(first.name) + ", then " + std::string(second.name));
    }
  }
  std::cout << "In " << std::distance(leads.lower_bound(tolerated), leads.end()) << " of "
            << leads.size() << " changes of phase, lazy_arc is at most " << -tolerated
            << " points under the better of the others. Its least leads:\n\n";
  for (std::size_t row = 0; const auto& [lead, name] : leads) {
    if (row++ < shown) std::cout << std::setw(name_width) << lead << "  " << name << '\n';
  }
  std::cout << '\n';
}

int run(std::span<char*> arguments) {
  std::vector<std::string> known;
  for (const pattern& each : patterns()) known.emplace_back(each.name);
  std::vector<std::string> names = known;
  std::vector<std::size_t> capacities{2'000};
  std::size_t threads = 1;
  bool is_alone = false;
  CLI::App app("Hit ratios on generated workloads.", "benchmarks/run patterns");
  app.add_option("-c,--capacity", capacities,
                 "Entries, such as 4,2000; each pattern is in proportion")
      ->delimiter(',')
      ->check(CLI::Range(least_pattern_capacity, most_pattern_capacity))
      ->capture_default_str();
  app.add_option("--threads", threads, "Threads that take turns of 128 requests")
      ->check(CLI::Range(std::size_t{1}, turns::max_threads));
  app.add_option("--only", names, "These patterns, and no others")
      ->delimiter(',')
      ->check(CLI::IsMember(known));
  app.add_flag("--alone", is_alone, "Leave out the changes of phase, which take much longer");
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  std::vector<pattern> chosen;
  std::ranges::copy_if(patterns(), std::back_inserter(chosen), [&](const pattern& each) {
    return std::ranges::find(names, each.name) != names.end();
  });
  std::cout << std::fixed << std::setprecision(1);
  for (const std::size_t capacity : capacities) {
    print_alone({chosen, capacity, threads});
    if (!is_alone) print_changes({chosen, capacity, threads});
  }
  return std::cout.flush() ? 0 : 1;
}

}  // namespace
}  // namespace arcline::replay

int main(int argc, char** argv) try {
  return arcline::replay::run(std::span(argv, static_cast<std::size_t>(argc)));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
