// The model's program: runs workloads at several CPU counts, and prints what it predicts.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "model/model.hpp"

namespace arcline::model {
namespace {

struct command {
  std::vector<std::string> prefixes;
  std::vector<std::size_t> cpus{1, 2, 4, 8, 16, 32, 64};
  settings chosen;
  std::size_t lines = 3;
  bool as_csv = false;
  bool only_list = false;
};

void describe_options(CLI::App& app, command& asked) {
  app.add_option("workloads", asked.prefixes, "Those whose names begin so; all if there is none");
  app.add_option("--cpus", asked.cpus, "Simulated CPUs, such as 2,32")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(std::size_t{1}, max_cpus))
      ->capture_default_str();
  app.add_option("--operations", asked.chosen.operations, "Measured for each CPU")
      ->check(CLI::Range(1, 1'000'000'000))
      ->capture_default_str();
  app.add_option("--lines", asked.lines, "Hot lines to show, for the last CPU count")
      ->check(CLI::Range(0, 1'000))
      ->capture_default_str();
  app.add_flag("--csv", asked.as_csv, "Print only the figures, as CSV");
  app.add_flag("--list", asked.only_list, "Print the workloads' names");
  for (const auto& [name, field] : cost_names) {
    app.add_option("--" + std::string(name), asked.chosen.cost.*field)
        ->group("Costs in nanoseconds")
        ->capture_default_str();
  }
}

std::vector<named_workload> chosen_workloads(const std::vector<std::string>& prefixes) {
  std::vector<named_workload> all = workloads();
  for (const std::string& prefix : prefixes) {
    if (std::ranges::none_of(all,
                             [&](const auto& each) { return each.name.starts_with(prefix); })) {
      throw std::invalid_argument("no workload's name begins with \"" + prefix + "\"; see --list");
    }
  }
  std::erase_if(all, [&](const named_workload& each) {
    const auto matches = [&](const std::string& prefix) { return each.name.starts_with(prefix); };
    return !prefixes.empty() && std::ranges::none_of(prefixes, matches);
  });
  return all;
}

void print_hot_lines(const prediction& result, std::size_t most) {
  constexpr std::size_t users_shown = 4;
  for (std::size_t rank = 0; rank < std::min(most, result.hottest.size()); ++rank) {
    const hot_lines& hot = result.hottest[rank];
    std::cout << "  " << (hot.is_false() ? "FALSE" : "true")
              << " sharing in the model: " << result.per_operation(hot.transfers)
              << " transfers/op, " << 100 * hot.false_transfers / hot.transfers << "% false, on "
              << hot.lines << (hot.lines == 1 ? " line" : " lines") << "\n    " << hot.object
              << ", at byte " << hot.offset << '\n';
    for (std::size_t each = 0; each < std::min(users_shown, hot.users.size()); ++each) {
      const line_user& user = hot.users[each];
      std::cout << "      " << (user.writes ? "writes " : "reads  ") << std::setw(2)
                << user.first_byte << '-' << std::left << std::setw(3) << user.last_byte
                << std::right << user.function << '\n';
    }
  }
}

void print_workload(const named_workload& work, const command& asked) {
  if (!asked.as_csv) {
    std::cout << "\nModel of " << work.name << "\n  CPUs  M ops/s  transfers/op  false/op\n";
  }
  prediction last;
  for (const std::size_t cpus : asked.cpus) {
    settings chosen = asked.chosen;
    chosen.cpus = cpus;
    chosen.warm_up = work.warm_up;
    chosen.operations = 1 + ((chosen.operations - 1) / std::max<std::uint64_t>(work.weight, 1));
    last = run(work.make, chosen);
    const double transfers = last.per_operation(last.transfers);
    const double false_ones = last.per_operation(last.false_transfers);
    if (asked.as_csv) {
      std::cout << std::quoted(work.name, '"', '"') << ',' << cpus << ','
                << last.operations_per_second() << ',' << transfers << ',' << false_ones << '\n';
    } else {
      std::cout << std::setw(6) << cpus << std::setw(9) << last.operations_per_second() / 1e6
                << std::setw(14) << transfers << std::setw(10) << false_ones << '\n';
    }
    std::cout.flush();
  }
  if (!asked.as_csv) print_hot_lines(last, asked.lines);
}

void carry_out(const command& asked) {
  const std::vector<named_workload> chosen = chosen_workloads(asked.prefixes);
  if (asked.only_list) {
    for (const named_workload& each : chosen) std::cout << each.name << '\n';
    return;
  }
  if (asked.as_csv) {
    std::cout << "workload,cpus,model_ops_per_second,model_transfers,model_false_transfers\n";
  } else {
    std::cout << "These figures are a model's, not measurements. Its costs, in ns:\n ";
    for (const auto& [name, field] : cost_names) {
      std::cout << ' ' << name << ' ' << asked.chosen.cost.*field;
    }
    std::cout << '\n';
  }
  std::cout << std::fixed << std::setprecision(asked.as_csv ? 4 : 2);
  for (const named_workload& each : chosen) print_workload(each, asked);
}

}  // namespace
}  // namespace arcline::model

int main(int argc, char** argv) {
  CLI::App app("A model of cache lines moving between CPUs. See docs/model.md.",
               "benchmarks/run model [FILE.cpp]");
  arcline::model::command asked;
  arcline::model::describe_options(app, asked);
  CLI11_PARSE(app, argc, argv);
  try {
    arcline::model::carry_out(asked);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
