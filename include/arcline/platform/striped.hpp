#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/cpu.hpp>

namespace arcline::detail {

/// Enough stripes for every running thread to find one of its own. A power of two.
inline std::size_t stripe_count() noexcept {
  return std::bit_ceil(std::max<std::size_t>(8, 2 * cpu_count()));
}

/// One `T` for each stripe, on lines of its own. Threads may share a stripe, so `T` must be safe
/// for concurrent use; no thread registers, so nothing depends on thread exit.
template <std::destructible T>
class striped {
 public:
  striped() : stripes_(stripe_count()), mask_(stripes_.size() - 1) {}

  T& of(const thread_hints& thread) noexcept { return stripes_[thread.stripe & mask_].value; }
  T& local() noexcept { return of(this_thread_hints()); }
  [[nodiscard]] const T& local() const noexcept {
    return stripes_[this_thread_hints().stripe & mask_].value;
  }

  [[nodiscard]] std::size_t size() const noexcept { return mask_ + 1; }

  void for_each(std::invocable<T&> auto visit) {
    for (padded<T>& each : stripes_) visit(each.value);
  }
  void for_each(std::invocable<const T&> auto visit) const {
    for (const padded<T>& each : stripes_) visit(each.value);
  }

 private:
  std::vector<padded<T>> stripes_;
  std::size_t mask_;
};

/// An enumeration whose last member, `count`, is the number of the others.
template <class Event>
concept counted_enum = std::is_enum_v<Event> && requires { Event::count; };

/// Exact counters that write no shared line. All relaxed: a count orders nothing.
template <counted_enum Event>
class striped_counters {
 public:
  [[gnu::always_inline]] void add(Event event, std::uint64_t amount = 1) noexcept {
    rows_.local()[static_cast<std::size_t>(event)].fetch_add(amount, std::memory_order_relaxed);
  }

  [[nodiscard]] std::uint64_t total(Event event) const noexcept {
    std::uint64_t sum = 0;
    rows_.for_each([&](const row& counts) {
      sum += counts[static_cast<std::size_t>(event)].load(std::memory_order_relaxed);
    });
    return sum;
  }

 private:
  using row = std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Event::count)>;
  striped<row> rows_;
};

/// A logical clock that many threads advance. Each stripe hands its ticks over in batches, so a
/// reading lags by up to a batch for each other stripe; with one thread it is exact. All relaxed,
/// and threads that share a stripe may lose a tick: it only steers heuristics.
class batched_clock {
 public:
  [[nodiscard]] std::uint32_t now() const noexcept {
    return shared_.value.load(std::memory_order_relaxed) +
           pending_.local().load(std::memory_order_relaxed);
  }

  /// Returns the new reading.
  std::uint32_t tick(std::uint32_t batch) noexcept {
    std::atomic<std::uint32_t>& pending = pending_.local();
    const std::uint32_t ticks = pending.load(std::memory_order_relaxed) + 1;
    const bool hand_over = ticks >= batch;
    pending.store(hand_over ? 0 : ticks, std::memory_order_relaxed);
    return ticks + (hand_over ? shared_.value.fetch_add(ticks, std::memory_order_relaxed)
                              : shared_.value.load(std::memory_order_relaxed));
  }

 private:
  striped<std::atomic<std::uint32_t>> pending_;
  padded<std::atomic<std::uint32_t>> shared_;
};

/// The ticks between two readings of a clock that wraps, whichever came first.
template <std::unsigned_integral Ticks>
constexpr Ticks ticks_between(Ticks one, Ticks other) noexcept {
  return std::min(static_cast<Ticks>(one - other), static_cast<Ticks>(other - one));
}

}  // namespace arcline::detail
