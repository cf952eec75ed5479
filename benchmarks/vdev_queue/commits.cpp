// Threads that each write a record to one real file and wait until it is durable, over and over.

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <arcline/vdev_queue.hpp>

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"
#include "support/scratch_file.hpp"

namespace arcline::bench {
namespace {

constexpr std::size_t commits = 1'600;
constexpr std::array<std::byte, 4096> record{};

/// `commit` takes an offset, and says whether it succeeded.
double commits_per_second(std::size_t threads, std::predicate<std::uint64_t> auto commit) {
  std::atomic<std::uint64_t> next = 0;
  std::atomic<bool> has_failed = false;
  const stopwatch::time_point start = stopwatch::now();
  {
    std::vector<std::jthread> writers(threads);
    for (std::jthread& each : writers) {
      each = std::jthread([&] {
        for (std::size_t done = 0; done < commits / threads; ++done) {
          if (!commit(record.size() * next++)) has_failed = true;
        }
      });
    }
  }
  if (has_failed) throw std::runtime_error("a commit to the scratch file failed");
  return commits / std::chrono::duration<double>(stopwatch::now() - start).count();
}

figures by_system_calls(std::size_t threads) {
  const scratch_file log(0);
  const auto file = disk_file::open(log.path(), open_mode::read_write);
  std::atomic<int> syncs = 0;
  const double rate = commits_per_second(threads, [&](std::uint64_t offset) {
    ++syncs;
    return pwrite(file->descriptor(), record.data(), record.size(), static_cast<off_t>(offset)) ==
               std::ssize(record) &&
           fdatasync(file->descriptor()) == 0;
  });
  return {{"commits/s", rate}, {"syncs", syncs}};
}

figures by_the_queue(std::size_t threads) {
  const scratch_file log(0);
  file_device disk(log.path(), open_mode::read_write);
  vdev_queue queue(disk);
  const double rate = commits_per_second(threads, [&](std::uint64_t offset) {
    return !queue.write(offset, record).error && !queue.sync();
  });
  return {{"commits/s", rate}, {"syncs", static_cast<double>(queue.stats().syncs)}};
}

}  // namespace

void add_vdev_commits_suite() {
  for (const std::size_t threads : {1U, 16U}) {
    const std::string name = "threads:" + std::to_string(threads);
    add_experiment(name + "/system_calls", [=] { return by_system_calls(threads); });
    add_experiment(name + "/vdev_queue", [=] { return by_the_queue(threads); });
  }
}

}  // namespace arcline::bench
