#include "support/measure.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <iostream>
#include <latch>
#include <memory>
#include <set>
#include <system_error>
#include <thread>
#include <utility>

#include <benchmark/benchmark.h>

#include <arcline/platform/cpu.hpp>

namespace arcline::bench {
namespace {

using clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds slice_length(50);

/// Not measured: it refills the CPU's caches, which the trial before has emptied.
constexpr std::chrono::milliseconds warm_up_length(20);

/// Confines the calling thread to the first few of the CPUs that it may use.
void confine_to(std::size_t cpus) {
  cpu_set_t allowed;
  if (cpus == 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  for (std::size_t cpu = CPU_SETSIZE; std::cmp_greater(CPU_COUNT(&allowed), cpus);) {
    --cpu;
    CPU_CLR(cpu, &allowed);
  }
  if (sched_setaffinity(0, sizeof allowed, &allowed) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot confine a thread");
  }
}

}  // namespace

slice run_for(const step& work, std::size_t threads, std::chrono::milliseconds length,
              std::size_t cpus) {
  std::latch ready(static_cast<std::ptrdiff_t>(threads));
  std::latch go(1);
  clock::time_point start;
  std::vector<slice> shares(threads);
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (std::size_t thread = 0; thread < threads; ++thread) {
      workers.emplace_back([&, thread] {
        confine_to(cpus);
        ready.count_down();
        go.wait();
        slice mine;
        // A busy machine might run no thread in time. One step keeps the rate above zero.
        for (bool must_step = thread == 0; must_step || clock::now() < start + length;
             must_step = false) {
          const tally stepped = work(thread);
          mine.done.operations += stepped.operations;
          mine.done.misses += stepped.misses;
        }
        if (mine.done.operations != 0) mine.elapsed = clock::now() - start;
        shares[thread] = mine;
      });
    }
    ready.wait();
    start = clock::now();
    go.count_down();
  }
  slice all{{}, length};
  for (const slice& share : shares) {
    all.done.operations += share.done.operations;
    all.done.misses += share.done.misses;
    all.elapsed = std::max(all.elapsed, share.elapsed);
  }
  return all;
}

void show_progress(const std::string& name) {
  static const clock::time_point began = clock::now();
  static clock::time_point next_line = began;
  const clock::time_point now = clock::now();
  if (now < next_line) return;
  next_line = now + std::chrono::seconds(4);
  std::cerr << "  " << std::chrono::floor<std::chrono::seconds>(now - began).count()
            << " s: measuring " << name << '\n';
}

void add(trial measured) {
  const std::string name =
      measured.workload + "/threads:" + std::to_string(measured.threads) + '/' + measured.contender;
  auto run = [name, measured = std::move(measured),
              work = step()](benchmark::State& state) mutable {
    if (!measured.prepare) {
      state.SkipWithError("skipped: its library was not found");
      return;
    }
    show_progress(name);
    if (!work) work = measured.prepare();
    run_for(work, measured.threads, warm_up_length, measured.cpus);
    double operations = 0;
    double misses = 0;
    while (state.KeepRunning()) {
      const slice measurement = run_for(work, measured.threads, slice_length, measured.cpus);
      state.SetIterationTime(measurement.elapsed.count());
      operations += static_cast<double>(measurement.done.operations);
      misses += static_cast<double>(measurement.done.misses);
    }
    state.counters["ops"] = benchmark::Counter(operations, benchmark::Counter::kIsRate);
    state.counters["hit_ratio"] = 1 - (misses / std::max(operations, 1.0));
  };
  benchmark::RegisterBenchmark(name.c_str(), std::move(run))
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

std::vector<std::size_t> cpu_counts() {
  std::vector<std::size_t> counts;
  for (std::size_t count = 1; count < detail::cpu_count(); count *= 2) counts.push_back(count);
  counts.push_back(detail::cpu_count());
  return counts;
}

std::vector<std::size_t> thread_counts() {
  const std::vector<std::size_t> cpus = cpu_counts();
  std::set<std::size_t> counts(cpus.begin(), cpus.end());
  counts.insert({32, 256});
  return {counts.begin(), counts.end()};
}

}  // namespace arcline::bench
