#pragma once

#include <atomic>
#include <mutex>

#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// One event for one thread, which may destroy this as soon as `wait` has returned.
class completion {
 public:
  void signal() noexcept {
    const guard lock(mutex_, lock_name);
    signalled_.store(true, std::memory_order_relaxed);
    changed_.notify_one();
  }

  /// Relaxed: the mutex orders the flag, and without it this only hints that `wait` will not block.
  [[nodiscard]] bool is_signalled() const noexcept {
    return signalled_.load(std::memory_order_relaxed);
  }

  void wait() noexcept {
    const guard lock(mutex_, lock_name);
    changed_.wait(mutex_, [&] { return is_signalled(); });
  }

 private:
  static constexpr const char* lock_name = "vdev.completion";

  std::mutex mutex_;
  condition changed_;
  std::atomic<bool> signalled_{false};
};

}  // namespace arcline::detail
