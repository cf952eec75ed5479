// What the engine and a replacement know of each other.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/platform/function_ref.hpp>
#include <arcline/policy.hpp>

namespace arcline::detail {

/// The engine's answer when it is offered a victim.
enum class verdict : std::uint8_t {
  taken,   ///< It is out of the index.
  parked,  ///< It is pinned by count, and stays off its list until the last release.
  pinned,  ///< A hazard pointer names it. Those are few, so it just moves to the new end.
  busy,    ///< Its index chain is locked.
};

/// The engine's side of an eviction. It is called under the lock of the victim's sublist, which it
/// may read ahead in. `collect` takes charge of a victim that is off its list, and says whether
/// that was the last one wanted.
template <class Evictor, class Node>
concept evictor_for = requires(Evictor evictor, Node& victim, node_queue<Node>& sublist) {
  { evictor.judge(victim, sublist) } noexcept -> std::same_as<verdict>;
  { evictor.collect(victim) } noexcept -> std::same_as<bool>;
  { evictor.cause() } noexcept -> std::same_as<removal_cause>;
};

/// One round of all the sublists. It meets as many entries as a sublist has when its turn comes, so
/// other threads' writes cannot keep it going. It misses any that is moved behind those meanwhile.
struct sweep {
  static constexpr std::size_t not_counted = ~std::size_t{0};

  std::size_t pinned_weight = 0;  ///< Of the sublists in which it found nothing but pins.
  bool has_passed_busy = false;
  std::size_t sublists_done = 0;
  std::size_t unseen = not_counted;  ///< These two are of the present sublist.
  std::size_t pinned = 0;
};

/// Every member is safe to call from any thread, and none runs the user's code. Two more take an
/// evictor, and return false if they run out of entries before it has enough:
///   evict(arrival, evictor, sweep&)  in the algorithm's order; the sweep is its last resort
///   drain(evictor, sweep&)           in any order, and with no ghosts
template <class Algorithm>
concept replacement_algorithm =
    cache_node<typename Algorithm::node> && complete_policy<typename Algorithm::policy_type> &&
    requires(Algorithm algorithm, typename Algorithm::node& node, hash_bits hash,
             const typename Algorithm::arrival& plan, std::size_t amount, cache_stats& stats,
             function_ref<bool()> may_go, function_ref<bool(typename Algorithm::node&)> visit) {
      // A hint that the key is about to arrive or be evicted.
      { algorithm.prefetch(hash) } noexcept;
      // A lookup missed, and its thread went on to another key. No lock is held, or may be taken.
      { algorithm.on_unfilled_miss(hash) } noexcept;
      // Before room is made: for a new key, or for something else.
      { algorithm.expect(node) } noexcept -> std::same_as<typename Algorithm::arrival>;
      { algorithm.no_arrival(hash) } noexcept -> std::same_as<typename Algorithm::arrival>;
      // Under the lock of the key's index chain. The writer's handle counts as a use in progress.
      { algorithm.admit(node, plan) } noexcept;
      { algorithm.replace(node, node) } noexcept;
      { algorithm.remove(node) } noexcept;
      { algorithm.evict_if(node, may_go) } noexcept -> std::same_as<bool>;
      // With the entry pinned, and no lock held.
      { algorithm.on_pin(node) } noexcept;
      { algorithm.on_release(node) } noexcept;
      { algorithm.unpark(node) } noexcept;
      // After the number of entries has changed.
      { algorithm.settle(amount) } noexcept;
      { algorithm.set_capacity(amount) } noexcept;
      { algorithm.forget() } noexcept;
      { algorithm.trim() } noexcept;
      // Each entry that `visit` is shown has a counted pin, for it to release. False ends the walk.
      algorithm.walk_coldest(visit);
      algorithm.walk_near_eviction(amount, visit);
      { algorithm.would_spare(node) } noexcept -> std::same_as<bool>;
      // Under the lock of the entry's index chain. The hottest has the lowest.
      { algorithm.rank_of(node) } noexcept -> std::same_as<std::uint32_t>;
      { algorithm.sublist_count() } noexcept -> std::same_as<std::size_t>;
      { algorithm.describe(stats) } noexcept;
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

}  // namespace arcline::detail
