#include <algorithm>
#include <array>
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

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/ratio_table.hpp"

namespace {

namespace bench = arcline::bench;

using table_pointer = std::unique_ptr<bench::table>;

table_pointer ratios() {
  return std::make_unique<bench::ratio_table>(
      std::vector<std::string>{"rocksdb_hyper_clock", "mutex_lru", "pread"});
}
table_pointer figures() { return std::make_unique<bench::figure_table>(); }

struct suite {
  std::string_view name;
  void (*add_trials)();
  table_pointer (*make_table)() = ratios;
  int repetitions = 17;  ///< Many short ones, as a shared machine's speed changes by the second.
};

/// The first is the default. `benchmarks/run --help` describes them.
constexpr std::array suites{suite{"summary", bench::add_summary_suite},
                            suite{"cache", bench::add_cache_suite},
                            suite{"illumos", bench::add_illumos_suite},
                            suite{"files", bench::add_files_suite, figures, 7},
                            suite{"multilist", bench::add_multilist_suite},
                            suite{"pbuf", bench::add_pbuf_suite},
                            suite{"reclaim", bench::add_reclaim_suite, figures, 9},
                            suite{"pressure", bench::add_pressure_suite, figures, 5},
                            suite{"vdev", bench::add_vdev_suite},
                            suite{"vdev_waits", bench::add_vdev_waits_suite, figures, 9},
                            suite{"vdev_iops", bench::add_vdev_iops_suite, figures, 7},
                            suite{"vdev_flood", bench::add_vdev_flood_suite, figures, 5}};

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
std::optional<command> parse(const std::vector<std::string_view>& arguments) {
  command parsed;
  for (const std::string_view argument : arguments) {
    const auto* const named = std::ranges::find(suites, argument, &suite::name);
    if (argument.starts_with("--benchmark_repetitions=")) {
      if (!parse_count(argument, parsed.repetitions)) return std::nullopt;
    } else if (argument.starts_with("--illumos_mib=")) {
      if (!parse_count(argument, bench::illumos_file_mib())) return std::nullopt;
    } else if (argument.starts_with('-')) {
      parsed.native_output |=
          argument.starts_with("--benchmark_format=") || argument.starts_with("--benchmark_out=");
      parsed.flags.emplace_back(argument);
    } else if (named != suites.end() && parsed.chosen == nullptr) {
      parsed.chosen = named;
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
  const table_pointer table = asked.chosen->make_table();
  for (int round = 0; round < asked.repetitions; ++round) {
    if (benchmark::RunSpecifiedBenchmarks(table.get()) == 0) return 2;
    if (table->empty()) return 0;  // The trials were only listed.
  }
  table->print(std::cout);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<command> asked = parse({argv + 1, argv + argc});
  try {
    return asked ? run(*asked) : 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
