#pragma once

#include <chrono>
#include <concepts>
#include <condition_variable>
#include <mutex>
#include <optional>

#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Without a futex, libstdc++ 12 can lose the wake-up that ends `~stop_callback`, which then hangs.
#if defined(__GLIBCXX__) && !defined(__linux__)
inline constexpr bool must_poll_stop_tokens = true;
#else
inline constexpr bool must_poll_stop_tokens = false;
#endif

/// When to stop waiting; empty for never.
using deadline = std::optional<std::chrono::steady_clock::time_point>;

template <class Rep, class Period>
deadline deadline_after(std::chrono::duration<Rep, Period> limit) {
  using clock = std::chrono::steady_clock;
  // Compared as floating point, since converting duration::max() to the clock's unit overflows.
  const std::chrono::duration<double> seconds = limit;
  if (seconds >= std::chrono::years(100)) return std::nullopt;
  if (!(seconds > std::chrono::seconds(0))) return clock::now();
  return clock::now() + std::chrono::ceil<clock::duration>(seconds);
}

/// A condition variable for a mutex that any kind of guard holds. It allocates nothing.
class condition {
 public:
  /// False if the deadline came first.
  bool wait(std::mutex& held, std::predicate auto reached, deadline until = std::nullopt) {
    std::unique_lock lock(held, std::adopt_lock);
    const on_exit hand_back([&] { static_cast<void>(lock.release()); });
    if (until) return signal_.wait_until(lock, *until, reached);
    signal_.wait(lock, reached);
    return true;
  }

  void notify_one() noexcept { signal_.notify_one(); }
  void notify_all() noexcept { signal_.notify_all(); }

 private:
  std::condition_variable signal_;
};

}  // namespace arcline::detail
