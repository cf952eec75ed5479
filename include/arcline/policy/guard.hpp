#pragma once

#include <cstddef>
#include <mutex>
#include <source_location>
#include <string_view>
#include <utility>

#include <arcline/platform/compiler.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/concepts.hpp>

namespace arcline::detail {

/// Of every kind of lock, for one thread. The tests define ARCLINE_COUNT_LOCKS, to see that the
/// user's code runs under none; otherwise nothing is counted.
struct lock_count {
  [[ARCLINE_ALWAYS_INLINE]] static void acquired() noexcept {
#if defined(ARCLINE_COUNT_LOCKS)
    ++held;
    ++taken;
#endif
  }
  [[ARCLINE_ALWAYS_INLINE]] static void released() noexcept {
#if defined(ARCLINE_COUNT_LOCKS)
    --held;
#endif
  }

#if defined(ARCLINE_COUNT_LOCKS)
  static inline thread_local constinit int held = 0;
  static inline thread_local constinit std::size_t taken = 0;
#endif
};

/// Holds a lock for a scope, and tells its name and the caller to a lock that wants them. Every
/// lock of an engine is taken through this.
template <lock_policy Lock>
class guard {
 public:
  guard(Lock& lock, [[maybe_unused]] std::string_view name, [[maybe_unused]] std::size_t index = 0,
        [[maybe_unused]] std::source_location caller = std::source_location::current())
      : held_(not_null(&lock)) {
    if constexpr (site_aware_lock<Lock>) {
      lock.lock(lock_site{name, index, caller});
    } else {
      lock.lock();
    }
    lock_count::acquired();
  }

  /// Does not wait; the guard is false if the lock was busy.
  guard(std::try_to_lock_t /*tag*/, Lock& lock, [[maybe_unused]] std::string_view name,
        [[maybe_unused]] std::source_location caller = std::source_location::current()) {
    if constexpr (site_aware_lock<Lock>) {
      if (lock.try_lock(lock_site{name, 0, caller})) held_ = &lock;
    } else {
      if (lock.try_lock()) held_ = &lock;
    }
    if (held_ != nullptr) lock_count::acquired();
  }

  guard(guard&& other) noexcept : held_(std::exchange(other.held_, nullptr)) {}
  guard& operator=(guard&&) = delete;

  [[ARCLINE_ALWAYS_INLINE]] ~guard() {
    if (held_ == nullptr) return;
    held_->unlock();
    lock_count::released();
  }

  explicit operator bool() const noexcept { return held_ != nullptr; }

 private:
  Lock* held_ = nullptr;
};

}  // namespace arcline::detail
