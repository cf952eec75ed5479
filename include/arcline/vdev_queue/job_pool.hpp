#pragma once

#include <atomic>
#include <deque>
#include <utility>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>
#include <arcline/vdev_queue/job.hpp>

namespace arcline::detail {

/// A job, with the links that depend on the policy.
template <list_policy List>
struct alignas(fetch_size) listed_job : io_job, multilist_hook<List> {
  std::atomic<listed_job*>* home = nullptr;  ///< Where it goes back to; null if it is a caller's.
  listed_job* next_free = nullptr;
};

/// Jobs for the callers that bring none. Each goes back to the stripe that it came from, and none
/// is freed before the pool is, so a stale ticket can always be checked.
template <list_policy List>
class job_pool {
 public:
  using job = listed_job<List>;

  job& take() {
    stripe& local = stripes_.local();
    const guard lock(local.lock, "vdev.requests");
    // Acquire: the other half of `give_back`.
    if (local.free == nullptr)
      local.free = local.returned.exchange(nullptr, std::memory_order_acquire);
    if (local.free != nullptr) return *std::exchange(local.free, local.free->next_free);
    job& added = local.all.emplace_back();
    added.home = &local.returned;
    return added;
  }

  /// Release: the last use of the job comes before the next. The old top is only linked to, so it
  /// is read relaxed.
  static void give_back(job& done) noexcept {
    done.next_free = done.home->load(std::memory_order_relaxed);
    while (!done.home->compare_exchange_weak(done.next_free, &done, std::memory_order_release,
                                             std::memory_order_relaxed)) {
    }
  }

 private:
  struct stripe {
    spinlock lock;
    job* free = nullptr;
    std::deque<job> all;
    alignas(cache_line_size) std::atomic<job*> returned{nullptr};
  };

  striped<stripe> stripes_;
};

}  // namespace arcline::detail
