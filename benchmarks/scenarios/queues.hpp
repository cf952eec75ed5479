#pragma once

// Many threads submit to devices that take no time, so that only the queue is measured.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue.hpp>

#include "scenarios/scenario.hpp"

namespace arcline::bench {

/// A device's lock as illumos had it. Inside, a request was counted off one of the pool's lists and
/// onto another, each time under the one lock of the pool's statistics.
template <lock_policy Lock>
class with_pool_statistics {
 public:
  /// With a site, if `Lock` takes one.
  void lock(const std::same_as<lock_site> auto&... site)
    requires(sizeof...(site) == 0 || site_aware_lock<Lock>)
  {
    own_.lock(site...);
    count_request();
  }
  bool try_lock(const std::same_as<lock_site> auto&... site) {
    if (!own_.try_lock(site...)) return false;
    count_request();
    return true;
  }
  void unlock() { own_.unlock(); }

 private:
  static void count_request() {
    for (std::uint64_t& each : pool.totals) {
      const detail::guard lock(pool.lock, "pool.statistics");
      ++each;
    }
  }

  struct alignas(cache_line_size) statistics {
    Lock lock;
    std::array<std::uint64_t, 2> totals;
  };

  static inline statistics pool{};
  Lock own_;
};

/// Requests of 4 KiB go to random places on random devices, too far apart to merge. Each is
/// completed by some submitter, so none is left over when the submitters have returned. `Depth`
/// is how many the class may have in flight, or 0 for the queue's default.
template <complete_policy Policy, std::size_t Devices = 1, io_class Kind = io_class::async_write,
          std::size_t Depth = 0>
class submissions {
 public:
  /// Submitters that outrun the scheduler must first fill the queue.
  static constexpr std::uint64_t warm_up = 100'000;
  explicit submissions(std::size_t /*threads*/) : devices_(Devices) {
    vdev_options options;
    if (Depth != 0) options.sync_read = options.async_write = {Depth, Depth};
    for (null_device& each : devices_) queues_.push_back(std::make_unique<queue>(each, options));
  }

  void operate(std::size_t /*thread*/) {
    queue& target = *queues_[random_below(Devices)];
    const std::uint64_t offset = (detail::thread_random() >> 32U) << 16U;
    if constexpr (Kind == io_class::async_write) {
      target.submit_write(offset, bytes_, Kind, [](io_result /*result*/) {});
    } else {
      target.submit_read(offset, bytes_, Kind, [](io_result /*result*/) {});
    }
  }

 private:
  using queue = vdev_queue<null_device, Policy>;

  std::array<std::byte, 4096> bytes_{};
  std::deque<null_device> devices_;
  std::vector<std::unique_ptr<queue>> queues_;
};

}  // namespace arcline::bench
