#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "support/table.hpp"

namespace arcline::bench {

std::unique_ptr<table> make_ratio_table();
std::unique_ptr<table> make_figure_table();

struct suite {
  std::string_view name;
  void (*add_trials)();
  std::unique_ptr<table> (*make_table)() = make_ratio_table;
  int repetitions = 17;  ///< Many short ones, as a shared machine's speed changes by the second.
};

/// A flag of the form "--name=N", for a positive N.
struct count_flag {
  std::string_view prefix;
  int* count;
};

/// Runs the suite that the arguments name, or else the first, and returns the exit status.
int run_command(std::span<char* const> arguments, std::span<const suite> suites,
                std::span<const count_flag> counts = {});

}  // namespace arcline::bench
