#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/cpu.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Bounds the requests of one class that are outstanding: from submission until their callbacks
/// have returned. Below the bounds a request of any size is let in, so that a large one cannot
/// starve.
///
/// A request is counted in its submitter's stripe if it can be, and otherwise in a shared count.
/// The stripes together hold at most half of each bound, so they need be added up only when the
/// shared count is past the other half.
///
/// Locking: one mutex, used only while somebody waits. Each count of requests shares its word with
/// a flag that says so, and is then lowered under the mutex: so no wake-up is lost, and whoever
/// finds them all at 0 under the mutex may destroy the queue. The words are seq_cst, to pass on
/// what the callbacks did. The bytes are relaxed: they fall just before their word does, so a
/// waiter who sees a request gone sees its bytes gone too.
class alignas(cache_line_size) admission {
 public:
  /// Where requests were counted, and so where they must leave.
  class count {
    friend admission;

    [[nodiscard]] std::size_t requests() const noexcept { return word_.load() / one_request; }
    [[nodiscard]] std::size_t bytes() const noexcept {
      return bytes_.load(std::memory_order_relaxed);
    }

    std::atomic<std::size_t> word_{0};
    std::atomic<std::size_t> bytes_{0};
  };

  void set_bounds(std::size_t requests, std::size_t bytes) noexcept {
    max_requests_ = requests;
    max_bytes_ = bytes;
    stripe_requests_ = requests / 2 / stripes_.size();
    stripe_bytes_ = bytes / 2 / stripes_.size();
  }

  [[nodiscard]] std::size_t requests() const noexcept {
    return shared_.requests() + in_stripes(&count::requests);
  }

  [[nodiscard]] bool is_idle() const noexcept { return shared_.requests() == 0 && requests() == 0; }

  /// Null at a bound, and while others wait for room, so that they cannot be overtaken for ever.
  [[nodiscard]] count* try_enter(std::size_t size) noexcept {
    if (count* const local = try_enter_stripe(size)) return local;
    return try_enter_unless(in_demand, size) ? &shared_ : nullptr;
  }

  [[nodiscard]] count& enter_regardless(std::size_t size) noexcept {
    if (count* const local = try_enter_stripe(size)) return *local;
    shared_.word_.fetch_add(one_request);
    shared_.bytes_.fetch_add(size, std::memory_order_relaxed);
    return shared_;
  }

  /// Where room is short, it goes to those who were waiting when it was announced.
  [[nodiscard]] count& wait_and_enter(std::size_t size) noexcept {
    const guard lock(mutex_, lock_name);
    if (wanting_room_++ == 0) shared_.word_.fetch_or(in_demand);
    std::uint64_t heard = calls_;
    watch(room_, [&] {
      const bool may_try =
          std::exchange(heard, calls_) != calls_ || wanting_room_ == 1 || has_ample_room();
      return may_try && try_enter_unless(0, size);
    });
    if (--wanting_room_ == 0) shared_.word_.fetch_and(~in_demand);
    return shared_;
  }

  void leave(count& entered, std::size_t requests, std::size_t size) noexcept {
    entered.bytes_.fetch_sub(size, std::memory_order_relaxed);
    for (std::size_t word = entered.word_.load(); (word & watched) == 0;) {
      if (entered.word_.compare_exchange_weak(word, word - (requests * one_request))) return;
    }
    leave_watched(entered, requests);
  }

  void wait_until_idle() noexcept {
    const guard lock(mutex_, lock_name);
    if (!is_idle()) watch(idle_, [&] { return is_idle(); });
  }

 private:
  static constexpr const char* lock_name = "vdev.admission";
  static constexpr std::size_t watched = 1;
  static constexpr std::size_t in_demand = 2;
  static constexpr std::size_t one_request = 4;

  [[nodiscard]] std::size_t in_stripes(std::size_t (count::*figure)() const) const noexcept {
    std::size_t sum = 0;
    stripes_.for_each([&](const count& each) { sum += (each.*figure)(); });
    return sum;
  }

  [[nodiscard]] bool is_under_half(std::size_t word) const noexcept {
    return word / one_request < max_requests_ / 2 && shared_.bytes() < max_bytes_ / 2;
  }

  /// Whether the whole is under these levels, given the shared word. They are past half the bounds.
  [[nodiscard]] bool is_under(std::size_t requests, std::size_t bytes,
                              std::size_t word) const noexcept {
    return is_under_half(word) || ((word / one_request) + in_stripes(&count::requests) < requests &&
                                   shared_.bytes() + in_stripes(&count::bytes) < bytes);
  }

  [[nodiscard]] bool may_use_stripes() const noexcept {
    const std::size_t word = shared_.word_.load();
    return (word & in_demand) == 0 && is_under_half(word);
  }

  /// It looks at the shared count again once it is in, since whoever is near the bound may have
  /// added up the stripes just before.
  count* try_enter_stripe(std::size_t size) noexcept {
    if (!may_use_stripes()) return nullptr;
    count& local = stripes_.local();
    std::size_t word = local.word_.load();
    if (word / one_request >= stripe_requests_ || local.bytes() + size > stripe_bytes_) {
      return nullptr;
    }
    if (!local.word_.compare_exchange_strong(word, word + one_request)) {
      note_stripe_collision();
      return nullptr;
    }
    local.bytes_.fetch_add(size, std::memory_order_relaxed);
    if (may_use_stripes()) return &local;
    leave(local, 1, size);
    return nullptr;
  }

  bool try_enter_unless(std::size_t flag, std::size_t size) noexcept {
    for (std::size_t word = shared_.word_.load();
         (word & flag) == 0 && is_under(max_requests_, max_bytes_, word);) {
      if (!shared_.word_.compare_exchange_weak(word, word + one_request)) continue;
      shared_.bytes_.fetch_add(size, std::memory_order_relaxed);
      return true;
    }
    return false;
  }

  [[ARCLINE_NOINLINE]] void leave_watched(count& entered, std::size_t requests) noexcept {
    const guard lock(mutex_, lock_name);
    entered.word_.fetch_sub(requests * one_request);
    left_since_call_ += requests;
    // Waiters are not woken for each completion, but for an eighth of the bound.
    if (has_ample_room() || left_since_call_ > max_requests_ / 8) {
      left_since_call_ = 0;
      ++calls_;
      room_.notify_all();
    }
    if (is_idle()) idle_.notify_all();
  }

  [[nodiscard]] bool has_ample_room() const noexcept {
    const std::size_t word = shared_.word_.load();
    const std::size_t requests = max_requests_ - (max_requests_ / 8);
    return word / one_request < requests && is_under(requests, max_bytes_ - (max_bytes_ / 8), word);
  }

  void watch(condition& change, std::predicate auto reached) noexcept {
    const auto flip_flags = [&] {
      shared_.word_.fetch_xor(watched);
      stripes_.for_each([](count& each) { each.word_.fetch_xor(watched); });
    };
    if (watchers_++ == 0) flip_flags();
    change.wait(mutex_, reached);
    if (--watchers_ == 0) flip_flags();
  }

  count shared_;
  striped<count> stripes_;
  std::size_t max_requests_ = 0;
  std::size_t max_bytes_ = 0;
  std::size_t stripe_requests_ = 0;
  std::size_t stripe_bytes_ = 0;
  alignas(cache_line_size) std::mutex mutex_;
  condition room_;
  condition idle_;
  std::size_t watchers_ = 0;
  std::size_t wanting_room_ = 0;
  std::size_t left_since_call_ = 0;
  std::uint64_t calls_ = 0;
};

}  // namespace arcline::detail
