#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Bounds the requests of one class that are outstanding: from submission until their callbacks
/// have returned. Below the bounds a request of any size is let in, so that a large one cannot
/// starve.
///
/// Locking: one mutex, used only while somebody waits. The count of requests shares its word with
/// a flag that says so, and is then lowered under the mutex: so no wake-up is lost, and whoever
/// finds it at 0 under the mutex may destroy the queue. The word is seq_cst, to pass on what the
/// callbacks did. The bytes are relaxed: they fall just before it does, so a waiter who sees a
/// request gone sees its bytes gone too.
class alignas(cache_line_size) admission {
 public:
  void set_bounds(std::size_t requests, std::size_t bytes) noexcept {
    max_requests_ = requests;
    max_bytes_ = bytes;
  }

  [[nodiscard]] std::size_t requests() const noexcept { return word_.load() / one_request; }
  [[nodiscard]] std::size_t bytes() const noexcept {
    return bytes_.load(std::memory_order_relaxed);
  }

  /// It fails while others wait for room, so that they cannot be overtaken for ever.
  [[nodiscard]] bool try_enter(std::size_t size) noexcept {
    return try_enter_unless(in_demand, size);
  }

  void enter_regardless(std::size_t size) noexcept {
    word_.fetch_add(one_request);
    bytes_.fetch_add(size, std::memory_order_relaxed);
  }

  void leave(std::size_t count, std::size_t size) noexcept {
    bytes_.fetch_sub(size, std::memory_order_relaxed);
    for (std::size_t word = word_.load(); (word & watched) == 0;) {
      if (word_.compare_exchange_weak(word, word - (count * one_request))) return;
    }
    const guard lock(mutex_, lock_name);
    word_.fetch_sub(count * one_request);
    left_since_call_ += count;
    // Waiters are not woken for each completion, but for an eighth of the bound.
    if (has_ample_room() || left_since_call_ > max_requests_ / 8) {
      left_since_call_ = 0;
      ++calls_;
      room_.notify_all();
    }
    if (is_idle()) idle_.notify_all();
  }

  [[nodiscard]] bool is_idle() const noexcept { return requests() == 0; }

  /// Where room is short, it goes to those who were waiting when it was announced.
  void wait_and_enter(std::size_t size) noexcept {
    const guard lock(mutex_, lock_name);
    if (wanting_room_++ == 0) word_.fetch_or(in_demand);
    std::uint64_t heard = calls_;
    watch(room_, [&] {
      const bool may_try =
          std::exchange(heard, calls_) != calls_ || wanting_room_ == 1 || has_ample_room();
      return may_try && try_enter_unless(0, size);
    });
    if (--wanting_room_ == 0) word_.fetch_and(~in_demand);
  }

  void wait_until_idle() noexcept {
    const guard lock(mutex_, lock_name);
    watch(idle_, [&] { return is_idle(); });
  }

 private:
  static constexpr const char* lock_name = "vdev.admission";
  static constexpr std::size_t watched = 1;
  static constexpr std::size_t in_demand = 2;
  static constexpr std::size_t one_request = 4;

  bool try_enter_unless(std::size_t flag, std::size_t size) noexcept {
    for (std::size_t word = word_.load();
         (word & flag) == 0 && word / one_request < max_requests_ && bytes() < max_bytes_;) {
      if (!word_.compare_exchange_weak(word, word + one_request)) continue;
      bytes_.fetch_add(size, std::memory_order_relaxed);
      return true;
    }
    return false;
  }

  [[nodiscard]] bool has_ample_room() const noexcept {
    return requests() < max_requests_ - (max_requests_ / 8) &&
           bytes() < max_bytes_ - (max_bytes_ / 8);
  }

  void watch(condition& change, std::predicate auto reached) noexcept {
    if (watchers_++ == 0) word_.fetch_or(watched);
    change.wait(mutex_, reached);
    if (--watchers_ == 0) word_.fetch_and(~watched);
  }

  std::atomic<std::size_t> word_{0};
  std::atomic<std::size_t> bytes_{0};
  std::size_t max_requests_ = 0;
  std::size_t max_bytes_ = 0;
  alignas(cache_line_size) std::mutex mutex_;
  condition room_;
  condition idle_;
  std::size_t watchers_ = 0;
  std::size_t wanting_room_ = 0;
  std::size_t left_since_call_ = 0;
  std::uint64_t calls_ = 0;
};

}  // namespace arcline::detail
