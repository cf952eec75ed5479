// Measures the constants of the cache-line model, each by the smallest program that pays it.

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <thread>
#include <vector>

#include <arcline/platform/backoff.hpp>
#include <arcline/platform/cache_line.hpp>

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"

namespace arcline::bench {
namespace {

double nanoseconds_since(stopwatch::time_point start) {
  return std::chrono::duration<double, std::nano>(stopwatch::now() - start).count();
}

double mean_nanoseconds(int times, std::invocable<int> auto work) {
  const stopwatch::time_point start = stopwatch::now();
  for (int time = 0; time < times; ++time) work(time);
  return nanoseconds_since(start) / times;
}

long futex(std::atomic<int>& word, int operation, int value) {
  return syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

/// On the first and the last CPU allowed, which are unlikely to be halves of one core.
void on_two_cpus(std::invocable auto first, std::invocable auto second) {
  cpu_set_t allowed;
  std::vector<std::size_t> cpus;
  const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  for (std::size_t cpu = 0; is_known && cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  if (cpus.size() < 2) throw std::runtime_error("measuring the model's costs takes two CPUs");
  const auto bound_to = [](std::size_t cpu, auto work) {
    return std::jthread([=] {
      cpu_set_t only;
      CPU_ZERO(&only);
      CPU_SET(cpu, &only);
      sched_setaffinity(0, sizeof only, &only);
      work();
    });
  };
  const std::jthread one = bound_to(cpus.front(), first);
  const std::jthread other = bound_to(cpus.back(), second);
}

/// A load, an addition and a store, on lines at hand.
double hit() {
  std::array<std::uint64_t, 64> words{};
  const auto add_to_each = [&](int /*time*/) {
    for (volatile std::uint64_t& word : words) word = word + 1;
  };
  return mean_nanoseconds(20'000, add_to_each) / (2 * words.size());
}

/// Two CPUs take turns to change a word. Each tries with a write, so a turn is one transfer.
double transfer() {
  constexpr int turns = 50'000;
  detail::padded<std::atomic<int>> count;
  const auto take_turn = [&](int turn) {
    for (int seen = turn; !count.value.compare_exchange_strong(seen, turn + 1);) seen = turn;
  };
  double round_trip = 0;
  on_two_cpus([&] { round_trip = mean_nanoseconds(turns, [&](int at) { take_turn(2 * at); }); },
              [&] { mean_nanoseconds(turns, [&](int at) { take_turn((2 * at) + 1); }); });
  return round_trip / 2;
}

/// One CPU calls until it finds the other asleep, and then waits to hear from it.
figures waking() {
  constexpr int times = 300;
  detail::padded<std::atomic<int>> unchanging;
  detail::padded<std::atomic<int>> awakenings;
  std::vector<double> calls;
  std::vector<double> delays;
  const auto wake = [&] {
    while (awakenings.value < times) {
      const int before = awakenings.value;
      const stopwatch::time_point start = stopwatch::now();
      if (futex(unchanging.value, FUTEX_WAKE_PRIVATE, 1) != 1) continue;
      calls.push_back(nanoseconds_since(start));
      while (awakenings.value == before) {
      }
      delays.push_back(nanoseconds_since(start));
    }
  };
  on_two_cpus(wake, [&] {
    while (awakenings.value < times) {
      if (futex(unchanging.value, FUTEX_WAIT_PRIVATE, 0) == 0) ++awakenings.value;
    }
  });
  return {{"wake_call", median(calls)}, {"wake", median(delays)}};
}

figures measure_costs() {
  std::atomic<int> word{0};
  figures costs{
      {"hit", hit()},
      {"atomic", mean_nanoseconds(500'000, [&](int time) { word.exchange(time); })},
      {"transfer", transfer()},
      {"pause", mean_nanoseconds(100'000, [](int /*time*/) { detail::backoff().pause(); })},
      {"clock",
       mean_nanoseconds(100'000, [](int /*time*/) { static_cast<void>(stopwatch::now()); })},
      {"system_call",
       mean_nanoseconds(20'000, [&](int /*time*/) { futex(word, FUTEX_WAKE_PRIVATE, 1); })}};
  for (const auto& each : waking()) costs.push_back(each);
  return costs;
}

}  // namespace

void add_costs_suite() { add_experiment("nanoseconds", measure_costs); }

}  // namespace arcline::bench
