#include <algorithm>
#include <array>
#include <cstddef>
#include <iomanip>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include <benchmark/benchmark.h>

#include "suites.hpp"
#include "support/ratio_table.hpp"

namespace {

namespace bench = arcline::bench;

struct suite {
  std::string_view name;
  std::string_view description;
  void (*add_trials)();
};

constexpr std::array suites{
    suite{"summary", "the cache beside its rivals, in about a minute (the default)",
          bench::add_summary_suite},
    suite{"cache", "the same at every thread count, with 32 and 256", bench::add_cache_suite},
    suite{"multilist", "lists, locks and padding, and where slist is linear",
          bench::add_multilist_suite},
};

void print_usage(std::ostream& out) {
  out << "usage: benchmarks/run [SUITE] [--benchmark_FLAG=VALUE ...]\n"
         "       benchmarks/run replay FILE [OPTIONS]    (see replay --help)\n\nSuites:\n";
  for (const suite& each : suites) {
    out << "  " << std::left << std::setw(11) << each.name << each.description << '\n';
  }
  out << "\nOther flags go to Google Benchmark, such as --benchmark_filter=churn,\n"
         "--benchmark_repetitions=51 and --benchmark_out=FILE.\n";
}

}  // namespace

int main(int argc, char** argv) {
  // Many short repetitions, because a shared machine changes speed from second to second.
  // Defaults come first, so that the user's flags override them.
  std::vector<std::string> flags{"benchmarks/run", "--benchmark_repetitions=17",
                                 "--benchmark_enable_random_interleaving=true",
                                 "--benchmark_min_time=0.04"};
  const suite* chosen = nullptr;
  bool own_table = true;
  for (const std::string_view argument : std::vector<std::string_view>(argv + 1, argv + argc)) {
    if (argument == "--help" || argument == "-h") {
      print_usage(std::cout);
      return 0;
    }
    if (argument.starts_with('-')) {
      own_table &= !argument.starts_with("--benchmark_format=");
      flags.emplace_back(argument);
      continue;
    }
    const auto* const named = std::ranges::find(suites, argument, &suite::name);
    if (named == suites.end() || chosen != nullptr) {
      std::cerr << (named == suites.end() ? "no suite is named " : "one suite at a time, not also ")
                << std::quoted(argument) << "\n\n";
      print_usage(std::cerr);
      return 2;
    }
    chosen = named;
  }

  std::vector<char*> pointers(flags.size());
  std::ranges::transform(flags, pointers.begin(), [](std::string& flag) { return flag.data(); });
  auto count = static_cast<int>(pointers.size());
  benchmark::Initialize(&count, pointers.data());
  if (benchmark::ReportUnrecognizedArguments(count, pointers.data())) return 2;

  (chosen != nullptr ? *chosen : suites.front()).add_trials();
  bench::ratio_table table({"rocksdb_hyper_clock", "mutex_lru"});
  const std::size_t trials = benchmark::RunSpecifiedBenchmarks(own_table ? &table : nullptr);
  benchmark::Shutdown();
  return trials == 0 ? 2 : 0;
}
