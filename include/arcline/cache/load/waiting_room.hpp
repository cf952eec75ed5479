#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <stdexcept>
#include <thread>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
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

/// The part of a load that waiting needs.
struct load_progress {
  /// Acquire: the result and the error are written before the load is finished.
  [[nodiscard]] bool is_finished() const noexcept {
    return finished.load(std::memory_order_acquire);
  }

  std::atomic<bool> finished{false};
  /// The ticket and the waiters. A waiter is added under the lock of the load's index chain.
  std::atomic<std::size_t> owners{1};
  /// The thread that runs the loader; none for a ticket, which any thread may complete.
  std::thread::id runner;
};

/// Where threads sleep until a load finishes. It knows who waits for whom, so it can refuse a wait
/// that would never end. A load with no waiter never touches it.
///
/// Locking: one mutex, taken with no other lock held.
class waiting_room {
 public:
  /// False if the deadline came first.
  bool wait(const load_progress& load, deadline until) {
    const auto finished = [&] { return load.is_finished(); };
    if (finished()) return true;
    waiter self;
    self.load = &load;
    const guard lock(mutex_, lock_name);
    if (depends_on(load, self.thread)) raise(load_cycle());
    waiters_.push_back(self);
    const on_exit leave([&] { waiters_.erase(self); });
    return self.wake.wait(mutex_, finished, until);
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
      return;
    }
    const guard lock(mutex_, lock_name);
    load.finished.store(true, std::memory_order_release);
    for (waiter* each = waiters_.front(); each != nullptr; each = waiters_.next(*each)) {
      if (each->load == &load) each->wake.notify_one();
    }
  }

 private:
  static constexpr const char* lock_name = "cache.loads";

  struct waiter : multilist_hook<tailq> {
    std::thread::id thread = std::this_thread::get_id();
    const load_progress* load = nullptr;
    condition wake;
  };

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
  typed_list<waiter, tailq> waiters_;
};

}  // namespace detail
}  // namespace arcline
