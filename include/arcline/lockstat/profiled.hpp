#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <arcline/lockstat/acquisition.hpp>
#include <arcline/lockstat/wait_meter.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/watch.hpp>

namespace arcline {
namespace detail {

template <class Lock>
concept shared_lockable = requires(Lock lock) {
  lock.lock_shared();
  lock.unlock_shared();
  { lock.try_lock_shared() } -> std::convertible_to<bool>;
};

}  // namespace detail

/// `Lock`, with each acquisition counted and timed for `lockstat`. An acquisition is contended if
/// a first `try_lock` fails. Locks of one name share their figures.
template <lock_policy Lock>
class profiled {
  using where = std::source_location;
  using mode = detail::lock_mode;

 public:
  static constexpr std::size_t max_label = 63;

  /// An engine names its locks as it takes them. Any other is then shown as "unnamed".
  constexpr profiled() = default;

  /// The label is copied. One of over `max_label` bytes throws `std::invalid_argument`.
  constexpr explicit profiled(std::string_view label)
      : label_size_(static_cast<std::uint8_t>(label.size())) {
    if (label.size() > max_label)
      detail::require_within("a label's length", label.size(), 0, max_label);
    std::ranges::copy(label, label_.begin());
  }

  void lock(where caller = where::current()) { lock(lock_site{{}, 0, caller}); }
  bool try_lock(where caller = where::current()) { return try_lock(lock_site{{}, 0, caller}); }
  void unlock() {
    release([&] { inner_.unlock(); });
  }

  /// For an engine. A site that has a name is counted under that, and not under the label.
  void lock(const lock_site& site) {
    acquire(
        begin(site), [&] { return inner_.try_lock(); },
        [&] {
          inner_.lock();
          return true;
        });
  }
  bool try_lock(const lock_site& site) {
    return settle(begin(site), [&] { return inner_.try_lock(); });
  }

  template <class Rep, class Period>
  bool try_lock_for(std::chrono::duration<Rep, Period> limit, where caller = where::current())
    requires requires(Lock inner) { inner.try_lock_for(limit); }
  {
    return acquire(
        begin({{}, 0, caller}), [&] { return inner_.try_lock(); },
        [&] { return inner_.try_lock_for(limit); });
  }
  template <class Clock, class Duration>
  bool try_lock_until(std::chrono::time_point<Clock, Duration> end, where caller = where::current())
    requires requires(Lock inner) { inner.try_lock_until(end); }
  {
    return acquire(
        begin({{}, 0, caller}), [&] { return inner_.try_lock(); },
        [&] { return inner_.try_lock_until(end); });
  }

  void lock_shared(where caller = where::current())
    requires detail::shared_lockable<Lock>
  {
    acquire(
        begin({{}, 0, caller}, mode::shared), [&] { return inner_.try_lock_shared(); },
        [&] {
          inner_.lock_shared();
          return true;
        });
  }
  bool try_lock_shared(where caller = where::current())
    requires detail::shared_lockable<Lock>
  {
    return settle(begin({{}, 0, caller}, mode::shared), [&] { return inner_.try_lock_shared(); });
  }
  template <class Rep, class Period>
  bool try_lock_shared_for(std::chrono::duration<Rep, Period> limit,
                           where caller = where::current())
    requires requires(Lock inner) { inner.try_lock_shared_for(limit); }
  {
    return acquire(
        begin({{}, 0, caller}, mode::shared), [&] { return inner_.try_lock_shared(); },
        [&] { return inner_.try_lock_shared_for(limit); });
  }
  template <class Clock, class Duration>
  bool try_lock_shared_until(std::chrono::time_point<Clock, Duration> end,
                             where caller = where::current())
    requires requires(Lock inner) { inner.try_lock_shared_until(end); }
  {
    return acquire(
        begin({{}, 0, caller}, mode::shared), [&] { return inner_.try_lock_shared(); },
        [&] { return inner_.try_lock_shared_until(end); });
  }
  void unlock_shared()
    requires detail::shared_lockable<Lock>
  {
    release([&] { inner_.unlock_shared(); });
  }

  /// For `policy::name`.
  static std::string name() { return "profiled_" + detail::name_of(std::type_identity<Lock>{}); }

 private:
  [[nodiscard]] detail::acquisition begin(lock_site site,
                                          mode how = mode::exclusive) const noexcept {
    if (site.name.empty()) site.name = {label_.data(), label_size_};
    if (const where* const guard = std::exchange(detail::this_thread_profile().guard_site, {})) {
      site.caller = *guard;
    }
    return detail::acquisition(site, how);
  }

  bool acquire(detail::acquisition attempt, std::predicate auto try_once,
               std::predicate auto wait) {
    if (try_once()) return settle(attempt, [] { return true; });
    attempt.waiting(&meter_);
    return settle(attempt, wait);
  }

  bool settle(detail::acquisition attempt, std::predicate auto take) {
    detail::rollback unless_taken([&] { attempt.refused(&meter_); });
    if (!take()) return false;
    unless_taken.keep();
    attempt.acquired(&meter_);
    detail::this_thread_profile().push_hold(this, attempt);
    return true;
  }

  /// Once it is unlocked, another thread may destroy this lock.
  void release(std::invocable auto unlock_inner) {
    detail::this_thread_profile().pop_hold(this).release(unlock_inner, &meter_);
  }

  Lock inner_{};
  detail::wait_meter meter_;
  std::uint8_t label_size_ = 0;
  std::array<char, max_label> label_{};
};

template <lock_policy Lock>
struct detail::watch_for<profiled<Lock>> : std::type_identity<detail::acquisition> {};

}  // namespace arcline
