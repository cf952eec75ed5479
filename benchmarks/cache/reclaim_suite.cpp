// What a write to a full cache costs its caller, in each reclaim mode.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <latch>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <arcline/cache.hpp>
#include <arcline/platform/cpu.hpp>

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"

namespace arcline::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t reclaim_capacity = 262'144;
constexpr std::chrono::milliseconds run_length = 200ms;

/// Keeps the CPU busy, as real work would.
void spin_for(std::chrono::nanoseconds length) {
  if (length.count() == 0) return;
  for (const auto end = stopwatch::now() + length; stopwatch::now() < end;) {
  }
}

struct write_load {
  const char* name;
  std::chrono::nanoseconds listener_work;  ///< For each departure; 0 for no listener.
  std::chrono::nanoseconds other_work;     ///< Between one thread's writes, and not timed.
};

constexpr std::array loads{write_load{"flood", 0us, 0us}, write_load{"paced", 0us, 5us},
                           write_load{"flood_listener", 2us, 0us},
                           write_load{"paced_listener", 2us, 5us}};

figures measure(const write_load& load, std::size_t threads, reclaim_mode mode) {
  using number = std::uint64_t;
  cache_options<number, number> options{.capacity = reclaim_capacity, .reclaim = mode};
  if (load.listener_work != 0ns) {
    options.on_removal = [&](number, number, removal_cause) { spin_for(load.listener_work); };
  }
  cache<number, number> full(options);
  // A little over, so that the ghosts are built.
  constexpr number first_new_key = reclaim_capacity + (reclaim_capacity / 16);
  for (number key = 0; key < first_new_key; ++key) full.put(key, key);
  full.reclaim();

  std::vector<latencies> times(threads, latencies(0));
  std::latch ready(static_cast<std::ptrdiff_t>(threads) + 1);
  std::vector<std::jthread> writers;
  writers.reserve(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    writers.emplace_back([&, thread] {
      latencies mine(std::size_t{1} << 21U);
      ready.arrive_and_wait();
      const auto end = stopwatch::now() + run_length;
      for (number key = first_new_key + thread; mine.time([&] { full.put(key, key); }) < end;
           key += threads) {
        spin_for(load.other_work);
      }
      times[thread] = std::move(mine);
    });
  }
  ready.arrive_and_wait();
  const stopwatch::time_point start = stopwatch::now();
  writers.clear();
  full.reclaim();  // Work that was only put off counts too.
  const std::chrono::duration<double, std::micro> elapsed = stopwatch::now() - start;

  latencies all(0);
  for (const latencies& each : times) all.absorb(each);
  return {{"M writes/s", static_cast<double>(all.count()) / elapsed.count()},
          {"p50 us", all.percentile(50)},
          {"p99 us", all.percentile(99)},
          {"p99.9 us", all.percentile(99.9)}};
}

}  // namespace

void add_reclaim_suite() {
  for (const write_load& load : loads) {
    for (const std::size_t threads : std::set<std::size_t>{1, detail::cpu_count()}) {
      const std::string name = load.name + ("/threads:" + std::to_string(threads));
      add_experiment(name + "/caller",
                     [=] { return measure(load, threads, reclaim_mode::caller); });
      add_experiment(name + "/background",
                     [=] { return measure(load, threads, reclaim_mode::background); });
    }
  }
}

}  // namespace arcline::bench
