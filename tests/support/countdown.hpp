#pragma once

#include <atomic>

namespace arcline::test {

/// Picks one of a run of steps to fail: of the thread that arms it, or of all the others.
/// Relaxed, or ThreadSanitizer would take every step for synchronisation.
class countdown {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  void fail_after(int skipped) noexcept { arm(skipped, true); }
  void fail_elsewhere_after(int skipped) noexcept { arm(skipped, false); }

  /// Call it at each step.
  bool strikes() noexcept {
    if (until_failure_.load(relaxed) < 0) return false;
    if ((armer_.load(relaxed) == this_thread()) != is_own_.load(relaxed)) return false;
    return until_failure_.fetch_sub(1, relaxed) == 0;
  }

  /// Says whether a step did fail.
  bool stop() noexcept { return until_failure_.exchange(-1, relaxed) < 0; }

 private:
  static const void* this_thread() noexcept {
    thread_local constinit char mark = 0;
    return &mark;
  }

  void arm(int skipped, bool is_own) noexcept {
    armer_.store(this_thread(), relaxed);
    is_own_.store(is_own, relaxed);
    until_failure_.store(skipped, relaxed);
  }

  std::atomic<int> until_failure_{-1};
  std::atomic<const void*> armer_{nullptr};
  std::atomic<bool> is_own_{true};
};

}  // namespace arcline::test
