#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include <arcline/cache/load/load.hpp>
#include <arcline/multilist/wait_queue.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline {

/// A loader asked for its own key, or for one whose loader is waiting for it.
class load_cycle : public std::logic_error {
 public:
  load_cycle() : std::logic_error("arcline: a loader would wait for its own load") {}
};

/// Another thread's load did not finish within the caller's time limit. It goes on.
class load_timeout : public std::runtime_error {
 public:
  load_timeout() : std::runtime_error("arcline: timed out waiting for another thread's load") {}
};

/// The load's ticket was destroyed without being completed.
class load_abandoned : public std::runtime_error {
 public:
  load_abandoned() : std::runtime_error("arcline: the load's ticket was dropped unfinished") {}
};

namespace detail {

/// Where threads sleep until a load finishes. It knows who waits for whom, so it can refuse a wait
/// that would never end. A load with no waiter never touches it.
///
/// Locking: one mutex, taken with no other lock held.
class waiting_room {
 public:
  /// False if the deadline came first.
  [[gnu::cold]] bool wait(const load_progress& load, deadline until) {
    if (load.is_finished()) return true;
    waiter self;
    self.thread = std::this_thread::get_id();
    self.load = &load;
    const guard lock(mutex_, lock_name);
    if (load.is_finished()) return true;
    if (depends_on(load, self.thread)) raise(load_cycle());
    waiters_.push(self);
    return waiters_.wait(self, mutex_, until);
  }

  /// Whether that thread waits, perhaps through others, for a loader that this one is running.
  [[nodiscard]] bool waits_for_this_thread(std::thread::id other) noexcept {
    const guard lock(mutex_, lock_name);
    const load_progress* const load = awaited_by(other);
    return load != nullptr && depends_on(*load, std::this_thread::get_id());
  }

  /// The load must be out of the index, so that nobody else can join it.
  void finish(load_progress& load) noexcept {
    // Relaxed: the chain's lock has ordered every joining before this.
    if (load.owners.load(std::memory_order_relaxed) == 1) {
      load.finished.store(true, std::memory_order_release);
    } else {
      finish_and_wake(load);
    }
  }

 private:
  [[gnu::noinline]] void finish_and_wake(load_progress& load) noexcept {
    const guard lock(mutex_, lock_name);
    load.finished.store(true, std::memory_order_release);
    for (waiter* next = waiters_.front(); next != nullptr;) {
      waiter& each = *std::exchange(next, waiters_.next(*next));
      if (each.load == &load) waiters_.wake(each);
    }
  }

  static constexpr const char* lock_name = "cache.loads";

  struct request {
    std::thread::id thread;
    const load_progress* load;
  };
  using waiter = wait_queue<request>::waiter;

  /// Follows each load to the load that its runner waits for. This ends, as no cycle is let in.
  bool depends_on(const load_progress& first, std::thread::id thread) noexcept {
    for (const load_progress* load = &first; load != nullptr && !load->is_finished();) {
      if (load->runner == thread) return true;
      load = awaited_by(load->runner);
    }
    return false;
  }

  const load_progress* awaited_by(std::thread::id thread) noexcept {
    for (waiter* each = waiters_.front(); each != nullptr; each = waiters_.next(*each)) {
      if (each->thread == thread) return each->load;
    }
    return nullptr;
  }

  std::mutex mutex_;
  wait_queue<request> waiters_;
};

}  // namespace detail
}  // namespace arcline
