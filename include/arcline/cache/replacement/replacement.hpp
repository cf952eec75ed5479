#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <type_traits>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/policy.hpp>

namespace arcline::detail {

/// What a replacement has learnt of a new key, kept while room is made for it.
struct arrival {
  std::size_t home = 0;             ///< Its sublist.
  arc_list ghost = arc_list::none;  ///< The list whose ghosts remember it, if that is known yet.
};

/// All that the engine knows of an algorithm. Every member is safe to call from any thread, and
/// none runs the user's code. There is also `evict(arrival, hold, judge)`; see `residents::evict`.
template <class Algorithm>
concept replacement_algorithm =
    cache_node<typename Algorithm::node> &&
    requires(Algorithm algorithm, typename Algorithm::node& node, const arrival& plan,
             const typename Algorithm::victim& gone, std::size_t amount, cache_stats& stats) {
      // A hint that the key is about to arrive or be evicted.
      { algorithm.anticipate(node.hash) } noexcept;
      // Before room is made for a new key.
      { algorithm.expect(node) } noexcept -> std::same_as<arrival>;
      // Under the lock of the key's index chain; the writer's handle counts as a use in progress.
      // `admit` returns the list whose ghosts remembered the key.
      { algorithm.admit(node, plan) } noexcept -> std::same_as<arc_list>;
      { algorithm.succeed(node, node) } noexcept;
      // After an eviction, perhaps with its sublist still held.
      { algorithm.remember(gone) } noexcept;
      // With the entry pinned, and no lock held.
      { algorithm.on_pin(node) } noexcept;
      { algorithm.on_release(node) } noexcept;
      { algorithm.unpark(node) } noexcept;
      // After each write, with the number of entries.
      { algorithm.settle(amount) } noexcept;
      { algorithm.set_capacity(amount) } noexcept;
      { algorithm.forget() } noexcept;
      // For walks and statistics.
      { algorithm.next_victim_list() } noexcept -> std::same_as<arc_list>;
      { algorithm.would_spare(node) } noexcept -> std::same_as<bool>;
      { algorithm.describe(stats) } noexcept;
      algorithm.lists();
    };

template <class Replacement, class Policy>
struct replacement_complaints : std::true_type {
  static_assert(
      requires { typename Replacement::template algorithm<Policy>; },
      "arcline: the replacement must be lazy_arc or exact_arc");
};

template <class Replacement, class Policy>
concept replacement_for = replacement_complaints<Replacement, Policy>::value &&
                          replacement_algorithm<typename Replacement::template algorithm<Policy>>;

/// A real-valued target as a weight. The largest capacities round up to more than fits.
constexpr std::size_t to_weight(double target) noexcept {
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
  return target >= static_cast<double>(most) ? most : static_cast<std::size_t>(target);
}

}  // namespace arcline::detail
