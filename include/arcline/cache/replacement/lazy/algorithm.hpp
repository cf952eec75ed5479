#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/replacement/arc_lists.hpp>
#include <arcline/cache/replacement/lazy/ghosts.hpp>
#include <arcline/cache/replacement/lazy/rules.hpp>
#include <arcline/cache/replacement/lazy/target.hpp>
#include <arcline/cache/replacement/replacement.hpp>
#include <arcline/cache/stats.hpp>

namespace arcline {
namespace detail {

/// Applies `lazy_rules` to the lists. Its atomics are relaxed, and are updated by a load and a
/// store: a race loses one step of a heuristic.
template <complete_policy Policy>
class lazy_algorithm {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  using node = entry_node<typename Policy::list, std::atomic<lazy_rules::usage>>;
  using hold = typename residents<node, Policy>::hold;
  using victim = typename residents<node, Policy>::victim;

  lazy_algorithm(std::size_t capacity, std::size_t sublists) : lists_(sublists) {
    set_capacity(capacity);
  }

  void on_pin(node& used) noexcept {
    const lazy_rules::usage before = used.usage.load(relaxed);
    if (!lazy_rules::is_referenced(before))
      used.usage.store(lazy_rules::after_use(before), relaxed);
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
        [&](view& locked, node& oldest, std::uint32_t now) {
          return reprieve(locked, oldest, now);
        });
  }

  void remember(const victim& gone) noexcept {
    const bool veteran = lazy_rules::is_veteran(gone.node->usage.load(relaxed));
    ghosts_.remember(gone.node->hash, gone.from, veteran ? lists_.now() : gone.stamp,
                     lists_.scale(), lists_.clock_batch());
  }

  [[gnu::flatten]] arc_list admit(node& newcomer, const arrival& plan) noexcept {
    lists_.tick();
    const auto ghost = ghosts_.recall(newcomer.hash, lists_.scale());
    const arc_list list = ghost ? receive(*ghost, newcomer, plan.home) : arc_list::recent;
    view locked = lists_[list].lock(plan.home);
    locked.enter(newcomer, lists_.now());
    if (locked.name() == arc_list::recent && filling_.load(relaxed)) spill(locked);
    return ghost ? ghost->list : arc_list::none;
  }

  /// A new value for a key inherits its usage, and the write counts as a use.
  [[gnu::noinline, gnu::flatten]] void succeed(node& old, node& successor) noexcept {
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
    target_.reset();
    frequent_used_at_.store(lists_.now(), relaxed);
  }

  [[nodiscard]] arc_list next_victim_list() noexcept { return victim_list(lists_.home_for(0)); }
  [[nodiscard]] bool would_spare(const node& member) const noexcept {
    return lazy_rules::second_chance_for(member.list.load(relaxed), member.usage.load(relaxed))
        .has_value();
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

  /// How many used entries a returning key may pass, to find one that it could displace. Enough to
  /// come round well before the ghosts have turned over.
  static constexpr int passes_per_ghost = 32;

  [[nodiscard]] double target() const noexcept { return target_.share(); }
  [[nodiscard]] double share_of(std::size_t weight) const noexcept {
    return static_cast<double>(weight) / capacity_.load(relaxed);
  }

  double recent_share(std::size_t home) noexcept {
    return share_of(lists_[arc_list::recent].weight_seen_from(home));
  }

  void cast(double vote, const node& voter) noexcept {
    target_.move_by(lazy_rules::change_by(vote, share_of(voter.weight())));
  }

  /// Takes a ghost's vote, and says which list its key enters.
  [[gnu::noinline, gnu::flatten]] arc_list receive(const lazy_ghosts::ghost& ghost, node& newcomer,
                                                   std::size_t home) noexcept {
    const std::size_t entries = std::max<std::size_t>(lists_.scale(), 1);
    const std::uint32_t now = lists_.now();
    const bool outranks = lazy_rules::outranks(ghost.age(now), age_of_unused_frequent(home, now));
    const std::uint32_t unused_for = ticks_between(now, frequent_used_at_.load(relaxed));
    const lazy_rules::ghost_hit hit{
        .list = ghost.list,
        .depth = static_cast<double>(ghost.evictions_since) / static_cast<double>(entries),
        .outranks_frequent = outranks,
        .frequent_is_idle = lazy_rules::is_idle(unused_for, entries)};
    cast(lazy_rules::vote_of(hit, target()), newcomer);
    if (!outranks) return arc_list::recent;
    newcomer.usage.store(lazy_rules::back_from_the_ghosts, relaxed);
    return arc_list::frequent;
  }

  /// The stamp of an entry that has been used since says nothing of when, so such entries go round
  /// first. It is 0 if no other is in reach.
  std::uint32_t age_of_unused_frequent(std::size_t home, std::uint32_t now) noexcept {
    const auto tail = lists_[arc_list::frequent].old_enough(home, now);
    if (!tail) return std::numeric_limits<std::uint32_t>::max();
    view locked = lists_[arc_list::frequent].lock(tail->index);
    for (int passed = 0; passed < passes_per_ghost; ++passed) {
      node* const oldest = locked.nodes().oldest();
      if (oldest == nullptr) break;
      if (!lazy_rules::is_referenced(oldest->usage.load(relaxed))) {
        return ticks_between(now, oldest->stamp);
      }
      locked.advance_scout();
      reprieve(locked, *oldest, now);
    }
    return 0;
  }

  arc_list victim_list(std::size_t home) noexcept {
    return lazy_rules::victim_list(recent_share(home), target());
  }

  bool reprieve(view& locked, node& oldest, std::uint32_t now) noexcept {
    const auto granted = lazy_rules::second_chance_for(locked.name(), oldest.usage.load(relaxed));
    if (!granted) return false;
    oldest.usage.store(granted->anew, relaxed);
    if (granted->shows == lazy_rules::evidence::used_pass) note_used_pass(oldest, now);
    if (granted->shows == lazy_rules::evidence::hot_entry) {
      cast(lazy_rules::vote_of_a_hot_entry(target()), oldest);
    }
    if (granted->list == locked.name()) {
      locked.requeue(oldest, now);
    } else {
      lists_.promote(locked, oldest);
    }
    return true;
  }

  void note_used_pass(const node& used, std::uint32_t now) noexcept {
    cast(lazy_rules::vote_of_a_used_pass(target(), recent_share(used.sublist_index())), used);
    if (ticks_between(now, frequent_used_at_.load(relaxed)) > lists_.scale() / 16) {
      frequent_used_at_.store(now, relaxed);
    }
  }

  /// Until the first eviction, recent's excess over its target flows into frequent. Not whenever
  /// there is room: with unequal weights there often is, and a scan would seep in.
  [[gnu::noinline]] void spill(view& recent) noexcept {
    for (int step = 0; step < spills_per_admission && recent.nodes().size() > 1; ++step) {
      node& oldest = *recent.nodes().oldest();
      const std::size_t weight = lists_[arc_list::recent].weight_seen_from(recent.nodes().index());
      if (share_of(weight) - share_of(oldest.weight()) < target()) return;
      oldest.usage.store(lazy_rules::after_spilling(oldest.usage.load(relaxed)), relaxed);
      lists_.promote(recent, oldest);
    }
  }

  std::atomic<double> capacity_{1};
  std::atomic<bool> filling_{true};
  /// When a used entry last went round frequent. It is written seldom, as it need only be rough.
  std::atomic<std::uint32_t> frequent_used_at_{0};
  lazy_target target_;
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
