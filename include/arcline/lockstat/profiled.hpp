#pragma once

#include <concepts>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <arcline/lockstat/acquisition.hpp>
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

 public:
  /// An engine names its locks as it takes them. Any other is then shown as "unnamed".
  constexpr profiled() = default;

  /// `label` is not copied, and must last as long as the lock. Its figures have their own copy.
  template <std::convertible_to<std::string_view> Text>
    requires(!std::same_as<Text, std::string>)  // A temporary would be gone.
  constexpr explicit profiled(Text&& label) : label_(std::forward<Text>(label)) {}

  void lock(where caller = where::current()) { lock(lock_site{{}, 0, caller}); }
  bool try_lock(where caller = where::current()) { return try_lock(lock_site{{}, 0, caller}); }
  void unlock() {
    release([&] { inner_.unlock(); });
  }

  void lock(const lock_site& site) {
    acquire(site, [&] { return inner_.try_lock(); }, [&] { inner_.lock(); });
  }
  bool try_lock(const lock_site& site) {
    return try_acquire(site, [&] { return inner_.try_lock(); });
  }

  void lock_shared(where caller = where::current())
    requires detail::shared_lockable<Lock>
  {
    acquire(
        {{}, 0, caller}, [&] { return inner_.try_lock_shared(); }, [&] { inner_.lock_shared(); });
  }
  bool try_lock_shared(where caller = where::current())
    requires detail::shared_lockable<Lock>
  {
    return try_acquire({{}, 0, caller}, [&] { return inner_.try_lock_shared(); });
  }
  void unlock_shared()
    requires detail::shared_lockable<Lock>
  {
    release([&] { inner_.unlock_shared(); });
  }

  /// For `policy::name`.
  static std::string name() { return "profiled_" + detail::name_of(std::type_identity<Lock>{}); }

 private:
  [[nodiscard]] detail::acquisition begin(lock_site site) const noexcept {
    if (site.name.empty()) site.name = label_;
    return detail::acquisition(site);
  }

  void acquire(const lock_site& site, std::predicate auto try_once, std::invocable auto wait) {
    detail::acquisition taken = begin(site);
    if (!try_once()) {
      taken.waiting();
      wait();
    }
    hold(taken);
  }

  bool try_acquire(const lock_site& site, std::predicate auto try_once) {
    detail::acquisition taken = begin(site);
    if (!try_once()) {
      taken.refused();
      return false;
    }
    hold(taken);
    return true;
  }

  void hold(detail::acquisition& taken) noexcept {
    taken.acquired();
    detail::this_thread_profile().push_hold(this, taken);
  }

  /// Once it is unlocked, another thread may destroy this lock.
  void release(std::invocable auto unlock_inner) {
    detail::acquisition taken = detail::this_thread_profile().pop_hold(this);
    unlock_inner();
    taken.released();
  }

  Lock inner_{};
  std::string_view label_;
};

template <lock_policy Lock>
struct detail::watch_for<profiled<Lock>> : std::type_identity<detail::acquisition> {};

}  // namespace arcline
