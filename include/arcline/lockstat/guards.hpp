#pragma once

// Under a standard guard, a lock's caller is the guard itself. These tell a profiled lock which
// function made them. They take any other lock too, so they can stay when the profiling goes.

#include <chrono>
#include <concepts>
#include <mutex>
#include <shared_mutex>
#include <source_location>

#include <arcline/lockstat/acquisition.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/concepts.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline {
namespace detail {

/// `std::unique_lock` or `std::shared_lock`, with each acquisition counted where it was made. That
/// includes those of a `std::condition_variable_any` that waits on it.
template <template <class> class Standard, lock_policy Lock>
class located_guard : public Standard<Lock> {
  using standard = Standard<Lock>;
  using where = std::source_location;

 public:
  located_guard() = default;

  explicit located_guard(Lock& target, where caller = where::current())
      : located_guard(target, std::defer_lock, caller) {
    lock();
  }
  located_guard(Lock& target, std::defer_lock_t tag, where caller = where::current()) noexcept
      : standard(target, tag), caller_(caller) {}
  located_guard(Lock& target, std::adopt_lock_t tag, where caller = where::current())
      : standard(target, tag), caller_(caller) {}
  located_guard(Lock& target, std::try_to_lock_t /*tag*/, where caller = where::current())
      : located_guard(target, std::defer_lock, caller) {
    try_lock();
  }
  template <class Rep, class Period>
  located_guard(Lock& target, std::chrono::duration<Rep, Period> limit,
                where caller = where::current())
      : located_guard(target, std::defer_lock, caller) {
    try_lock_for(limit);
  }
  template <class Clock, class Duration>
  located_guard(Lock& target, std::chrono::time_point<Clock, Duration> end,
                where caller = where::current())
      : located_guard(target, std::defer_lock, caller) {
    try_lock_until(end);
  }

  // NOLINTBEGIN(*-shadowing-base-method): these stand in for the standard's, which are not virtual
  void lock() {
    as_caller([&] { standard::lock(); });
  }
  bool try_lock() {
    return as_caller([&] { return standard::try_lock(); });
  }
  template <class Rep, class Period>
  bool try_lock_for(std::chrono::duration<Rep, Period> limit) {
    return as_caller([&] { return standard::try_lock_for(limit); });
  }
  template <class Clock, class Duration>
  bool try_lock_until(std::chrono::time_point<Clock, Duration> end) {
    return as_caller([&] { return standard::try_lock_until(end); });
  }
  // NOLINTEND(*-shadowing-base-method)

 private:
  auto as_caller(std::invocable auto take) {
    if constexpr (site_aware_lock<Lock>) {
      this_thread_profile().guard_site = &caller_;
      const on_exit clear([] { this_thread_profile().guard_site = nullptr; });
      return take();
    } else {
      return take();
    }
  }

  where caller_;
};

}  // namespace detail

namespace lockstat {

/// Like `std::lock_guard`.
template <lock_policy Lock>
class [[nodiscard]] guard : detail::immovable {
 public:
  explicit guard(Lock& lock, std::source_location caller = std::source_location::current())
      : held_(lock, {}, 0, caller) {}

 private:
  detail::guard<Lock> held_;
};

/// A `std::unique_lock`, with all its constructors and members.
template <lock_policy Lock>
class [[nodiscard]] unique_lock : public detail::located_guard<std::unique_lock, Lock> {
 public:
  using detail::located_guard<std::unique_lock, Lock>::located_guard;
};

/// Likewise a `std::shared_lock`.
template <lock_policy Lock>
class [[nodiscard]] shared_lock : public detail::located_guard<std::shared_lock, Lock> {
 public:
  using detail::located_guard<std::shared_lock, Lock>::located_guard;
};

template <lock_policy Lock, class... Manner>
unique_lock(Lock&, Manner...) -> unique_lock<Lock>;
template <lock_policy Lock, class... Manner>
shared_lock(Lock&, Manner...) -> shared_lock<Lock>;

}  // namespace lockstat
}  // namespace arcline
