// The worst single put, and the memory that a cache keeps after it has been cut.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <thread>

#include <arcline/cache.hpp>

#include "cache/entries.hpp"
#include "suites.hpp"
#include "support/child_process.hpp"
#include "support/dice.hpp"
#include "support/latencies.hpp"
#include "support/memory.hpp"

namespace arcline::bench {
namespace {

using default_cache = cache<std::uint64_t, std::uint64_t>;

double cpu_microseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (1e6 * static_cast<double>(now.tv_sec)) + (1e-3 * static_cast<double>(now.tv_nsec));
}

/// Every entry has earned a second chance. The puts go on until eviction has been through them all.
figures put_when_all_is_hot(std::uint64_t entries) {
  default_cache hot(entries);
  for (std::uint64_t key = 0; key < entries; ++key) hot.put(key, key);
  for (std::uint64_t use = 0; use < 3 * entries; ++use) static_cast<void>(hot.get(use % entries));
  latencies times(entries / 100);
  for (std::uint64_t key = entries; key < entries + (entries / 100); ++key) {
    const double before = cpu_microseconds();
    hot.put(key, key);
    times.add(std::chrono::duration<double, std::micro>(cpu_microseconds() - before));
  }
  return {{"p99.9 us", times.percentile(99.9)}, {"max us", times.percentile(100)}};
}

/// By the wall clock, since this writer may have to wait.
figures put_during_a_halving(std::uint64_t entries, reclaim_mode mode) {
  default_cache halved({.capacity = entries, .reclaim = mode});
  std::uint64_t key = 0;
  for (; key < entries + (entries / 4); ++key) halved.put(key, key);
  latencies times(entries);
  std::atomic<bool> is_done = false;
  const std::jthread shrinker([&] {
    halved.set_capacity(entries / 2);
    is_done = true;
  });
  for (; !is_done; ++key) times.time([&] { halved.put(key, key); });
  return {{"p99.9 us", times.percentile(99.9)}, {"max us", times.percentile(100)}};
}

/// The requests are skewed, so some entries outlive the cut and stay where they are.
template <class Value>
figures cut_to_a_hundredth(std::uint64_t entries) {
  const auto before = static_cast<double>(resident_bytes());
  const auto held = [&] { return (static_cast<double>(resident_bytes()) - before) / mib; };
  cache<std::uint64_t, Value> cut(entries);
  dice random(1);
  const auto serve = [&](std::uint64_t requests) {
    for (; requests > 0; --requests) {
      const std::uint64_t key = random.below(1 + (16 * entries >> random.below(24U)));
      if (!cut.get(key)) cut.emplace(key);
    }
  };
  while (cut.stats().evictions < entries / 2) serve(entries);
  const double full = held();
  cut.set_capacity(entries / 100);
  const double at_once = held();
  serve(entries);
  cut.reclaim();
  return {{"full MiB", full}, {"cut MiB", at_once}, {"later MiB", held()}};
}

}  // namespace

void add_bounds_suite() {
  const std::uint64_t entries = entries_or(4'000'000);
  add_experiment_in_child("put, all hot", [=] { return put_when_all_is_hot(entries); });
  add_experiment_in_child("put, halving",
                          [=] { return put_during_a_halving(entries, reclaim_mode::caller); });
  add_experiment_in_child("put, halving in background",
                          [=] { return put_during_a_halving(entries, reclaim_mode::background); });
  add_experiment_in_child("cut, 8-byte values",
                          [=] { return cut_to_a_hundredth<std::uint64_t>(entries); });
  add_experiment_in_child("cut, 1 KiB values", [=] {
    return cut_to_a_hundredth<std::array<char, kib>>(std::max<std::uint64_t>(1, entries / 8));
  });
}

}  // namespace arcline::bench
