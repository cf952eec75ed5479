#pragma once

#include <atomic>
#include <string_view>

#include <arcline/platform/backoff.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/policy/complaints.hpp>
#include <arcline/policy/concepts.hpp>

namespace arcline {

/// A one-byte lock for short holds. A waiter reads before it writes, backs off, and then gives up
/// the CPU, so that a preempted holder gets to finish. It is not fair.
class spinlock {
 public:
  static constexpr std::string_view name = "spinlock";

  [[ARCLINE_ALWAYS_INLINE]] void lock() noexcept {
    // The exchange acquires what the last unlock released.
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait_and_lock();
    }
  }

  bool try_lock() noexcept {
    // The relaxed read only saves taking the line from the holder; the exchange decides, and
    // acquires what the last unlock released.
    return !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }

  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  [[ARCLINE_NOINLINE]] void wait_and_lock() noexcept {
    for (detail::backoff waiting; !try_lock();) waiting.pause();
  }

  std::atomic<bool> held_{false};
};

/// `Lock` on a cache line of its own. Whatever contains it is aligned too, so sublists under it
/// share no line.
template <class Lock>
  requires(detail::lock_complaints<Lock>::value) && lock_policy<Lock>
class alignas(cache_line_size) cache_aligned {
 public:
  void lock() { inner_.lock(); }
  bool try_lock() { return inner_.try_lock(); }
  void unlock() { inner_.unlock(); }

  void lock(const lock_site& site)
    requires site_aware_lock<Lock>
  {
    inner_.lock(site);
  }
  bool try_lock(const lock_site& site)
    requires site_aware_lock<Lock>
  {
    return inner_.try_lock(site);
  }

 private:
  Lock inner_;
};

}  // namespace arcline
