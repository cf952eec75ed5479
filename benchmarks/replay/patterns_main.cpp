// Hit ratios on each generated pattern, and on each change from one to another.

#include <algorithm>
#include <array>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <limits>
#include <span>

#include <CLI/CLI.hpp>

#include "replay/patterns.hpp"
#include "replay/simulation.hpp"

namespace arcline::replay {
namespace {

constexpr int name_width = 14;

void print_alone(std::size_t capacity) {
  std::cout << "Percent hits from a cold start\n\n" << std::setw(name_width) << "";
  for (const auto name : algorithm_names) std::cout << std::setw(11) << name;
  for (const pattern& each : patterns()) {
    std::cout << '\n' << std::setw(name_width) << each.name;
    for (const double percent : percent_hits({&each, 1}, capacity)) {
      std::cout << std::setw(11) << percent;
    }
  }
}

void print_changes(std::size_t capacity) {
  std::cout << "\n\nPoints that lazy_arc is above the better of the others, over a phase of the "
               "row and then one of the column\n\n"
            << std::setw(name_width + 3) << "";
  for (std::size_t column = 1; column <= patterns().size(); ++column) {
    std::cout << std::setw(6) << column;
  }
  double least = std::numeric_limits<double>::max();
  for (int row = 0; const pattern& first : patterns()) {
    std::cout << '\n' << std::setw(name_width) << first.name << std::setw(3) << ++row;
    for (const pattern& second : patterns()) {
      const double lead = lead_of_lazy_arc(percent_hits(std::array{first, second}, capacity));
      least = std::min(least, lead);
      std::cout << std::setw(6) << lead << std::flush;
    }
  }
  std::cout << "\n\nThe least is " << least << ".\n";
}

int run(std::span<char*> arguments) {
  std::size_t capacity = 2'000;
  CLI::App app("Hit ratios on generated workloads.", "benchmarks/run patterns");
  app.add_option("-c,--capacity", capacity, "Entries; each pattern is in proportion")
      ->check(CLI::Range(least_pattern_capacity, std::size_t{1'000'000}))
      ->capture_default_str();
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  std::cout << std::fixed << std::setprecision(1);
  print_alone(capacity);
  print_changes(capacity);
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
