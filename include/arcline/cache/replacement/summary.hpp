// The figures by which a thread chooses a list and a sublist without locking any.
//
// Every atomic here is relaxed. Each is written under its sublist's lock, or is a plain sum, or
// only steers a heuristic. A stale reading only makes a slightly worse choice.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/multilist/sublist.hpp>

namespace arcline::detail {

/// For a figure that one thread writes at a time, or that may lose a step. Returns the new value.
template <std::unsigned_integral Number>
inline Number add_unshared(std::atomic<Number>& figure,
                           std::type_identity_t<Number> amount) noexcept {
  const auto sum = static_cast<Number>(figure.load(std::memory_order_relaxed) + amount);
  figure.store(sum, std::memory_order_relaxed);
  return sum;
}

/// A logical clock that many sublists advance. Each hands its ticks over in batches, so a reading
/// lags by up to a batch for each other sublist.
class batched_clock {
 public:
  using pending_ticks = std::atomic<std::uint32_t>;

  [[nodiscard]] std::uint32_t now(const pending_ticks& own) const noexcept {
    return shared_.load(std::memory_order_relaxed) + own.load(std::memory_order_relaxed);
  }

  /// Returns the new reading.
  std::uint32_t tick(pending_ticks& own, std::uint32_t batch) noexcept {
    const std::uint32_t ticks = add_unshared(own, 1);
    if (ticks < batch) return ticks + shared_.load(std::memory_order_relaxed);
    own.store(0, std::memory_order_relaxed);
    return ticks + shared_.fetch_add(ticks, std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint32_t> shared_{0};
};

/// What the sublists of one list have reported.
struct list_total {
  std::atomic<std::size_t> weight{0};
  std::atomic<std::size_t> entries{0};
};

template <cache_node Node>
struct sublist_summary<Node> {
  std::atomic<std::size_t> entries{0};  ///< With those that pins keep unlinked.
  std::atomic<std::size_t> weight{0};
  std::atomic<std::size_t> reported_weight{0};
  std::uint32_t reported_entries = 0;         ///< Modulo 2^32.
  std::atomic<std::uint32_t> first_rival{0};  ///< Of the next sublists to compare this one with.
  std::atomic<std::uint64_t> evictions{0};
  /// New keys here that this list's ghosts remembered. Not under the lock.
  std::atomic<std::uint64_t> ghost_hits{0};
  std::atomic<std::uint64_t> dropped_ghosts{0};
  Node* prefetch_cursor = nullptr;
  std::atomic<std::uint16_t> prefetch_lag{0};  ///< How far it is short of its full lead.
  /// How many more victims may go before the next comparison.
  std::atomic<std::uint16_t> uncompared{0};
  batched_clock::pending_ticks pending_evictions{0};
  batched_clock::pending_ticks pending_arrivals{0};  ///< These two serve both lists, from recent.
  std::atomic<float> pending_votes{0};
};

}  // namespace arcline::detail
