#include "support/command.hpp"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <benchmark/benchmark.h>

#include "support/figure_table.hpp"
#include "support/ratio_table.hpp"

namespace arcline::bench {
namespace {

struct command {
  const suite* chosen = nullptr;
  int repetitions = 0;
  bool native_output = false;
  std::vector<std::string> flags;
};

/// Reads the N of "--flag=N", or says what is wrong.
bool parse_count(std::string_view argument, int& count) {
  const std::size_t equals = argument.find('=');
  std::istringstream number(std::string(argument.substr(equals + 1)));
  if (number >> count && number.eof() && count > 0) return true;
  std::cerr << argument.substr(0, equals) << " needs a positive whole number\n";
  return false;
}

/// Says what is wrong, and gives nothing, if the arguments make no sense.
std::optional<command> parse(std::span<char* const> arguments, std::span<const suite> suites,
                             std::span<const count_flag> counts) {
  command parsed;
  for (const std::string_view argument : arguments) {
    const auto named = std::ranges::find(suites, argument, &suite::name);
    const auto counted = std::ranges::find_if(
        counts, [&](const count_flag& each) { return argument.starts_with(each.prefix); });
    if (argument.starts_with("--benchmark_repetitions=")) {
      if (!parse_count(argument, parsed.repetitions)) return std::nullopt;
    } else if (counted != counts.end()) {
      if (!parse_count(argument, *counted->count)) return std::nullopt;
    } else if (argument.starts_with('-')) {
      parsed.native_output |=
          argument.starts_with("--benchmark_format=") || argument.starts_with("--benchmark_out=");
      parsed.flags.emplace_back(argument);
    } else if (named != suites.end() && parsed.chosen == nullptr) {
      parsed.chosen = &*named;
    } else {
      std::cerr << (named == suites.end() ? "no suite is named " : "one suite at a time, not also ")
                << std::quoted(argument) << "; see benchmarks/run --help\n";
      return std::nullopt;
    }
  }
  if (parsed.chosen == nullptr) parsed.chosen = suites.data();
  if (parsed.repetitions == 0) parsed.repetitions = parsed.chosen->repetitions;
  return parsed;
}

/// For our table, each repetition is a round of all the trials, so that a contender and its
/// baseline run within a second of each other. Google Benchmark's own output needs one single run,
/// which it interleaves at random.
int run(const command& asked) {
  std::vector<std::string> flags{"benchmarks/run", "--benchmark_min_time=0.04"};
  if (asked.native_output) {
    flags.push_back("--benchmark_repetitions=" + std::to_string(asked.repetitions));
    flags.emplace_back("--benchmark_enable_random_interleaving=true");
  }
  flags.insert(flags.end(), asked.flags.begin(), asked.flags.end());
  std::vector<char*> pointers(flags.size());
  std::ranges::transform(flags, pointers.begin(), [](std::string& flag) { return flag.data(); });
  auto count = static_cast<int>(pointers.size());
  benchmark::Initialize(&count, pointers.data());
  if (benchmark::ReportUnrecognizedArguments(count, pointers.data())) return 2;

  asked.chosen->add_trials();
  if (asked.native_output) return benchmark::RunSpecifiedBenchmarks() == 0 ? 2 : 0;
  const auto table = asked.chosen->make_table();
  for (int round = 0; round < asked.repetitions; ++round) {
    if (benchmark::RunSpecifiedBenchmarks(table.get()) == 0) return 2;
    if (table->empty()) return 0;  // The trials were only listed.
  }
  table->print(std::cout);
  return 0;
}

}  // namespace

std::unique_ptr<table> make_ratio_table() {
  return std::make_unique<ratio_table>(
      std::vector<std::string>{"rocksdb_hyper_clock", "mutex_lru", "pread"});
}

std::unique_ptr<table> make_figure_table() { return std::make_unique<figure_table>(); }

int run_command(std::span<char* const> arguments, std::span<const suite> suites,
                std::span<const count_flag> counts) {
  const std::optional<command> asked = parse(arguments, suites, counts);
  try {
    return asked ? run(*asked) : 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace arcline::bench
