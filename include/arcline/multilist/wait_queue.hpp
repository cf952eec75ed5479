#pragma once

#include <concepts>
#include <cstddef>
#include <mutex>
#include <optional>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/waiting.hpp>

namespace arcline::detail {

/// Sleeping threads in their order of arrival. Each has a condition variable of its own, so a
/// wake-up disturbs nobody else, and a `Request` that says what it waits for. Nothing is allocated.
///
/// Locking: every call is made under one mutex, which the owner keeps.
template <std::destructible Request>
class wait_queue : immovable {
 public:
  /// Lives on the stack of the thread that waits.
  class waiter : public Request, public multilist_hook<tailq> {
    friend wait_queue;
    condition signal_;
    bool is_woken_ = false;
  };

  void push(waiter& self) noexcept {
    waiters_.push_back(self);
    ++size_;
  }

  /// Sleeps until `wake`, or until the deadline and then returns false. Either way the waiter has
  /// left the queue.
  bool wait(waiter& self, std::mutex& held, deadline until = std::nullopt) {
    const on_exit give_up([&] {
      if (!self.is_woken_) erase(self);
    });
    return self.signal_.wait(held, [&] { return self.is_woken_; }, until);
  }

  void wake(waiter& sleeper) noexcept {
    erase(sleeper);
    sleeper.is_woken_ = true;
    sleeper.signal_.notify_one();
  }

  /// These three give null where there is no such waiter.
  [[nodiscard]] waiter* front() noexcept { return waiters_.front(); }
  [[nodiscard]] waiter* back() noexcept { return waiters_.back(); }
  [[nodiscard]] waiter* next(waiter& member) noexcept { return waiters_.next(member); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  void erase(waiter& member) noexcept {
    waiters_.erase(member);
    --size_;
  }

  typed_list<waiter, tailq> waiters_;
  std::size_t size_ = 0;
};

}  // namespace arcline::detail
