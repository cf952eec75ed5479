#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/cpu.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Enough stripes for every running thread to find one of its own. A power of two.
inline std::size_t stripe_count() noexcept {
  return std::bit_ceil(std::max<std::size_t>(8, 2 * cpu_count()));
}

/// Makes a `striped` take no memory until its `build`.
inline constexpr struct built_later_t {
} built_later;

/// One `T` for each stripe, on lines of its own. Threads may share a stripe, so `T` must be safe
/// for concurrent use; no thread registers, so nothing depends on thread exit.
template <std::destructible T>
class striped : immovable {
 public:
  striped() { build(); }
  explicit striped(built_later_t /*tag*/) noexcept {}
  ~striped() { delete[] all(); }

  /// Any number of threads may call it, any number of times. Until then, there are no stripes for
  /// `for_each` to visit, and `local` must not be called.
  [[ARCLINE_ALWAYS_INLINE]] void build() {
    if (!is_built()) [[unlikely]] {
      allocate();
    }
  }
  [[nodiscard]] bool is_built() const noexcept { return all() != nullptr; }

  [[ARCLINE_ALWAYS_INLINE]] T& of(const thread_hints& thread) noexcept {
    const std::size_t offset = (thread.stripe & mask_) * (sizeof(padded<T>) / cache_line_size);
    return not_null(reinterpret_cast<padded<T>*>(reinterpret_cast<std::byte*>(all()) + offset))
        ->value;
  }
  [[ARCLINE_ALWAYS_INLINE]] T& local() noexcept { return of(this_thread_hints()); }
  [[nodiscard]] std::size_t size() const noexcept { return (mask_ / cache_line_size) + 1; }

  void for_each(std::invocable<T&> auto visit) {
    for (padded<T>& each : built()) visit(each.value);
  }
  void for_each(std::invocable<const T&> auto visit) const {
    for (const padded<T>& each : built()) visit(each.value);
  }

 private:
  /// Acquire, of the release in `allocate`: the stripes are built.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] padded<T>* all() const noexcept {
    return stripes_.load(std::memory_order_acquire);
  }

  [[nodiscard]] std::span<padded<T>> built() const noexcept {
    padded<T>* const first = all();
    return {first, first == nullptr ? 0 : size()};
  }

  [[ARCLINE_NOINLINE]] void allocate() {
    auto* const made = new padded<T>[size()];
    padded<T>* none = nullptr;
    if (!stripes_.compare_exchange_strong(none, made, std::memory_order_acq_rel)) delete[] made;
  }

  std::atomic<padded<T>*> stripes_{nullptr};
  std::uint32_t mask_ = static_cast<std::uint32_t>((stripe_count() - 1) * cache_line_size);
};

/// An enumeration whose last member, `count`, is the number of the others.
template <class Event>
concept counted_enum = std::is_enum_v<Event> && requires { Event::count; };

/// Exact counters that write no shared line. All relaxed: a count orders nothing.
template <counted_enum Event>
class striped_counters {
 public:
  striped_counters() = default;
  explicit striped_counters(built_later_t tag) noexcept : rows_(tag) {}

  void build() { rows_.build(); }

  [[ARCLINE_ALWAYS_INLINE]] void add(Event event, std::uint64_t amount = 1) noexcept {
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

/// The ticks between two readings of a clock that wraps, whichever came first.
template <std::unsigned_integral Ticks>
constexpr Ticks ticks_between(Ticks one, Ticks other) noexcept {
  return std::min(static_cast<Ticks>(one - other), static_cast<Ticks>(other - one));
}

}  // namespace arcline::detail
