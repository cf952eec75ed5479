// The queue's forms under many submitters.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <arcline/vdev_queue.hpp>

#include "scenarios/queues.hpp"
#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"
#include "support/measure.hpp"
#include "support/scenario_trial.hpp"

namespace arcline::bench {
namespace {

/// Adds up the time that its users wait. The clock is read only when they must.
template <lock_policy Lock>
class timed {
 public:
  static inline std::atomic<stopwatch::rep> waited{0};

  void lock() {
    if (inner_.try_lock()) return;
    const stopwatch::time_point start = stopwatch::now();
    inner_.lock();
    waited_here += (stopwatch::now() - start).count();
  }
  bool try_lock() { return inner_.try_lock(); }
  void unlock() { inner_.unlock(); }

  static void hand_in_this_threads_time() { waited += std::exchange(waited_here, 0); }

 private:
  static inline thread_local stopwatch::rep waited_here = 0;
  Lock inner_;
};

template <std::size_t Devices, io_class Kind>
void add_column(const std::string& name, std::size_t threads) {
  const auto add_row = [&]<complete_policy Policy>(Policy /*form*/, const char* form) {
    add_scenario<submissions<Policy, Devices, Kind>>(name, threads, form);
  };
  add_row(single_lock_policy{}, "single_lock");
  if constexpr (Devices > 1) {
    add_row(policy<tailq, with_pool_statistics<std::mutex>, single>{}, "single_lock_pool_stats");
  }
  add_row(policy<tailq, spinlock, single>{}, "single_spinlock");
  add_row(default_policy{}, "multilist");
}

template <lock_policy Lock, selector_policy Selector>
figures measure_waits(std::size_t threads) {
  using lock = timed<Lock>;
  const step work =
      prepare_scenario<submissions<policy<tailq, cache_aligned<lock>, Selector>>>(threads);
  lock::waited = 0;
  std::atomic<std::uint64_t> requests = 0;
  std::atomic<stopwatch::rep> lived = 0;
  const stopwatch::time_point start = stopwatch::now();
  {
    std::vector<std::jthread> submitters(threads);
    for (std::jthread& each : submitters) {
      each = std::jthread([&] {
        const stopwatch::time_point born = stopwatch::now();
        std::uint64_t mine = 0;
        while (stopwatch::now() < start + std::chrono::milliseconds(300)) {
          mine += work(0).operations;
        }
        lived += (stopwatch::now() - born).count();
        requests += mine;
        lock::hand_in_this_threads_time();
      });
    }
  }
  const std::chrono::duration<double, std::micro> elapsed = stopwatch::now() - start;
  return {
      {"M requests/s", static_cast<double>(requests) / elapsed.count()},
      {"% in lock waits", 100 * static_cast<double>(lock::waited) / static_cast<double>(lived)}};
}

}  // namespace

void add_vdev_suite() {
  for (const std::size_t threads : thread_counts()) {
    if (threads <= 32) add_column<1, io_class::async_write>("writes", threads);
  }
  for (const std::size_t threads : cpu_counts())
    add_column<1, io_class::sync_read>("reads", threads);
  for (const std::size_t threads : {detail::cpu_count(), std::size_t{32}}) {
    add_column<15, io_class::async_write>("15_devices", threads);
  }
}

void add_vdev_waits_suite() {
  for (const std::size_t threads : {std::size_t{2}, std::size_t{32}}) {
    const std::string name = "threads:" + std::to_string(threads);
    add_experiment(name + "/single_lock",
                   [=] { return measure_waits<std::mutex, single>(threads); });
    add_experiment(name + "/multilist",
                   [=] { return measure_waits<spinlock, by_thread>(threads); });
  }
}

}  // namespace arcline::bench
