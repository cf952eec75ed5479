// Compares three policies in the cache and in the I/O queue. Put your own workloads in
// `look_up_sessions` and `read_pages`.
//
// The caches use exact_arc, whose hits take the policy's locks. The default's hits take no lock, so
// on hits all policies would tie. The queue's device takes no time, so only the queue is measured.

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>

#include <benchmark/benchmark.h>

#include <arcline/cache.hpp>
#include <arcline/vdev_queue.hpp>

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

template <arcline::complete_policy Policy>
void read_pages(benchmark::State& state) {
  static arcline::null_device device;
  static arcline::vdev_queue<arcline::null_device, Policy> queue(device);

  std::minstd_rand random(static_cast<std::uint32_t>(state.thread_index()) + 1);
  std::array<std::byte, 4096> page{};
  while (state.KeepRunning()) {
    queue.submit_read(std::uint64_t{random()} * page.size(), page, arcline::io_class::sync_read,
                      [](arcline::io_result /*result*/) {});
  }
  queue.drain();  // The page must outlast its reads.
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
BENCHMARK(read_pages<one_mutex>)->Threads(1)->ThreadPerCpu()->UseRealTime();
BENCHMARK(read_pages<many_mutexes>)->Threads(1)->ThreadPerCpu()->UseRealTime();
BENCHMARK(read_pages<many_spinlocks>)->Threads(1)->ThreadPerCpu()->UseRealTime();
// NOLINTEND(*-throwing-static-initialization)

}  // namespace
