// Many threads submit to devices that take no time, so that only the queue is measured.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <arcline/vdev_queue.hpp>

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"
#include "support/measure.hpp"

namespace arcline::bench {
namespace {

class null_device {
 public:
  using file = device_file;

  [[nodiscard]] const std::shared_ptr<file>& default_file() const { return file_; }
  static std::error_code sync(file& /*written*/) noexcept { return {}; }
  static void start(device_request& request) noexcept {
    if (request.advance(static_cast<std::ptrdiff_t>(request.bytes_left()))) request.finish();
  }

 private:
  std::shared_ptr<file> file_ = std::make_shared<file>();
};

/// A device's lock as illumos had it. Inside, a request was counted off one of the pool's lists and
/// onto another, each time under the one lock of the pool's statistics.
class with_pool_statistics {
 public:
  void lock() {
    own_.lock();
    count();
  }
  bool try_lock() {
    if (!own_.try_lock()) return false;
    count();
    return true;
  }
  void unlock() { own_.unlock(); }

 private:
  static void count() {
    for (std::uint64_t& each : totals) {
      const std::lock_guard lock(pool_lock);
      ++each;
    }
  }

  static inline std::mutex pool_lock;
  static inline std::array<std::uint64_t, 2> totals{};
  std::mutex own_;
};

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

/// Requests of 4 KiB go to random places on random devices, too far apart to merge. Each is
/// completed by some submitter, so none is left over when the submitters have returned.
template <complete_policy Policy>
class pool_of_devices {
 public:
  explicit pool_of_devices(std::size_t count) : devices_(count) {
    for (null_device& each : devices_) queues_.push_back(std::make_unique<queue>(each));
  }

  tally submit_some(io_class kind) {
    constexpr std::uint64_t count = 128;
    for (std::uint64_t done = 0; done < count; ++done) {
      const std::uint64_t random = detail::thread_random();
      queue& target = *queues_[detail::scale_to(static_cast<std::uint32_t>(random),
                                                static_cast<std::uint32_t>(queues_.size()))];
      const std::uint64_t offset = (random >> 32U) << 16U;
      if (kind == io_class::async_write) {
        target.submit_write(offset, bytes_, kind, [](io_result /*result*/) {});
      } else {
        target.submit_read(offset, bytes_, kind, [](io_result /*result*/) {});
      }
    }
    return {count, 0};
  }

 private:
  using queue = vdev_queue<null_device, Policy>;

  std::array<std::byte, 4096> bytes_{};
  std::deque<null_device> devices_;
  std::vector<std::unique_ptr<queue>> queues_;
};

struct column {
  std::string name;
  std::size_t devices;
  io_class kind;
  std::size_t threads;
};

template <complete_policy Policy>
void add_row(const column& work, const std::string& name) {
  add({work.name, work.threads, name, [work]() -> step {
         return [kind = work.kind, pool = std::make_shared<pool_of_devices<Policy>>(work.devices)](
                    std::size_t /*thread*/) { return pool->submit_some(kind); };
       }});
}

void add_column(const column& work) {
  add_row<single_lock_policy>(work, "single_lock");
  if (work.devices > 1)
    add_row<policy<tailq, with_pool_statistics, single>>(work, "single_lock_pool_stats");
  add_row<policy<tailq, spinlock, single>>(work, "single_spinlock");
  add_row<default_policy>(work, "multilist");
}

template <lock_policy Lock, selector_policy Selector>
figures measure_waits(std::size_t threads) {
  using lock = timed<Lock>;
  pool_of_devices<policy<tailq, cache_aligned<lock>, Selector>> pool(1);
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
          mine += pool.submit_some(io_class::async_write).operations;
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
    if (threads <= 32) add_column({"writes", 1, io_class::async_write, threads});
  }
  add_column({"reads", 1, io_class::sync_read, detail::cpu_count()});
  for (const std::size_t threads : {detail::cpu_count(), std::size_t{32}}) {
    add_column({"15_devices", 15, io_class::async_write, threads});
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
