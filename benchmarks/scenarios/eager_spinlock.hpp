#pragma once

#include <atomic>

#include <arcline/platform/backoff.hpp>

namespace arcline::bench {

/// Its waiters look again after every pause, as those of a FreeBSD mutex did while its holder ran.
/// The library's spinlock backs off, which hides what spinning does to a holder.
class eager_spinlock {
 public:
  void lock() noexcept {
    while (!try_lock()) detail::backoff().pause();
  }

  /// Acquires what the last unlock released. The relaxed read only spares the line.
  bool try_lock() noexcept {
    return !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }

  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace arcline::bench
