#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace arcline::bench {

struct tally {
  std::uint64_t operations = 0;
  std::uint64_t misses = 0;
};

/// Does a little work as the thread of this number: tens of microseconds' worth.
using step = std::function<tally(std::size_t thread)>;

/// One cell of the table: a contender on a workload.
struct trial {
  std::string workload;
  std::size_t threads = 1;
  std::string contender;
  /// Builds and warms the contender, once, if the trial is run. Empty if it cannot be had.
  std::function<step()> prepare;
  std::size_t cpus = 0;  ///< Its threads are confined to this many of the CPUs; with 0, not at all.
};

/// Registers a trial with Google Benchmark, as "workload/threads:N/contender".
///
/// An iteration is a slice of wall-clock time in which all the threads step as fast as they can.
/// Google Benchmark's own threads would each time themselves, which flatters a contender when
/// there are more threads than CPUs.
void add(trial measured);

struct slice {
  tally done;
  std::chrono::duration<double> elapsed{};
};

/// Has some threads step as fast as they can for a time. `cpus` is as in `trial`.
slice run_for(const step& work, std::size_t threads, std::chrono::milliseconds length,
              std::size_t cpus = 0);

/// Shows on standard error, now and then, what is being measured.
void show_progress(const std::string& name);

/// 1, 2, 4 and so on up to the CPUs.
std::vector<std::size_t> cpu_counts();

/// Those, and then 32 and 256 for oversubscription.
std::vector<std::size_t> thread_counts();

}  // namespace arcline::bench
