#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <utility>

#include <arcline/multilist/wait_queue.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// A supply of items that can be closed. A false item, as made by `item{}`, means none.
///   try_put(item)     refuses while it is closed
///   take_or_close()   gives an item, or leaves it closed and empty, with no put in between
template <class Stock>
concept closable_stock = requires(Stock stock, typename Stock::item item) {
  { stock.try_take() } noexcept -> std::same_as<typename Stock::item>;
  { stock.take_or_close() } noexcept -> std::same_as<typename Stock::item>;
  { stock.try_put(item) } noexcept -> std::same_as<bool>;
  { stock.reopen() } noexcept;
};

/// Makes a stock something to wait for. While anyone waits, the stock is closed and empty, and a
/// returned item goes straight to whoever has waited longest: so nobody starves, and no wake-up
/// is for nothing. With no waiter, only the stock is touched.
///
/// Locking: one mutex, under which the stock is closed and reopened; then the stock's own locks.
template <closable_stock Stock>
class waiting_line {
 public:
  using item = typename Stock::item;

  struct counts {
    std::uint64_t waits = 0;
    std::uint64_t timeouts = 0;
    std::size_t waiting = 0;
  };

  template <class... Arguments>
    requires std::constructible_from<Stock, Arguments...>
  explicit waiting_line(std::string_view name, Arguments&&... arguments)
      : stock(std::forward<Arguments>(arguments)...), name_(name) {}

  /// Whoever put the last item back may not yet have let go of the mutex.
  ~waiting_line() { const guard lock(mutex_, name_); }

  /// None if the deadline comes first.
  [[ARCLINE_ALWAYS_INLINE]] item take(deadline until) {
    const item ready = stock.try_take();
    return ready ? ready : wait(until);
  }

  [[ARCLINE_ALWAYS_INLINE]] void put(item returned) noexcept {
    if (!stock.try_put(returned)) hand_over(returned);
  }

  [[nodiscard]] counts totals() const noexcept {
    const guard lock(mutex_, name_);
    return {waits_, timeouts_, waiters_.size()};
  }

  Stock stock;

 private:
  struct request {
    item given{};
  };

  [[ARCLINE_NOINLINE]] item wait(deadline until) {
    const guard lock(mutex_, name_);
    if (waiters_.size() == 0) {
      if (const item ready = stock.take_or_close()) return ready;
    }
    typename wait_queue<request>::waiter self;
    waiters_.push(self);
    ++waits_;
    if (!waiters_.wait(self, mutex_, until)) {
      ++timeouts_;
      if (waiters_.size() == 0) stock.reopen();
    }
    return self.given;
  }

  [[ARCLINE_NOINLINE]] void hand_over(item returned) noexcept {
    const guard lock(mutex_, name_);
    // The stock is open if the last waiter has left meanwhile.
    if (stock.try_put(returned)) return;
    auto& first = *waiters_.front();
    first.given = returned;
    waiters_.wake(first);
    if (waiters_.size() == 0) stock.reopen();
  }

  alignas(cache_line_size) mutable std::mutex mutex_;
  wait_queue<request> waiters_;
  std::uint64_t waits_ = 0;
  std::uint64_t timeouts_ = 0;
  std::string_view name_;
};

}  // namespace arcline::detail
