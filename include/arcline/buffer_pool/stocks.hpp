#pragma once

// The two things that a taker of a buffer may wait for: a quota's permit, and the buffer.

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <arcline/block_arena/free_blocks.hpp>
#include <arcline/block_arena/slab.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

template <complete_policy Policy>
class buffer_stock {
  using free_list = free_blocks<Policy>;
  using stack = typename free_list::stack;

 public:
  using item = typename free_list::header*;

  /// Each sublist begins with an equal share, in one stretch of memory.
  buffer_stock(std::size_t buffers, std::size_t buffer_size, std::size_t sublists,
               inheritance inherit)
      : free_(sublists, "pool.free"), memory_(buffers, block_stride(buffer_size), inherit) {
    for (std::size_t number = 0; number < buffers; ++number) {
      const auto share = std::uint64_t{number} * free_.stack_count() / buffers;
      free_.lock(static_cast<std::size_t>(share)).push_newest(memory_.headers()[number]);
    }
  }

  /// Whoever put the last buffer back may not yet have let go of its sublist.
  ~buffer_stock() {
    for (std::size_t index = 0; index < free_.stack_count(); ++index)
      static_cast<void>(free_.lock(index));
  }

  [[ARCLINE_ALWAYS_INLINE]] item try_take() noexcept {
    return free_.take([](const stack& /*locked*/) {});
  }

  [[ARCLINE_ALWAYS_INLINE]] bool try_put(item buffer) noexcept {
    stack locked = free_.lock_home(*buffer);
    if (closed_.load(std::memory_order_relaxed)) return false;
    free_list::push(locked, *buffer);
    return true;
  }

  /// It locks every sublist, even one that looks empty. A put that held that lock earlier has left
  /// its buffer to be found, and one that holds it later sees the flag, which can thus be relaxed.
  item take_or_close() noexcept {
    closed_.store(true, std::memory_order_relaxed);
    for (std::size_t index = 0; index < free_.stack_count(); ++index) {
      stack locked = free_.lock(index);
      if (auto* const found = free_list::pop(locked)) {
        reopen();
        return found;
      }
    }
    return nullptr;
  }

  /// Relaxed: a put that still sees it closed asks again under the line's mutex.
  void reopen() noexcept { closed_.store(false, std::memory_order_relaxed); }

  [[nodiscard]] std::size_t size() const noexcept { return free_.size(); }

 private:
  free_list free_;
  std::atomic<bool> closed_{false};
  slab<typename Policy::list> memory_;
};

/// A count of permits, in one word with the closed state. Acquire and release, so that the holders
/// of a quota of one follow each other as under a lock.
class permit_stock {
 public:
  using item = bool;

  explicit permit_stock(std::size_t permits) noexcept
      : left_(static_cast<std::ptrdiff_t>(permits)) {}

  bool try_take() noexcept {
    return update([](std::ptrdiff_t left) { return left > 0 ? left - 1 : left; }) > 0;
  }
  bool take_or_close() noexcept {
    return update([](std::ptrdiff_t left) { return left > 0 ? left - 1 : closed; }) > 0;
  }
  bool try_put(bool /*permit*/) noexcept {
    return update([](std::ptrdiff_t left) { return left == closed ? left : left + 1; }) != closed;
  }
  void reopen() noexcept { left_.store(0, std::memory_order_release); }

  [[nodiscard]] std::size_t size() const noexcept {
    const std::ptrdiff_t left = left_.load(std::memory_order_acquire);
    return left == closed ? 0 : static_cast<std::size_t>(left);
  }

 private:
  static constexpr std::ptrdiff_t closed = -1;

  /// Returns the value before.
  std::ptrdiff_t update(std::invocable<std::ptrdiff_t> auto next) noexcept {
    std::ptrdiff_t left = left_.load(std::memory_order_acquire);
    while (next(left) != left) {
      if (left_.compare_exchange_weak(left, next(left), std::memory_order_acq_rel)) break;
    }
    return left;
  }

  std::atomic<std::ptrdiff_t> left_;
};

}  // namespace arcline::detail
