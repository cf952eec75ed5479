// Compares three policies on one workload. Put your own in `look_up_sessions`.
//
// The caches use exact_arc, whose hits take the policy's locks. The default's hits take no lock, so
// on hits all policies would tie.

#include <cstdint>
#include <random>
#include <string>

#include <benchmark/benchmark.h>

#include <arcline/cache.hpp>

namespace {

template <arcline::complete_policy Policy>
void look_up_sessions(benchmark::State& state) {
  static arcline::cache<std::uint32_t, std::string, Policy, arcline::exact_arc> sessions(20'000);
  const auto log_in = [](std::uint32_t user) { return "session of " + std::to_string(user); };

  // Most requests come from the first few thousand users.
  std::minstd_rand random(static_cast<std::uint32_t>(state.thread_index()) + 1);
  std::geometric_distribution<std::uint32_t> next_user(1.0 / 5'000);
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(sessions.get_or_load(next_user(random), log_in)->size());
  }
  state.SetItemsProcessed(state.iterations());
}

using one_mutex = arcline::single_lock_policy;
using many_mutexes = arcline::multilist_policy;
using many_spinlocks =
    arcline::policy<arcline::tailq, arcline::cache_aligned<arcline::spinlock>, arcline::by_hash>;

// NOLINTBEGIN(*-throwing-static-initialization): Google Benchmark registers through globals
BENCHMARK(look_up_sessions<one_mutex>)->Threads(1)->ThreadPerCpu()->UseRealTime();
BENCHMARK(look_up_sessions<many_mutexes>)->Threads(1)->ThreadPerCpu()->UseRealTime();
BENCHMARK(look_up_sessions<many_spinlocks>)->Threads(1)->ThreadPerCpu()->UseRealTime();
// NOLINTEND(*-throwing-static-initialization)

}  // namespace
