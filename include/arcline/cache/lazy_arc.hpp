#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <arcline/cache/entry.hpp>
#include <arcline/cache/lazy_ghosts.hpp>
#include <arcline/cache/lazy_rules.hpp>
#include <arcline/cache/replacement.hpp>
#include <arcline/cache/residents.hpp>
#include <arcline/cache/stats.hpp>

namespace arcline {
namespace detail {

/// Applies `lazy_rules` to the lists. Use counts and the target are relaxed, and are updated by a
/// load and a store: a race loses one step of a heuristic.
template <complete_policy Policy>
class lazy_algorithm {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  using node = entry_node<typename Policy::list, std::atomic<std::uint8_t>>;
  using hold = typename residents<node, Policy>::hold;
  using victim = typename residents<node, Policy>::victim;

  lazy_algorithm(std::size_t capacity, std::size_t sublists) : lists_(sublists) {
    set_capacity(capacity);
  }

  void on_pin(node& used) noexcept {
    const std::uint8_t uses = used.usage.load(relaxed);
    if (uses < lazy_rules::max_uses) used.usage.store(static_cast<std::uint8_t>(uses + 1), relaxed);
  }
  void on_release(node& /*used*/) noexcept {}
  void unpark(node& parked) noexcept {
    lists_.unpark(parked, [] { return false; });
  }

  [[gnu::always_inline]] void anticipate(hash_bits hash) const noexcept {
    ghosts_.prefetch_bucket(hash);
  }

  /// The ghosts are not asked until `admit`, by when their line has arrived.
  arrival expect(const node& newcomer) noexcept {
    anticipate(newcomer.hash);
    return {.home = lists_.home_for(newcomer.hash)};
  }

  template <victim_judge<node, Policy> Judge>
  victim evict(const arrival& plan, hold& held, Judge& judge) noexcept {
    if (filling_.load(relaxed)) filling_.store(false, relaxed);
    return lists_.evict(
        plan.home, held, judge, [&] { return victim_list(plan.home); },
        [&](view& locked, node& oldest) { return reprieve(locked, oldest); });
  }

  void remember(const victim& gone) noexcept {
    ghosts_.remember(gone.node->hash, gone.from, gone.stamp, lists_.scale(), lists_.clock_batch());
  }

  [[gnu::flatten]] arc_list admit(node& newcomer, const arrival& plan) noexcept {
    lists_.tick();
    const auto ghost = ghosts_.recall(newcomer.hash, lists_.scale());
    if (ghost) adapt(*ghost, newcomer.weight());
    view locked = lists_[ghost ? list_for(*ghost, plan.home) : arc_list::recent].lock(plan.home);
    locked.enter(newcomer, lists_.now());
    if (locked.name() == arc_list::recent && filling_.load(relaxed)) spill(locked);
    return ghost ? ghost->list : arc_list::none;
  }

  /// A new value for a key inherits its standing, and the write counts as a use.
  void succeed(node& old, node& successor) noexcept {
    const arc_list list = lists_.remove(old);
    successor.usage.store(old.usage.load(relaxed), relaxed);
    on_pin(successor);
    lists_[list].lock(lists_.home_for(successor.hash)).enter(successor, lists_.now());
  }

  void settle(std::size_t entries) noexcept { lists_.rescale(entries); }

  void set_capacity(std::size_t capacity) noexcept {
    const auto updated = static_cast<double>(std::max<std::size_t>(capacity, 1));
    if (updated > capacity_.exchange(updated, relaxed)) filling_.store(true, relaxed);
    lists_.allow_weight_error(capacity / 256);
  }

  void forget() noexcept {
    ghosts_.clear();
    filling_.store(true, relaxed);
    target_.value.store(lazy_rules::initial_share, relaxed);
  }

  [[nodiscard]] arc_list next_victim_list() noexcept { return victim_list(lists_.home_for(0)); }
  [[nodiscard]] bool would_spare(const node& member) const noexcept {
    return lazy_rules::is_spared(member.list.load(relaxed), member.usage.load(relaxed));
  }

  void describe(cache_stats& stats) noexcept {
    stats.recent.ghosts = ghosts_.estimate(arc_list::recent, lists_.scale());
    stats.frequent.ghosts = ghosts_.estimate(arc_list::frequent, lists_.scale());
    stats.deleted = ghosts_.dropped();
    stats.target = to_weight(target() * capacity_.load(relaxed));
  }

  residents<node, Policy>& lists() noexcept { return lists_; }

 private:
  using view = typename residents<node, Policy>::view;

  /// More than one, so that entries of unequal weight can catch up; few, to keep the hold short.
  static constexpr int spills_per_admission = 4;

  [[nodiscard]] double target() const noexcept { return target_.value.load(relaxed); }
  [[nodiscard]] double share_of(std::size_t weight) const noexcept {
    return static_cast<double>(weight) / capacity_.load(relaxed);
  }

  void adapt(const lazy_ghosts::ghost& ghost, std::size_t weight) noexcept {
    if (!lazy_rules::is_near_miss(ghost.evictions_since, lists_.scale())) return;
    const double before = target();
    const double after = lazy_rules::adapted_share(before, ghost.list, share_of(weight));
    if (after != before) target_.value.store(after, relaxed);
  }

  arc_list list_for(const lazy_ghosts::ghost& ghost, std::size_t home) noexcept {
    const std::uint32_t now = lists_.now();
    const auto oldest = lists_[arc_list::frequent].old_enough(home, now);
    if (!oldest) return arc_list::frequent;
    return lazy_rules::list_for_ghost(ticks_between(now, ghost.stamp), oldest->age);
  }

  arc_list victim_list(std::size_t home) noexcept {
    return lazy_rules::victim_list(share_of(lists_[arc_list::recent].weight_seen_from(home)),
                                   target());
  }

  bool reprieve(view& locked, node& oldest) noexcept {
    const std::uint8_t uses = oldest.usage.load(relaxed);
    if (!lazy_rules::is_spared(locked.name(), uses)) return false;
    oldest.usage.store(lazy_rules::uses_after_sparing(locked.name(), uses), relaxed);
    if (locked.name() == arc_list::recent) {
      lists_.promote(locked, oldest);
    } else {
      locked.requeue(oldest, lists_.now());
    }
    return true;
  }

  /// Until the first eviction, recent's excess over its target flows into frequent. Not whenever
  /// there is room: with unequal weights there often is, and a scan would seep in.
  [[gnu::noinline]] void spill(view& recent) noexcept {
    for (int step = 0; step < spills_per_admission && recent.nodes().size() > 1; ++step) {
      node& oldest = *recent.nodes().oldest();
      const std::size_t weight = lists_[arc_list::recent].weight_seen_from(recent.nodes().index());
      if (share_of(weight) - share_of(oldest.weight()) < target()) return;
      lists_.promote(recent, oldest);
    }
  }

  std::atomic<double> capacity_{1};
  std::atomic<bool> filling_{true};
  padded<std::atomic<double>> target_{lazy_rules::initial_share};
  residents<node, Policy> lists_;
  lazy_ghosts ghosts_;
};

}  // namespace detail

/// ARC's four lists and adaptive target, with nothing moved on a hit. The default.
struct lazy_arc {
  static constexpr std::string_view name = "lazy_arc";

  template <complete_policy Policy>
  using algorithm = detail::lazy_algorithm<Policy>;
};

}  // namespace arcline
