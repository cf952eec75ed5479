#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/replacement/arc_lists.hpp>
#include <arcline/cache/replacement/lazy/ghosts.hpp>
#include <arcline/cache/replacement/lazy/rules.hpp>
#include <arcline/cache/stats.hpp>

namespace arcline {
namespace detail {

template <complete_policy Policy>
using lazy_node = entry_node<typename Policy::list, std::atomic<lazy_rules::usage>>;

/// Applies `lazy_rules` to the lists. Its target is a share of the capacity. Its atomics are
/// relaxed, for the same reason as those of its base.
template <complete_policy Policy>
class lazy_algorithm
    : public arc_lists<lazy_algorithm<Policy>, lazy_node<Policy>, Policy, lazy_ghosts::queue*> {
  using base = arc_lists<lazy_algorithm, lazy_node<Policy>, Policy, lazy_ghosts::queue*>;
  using base::frequent, base::now, base::of, base::recent, base::relaxed, base::scale;
  using typename base::view;
  friend base;

 public:
  using typename base::arrival;
  using typename base::node;

  lazy_algorithm(std::size_t capacity, std::size_t sublists, std::size_t hold_limit)
      : base(sublists, hold_limit) {
    set_capacity(capacity);
  }

  [[gnu::always_inline]] void on_pin(node& used) noexcept {
    if (!lazy_rules::is_referenced(used.usage.load(relaxed))) [[unlikely]] {
      count_use(used);
    }
  }

  void on_release(node& /*used*/) noexcept {}

  void unpark(node& parked) noexcept {
    this->unpark_unless(parked, [] { return false; });
  }

  void prefetch(hash_bits hash) const noexcept { ghosts_.prefetch(hash); }

  /// The ghosts are not asked until `admit`, by when their line has arrived.
  arrival expect(const node& newcomer) noexcept {
    return {this->home_for(newcomer.hash), ghosts_.prefetch(newcomer.hash)};
  }

  arrival no_arrival(hash_bits hash) noexcept { return {this->home_for(hash), nullptr}; }

  void admit(node& newcomer, const arrival& plan) noexcept {
    const std::uint32_t time = this->tick(plan.home);
    const lazy_ghosts::ghost ghost = lazy_ghosts::recall(plan.ghost, newcomer.hash);
    const arc_list name = ghost ? receive(ghost, newcomer, plan.home) : arc_list::recent;
    of(name).lock(plan.home).enter(newcomer, time);
    // Frequent's second chances come in runs, with no other work between them to hide a wait.
    if (frequent().summary(plan.home).prefetch_lag.load(relaxed) != 0) catch_up(plan.home);
    if (is_filling_.load(relaxed) && name == arc_list::recent) spill(plan.home);
  }

  /// A new value for a key inherits its usage, and the write counts as a use.
  void replace(node& old, node& successor) noexcept {
    const std::size_t home = this->home_for(successor.hash);
    arc_list name{};
    {
      view locked = this->lock_member(old);
      name = locked.name();
      successor.usage.store(lazy_rules::after_use(old.usage.load(relaxed)), relaxed);
      if (locked.index() == home) [[likely]] {
        return locked.exchange(old, successor, now(home));
      }
      locked.expel(old);
    }
    of(name).lock(home).enter(successor, now(home));
  }

  void settle(std::size_t entries) noexcept {
    this->rescale(entries);
    if (!is_unsettled_.load(relaxed) && !ghosts_.suits(scale())) is_unsettled_.store(true, relaxed);
  }

  void set_capacity(std::size_t capacity) noexcept {
    const auto updated = static_cast<double>(std::max<std::size_t>(capacity, 1));
    if (updated > capacity_.exchange(updated, relaxed)) begin_filling();
    set_target(target());
    // Each list's reported weight may be wrong by a 256th of the capacity in all.
    recent().set_weight_slack(capacity / 256 / this->sublist_count());
    frequent().set_weight_slack(capacity / 256 / this->sublist_count());
  }

  void forget() noexcept {
    ghosts_.clear();
    begin_filling();
    for (std::size_t index = 0; index < this->sublist_count(); ++index) {
      recent().summary(index).pending_votes.store(0, relaxed);
    }
    set_target(lazy_rules::least_share);
    frequent_used_at_.store(now(this->home_for(0)), relaxed);
  }

  void trim() noexcept { ghosts_.trim(scale()); }

  [[nodiscard]] bool would_spare(const node& member) const noexcept {
    return lazy_rules::is_spared(member.list.load(relaxed), member.usage.load(relaxed));
  }

  void describe(cache_stats& stats) noexcept {
    this->describe_lists(stats);
    stats.target = base::to_weight(target() * capacity_.load(relaxed));
    const auto estimate = [&](arc_list name) {
      const std::uint32_t evictions = this->evictions_from(name, this->home_for(0));
      return ghosts_.estimate(name, evictions, lazy_rules::ghost_lifetime(name, scale()));
    };
    stats.recent.ghosts = estimate(arc_list::recent);
    stats.frequent.ghosts = estimate(arc_list::frequent);
  }

 private:
  /// More than one, so that entries of unequal weight can catch up; few, to keep the hold short.
  static constexpr int spills_per_admission = 4;
  /// How many used entries a returning key may pass, to find one that it could displace. Enough to
  /// come round well before the ghosts have turned over.
  static constexpr int steps_per_ghost = 32;

  [[gnu::noinline]] static void count_use(node& used) noexcept {
    used.usage.store(lazy_rules::after_use(used.usage.load(relaxed)), relaxed);
  }

  [[gnu::noinline, gnu::flatten]] void catch_up(std::size_t home) noexcept {
    frequent().lock(home).catch_up();
  }

  [[nodiscard]] double target() const noexcept { return target_.load(relaxed); }

  void set_target(double share) noexcept {
    target_.store(share, relaxed);
    const double weight = share * capacity_.load(relaxed);
    const std::size_t whole = base::to_weight(weight);
    target_weight_.store(static_cast<double>(whole) < weight ? whole + 1 : whole, relaxed);
  }

  [[nodiscard]] double share_of(std::size_t weight) const noexcept {
    return static_cast<double>(weight) / capacity_.load(relaxed);
  }

  double recent_share(std::size_t home) noexcept {
    return share_of(recent().weight_seen_from(home));
  }

  arc_list victim_list(const arrival& plan) noexcept {
    return lazy_rules::victim_list(recent().weight_seen_from(plan.home),
                                   target_weight_.load(relaxed));
  }

  [[gnu::noinline, gnu::flatten]] void give_second_chance(view& locked, node& spared,
                                                          std::uint32_t time) noexcept {
    const lazy_rules::second_chance granted =
        lazy_rules::second_chance_for(locked.name(), spared.usage.load(relaxed));
    const std::size_t home = locked.index();
    spared.usage.store(granted.anew, relaxed);
    if (granted.shows == lazy_rules::evidence::hot_entry) {
      cast(lazy_rules::vote_of_a_hot_entry(target()), spared, home);
    } else if (granted.shows == lazy_rules::evidence::used_pass) {
      cast(lazy_rules::vote_of_a_used_pass(target(), recent_share(home)), spared, home);
      if (ticks_between(time, frequent_used_at_.load(relaxed)) > scale() / 16) {
        frequent_used_at_.store(time, relaxed);
      }
    }
    if (granted.list == locked.name()) {
      locked.requeue(spared, time);
    } else {
      this->promote(locked, spared);
    }
  }

  bool remember(arc_list name, std::size_t home, const node& victim,
                std::uint32_t evictions) noexcept {
    if (is_unsettled_.load(relaxed)) [[unlikely]] {
      adapt_to_size(home);
    }
    const bool is_veteran = lazy_rules::is_veteran(victim.usage.load(relaxed));
    const std::uint32_t stamp = is_veteran ? now(home) : victim.stamp;
    return ghosts_.remember(victim.hash, name, stamp, evictions);
  }

  /// Ends the filling, and resizes the ghosts. But a cache that is far over its capacity is being
  /// shrunk, and its present size is no guide.
  [[gnu::noinline, gnu::cold]] void adapt_to_size(std::size_t home) noexcept {
    if (is_filling_.load(relaxed)) is_filling_.store(false, relaxed);
    if (ghosts_.suits(scale())) return is_unsettled_.store(false, relaxed);
    const double fullness = recent_share(home) + share_of(frequent().weight_seen_from(home));
    if (fullness <= 1.125) ghosts_.resize_towards(scale());
  }

  void begin_filling() noexcept {
    is_filling_.store(true, relaxed);
    is_unsettled_.store(true, relaxed);
  }

  /// Every eviction reads the target, so each sublist sums its own votes, and moves the target only
  /// when they amount to something.
  void cast(double vote, const node& voter, std::size_t home) noexcept {
    std::atomic<float>& pending = recent().summary(home).pending_votes;
    const double change = lazy_rules::change_by(vote, share_of(voter.weight()));
    const double sum = pending.load(relaxed) + change;
    const bool is_enough = std::max(sum, -sum) >= lazy_rules::least_change;
    pending.store(is_enough ? 0 : static_cast<float>(sum), relaxed);
    if (!is_enough) return;
    const double moved = lazy_rules::moved_share(target(), sum);
    if (moved != target()) set_target(moved);
  }

  /// Takes a ghost's vote, and says which list its key enters.
  [[gnu::noinline]] arc_list receive(lazy_ghosts::ghost ghost, node& newcomer,
                                     std::size_t home) noexcept {
    const std::size_t entries = std::max<std::size_t>(scale(), 1);
    const std::size_t depth = ghosts_.depth_of(ghost, this->evictions_from(ghost.list(), home));
    if (depth >= lazy_rules::ghost_lifetime(ghost.list(), entries)) {
      recent().summary(home).expired_ghosts.fetch_add(1, relaxed);
      return arc_list::recent;
    }
    this->count_ghost_hit(ghost.list(), home);
    const std::uint32_t time = now(home);
    const bool outranks = lazy_rules::outranks(ghost.age(time), age_of_unused_frequent(home, time));
    const std::uint32_t unused_for = ticks_between(time, frequent_used_at_.load(relaxed));
    const lazy_rules::ghost_hit hit{
        .list = ghost.list(),
        .depth = static_cast<double>(depth) / static_cast<double>(entries),
        .outranks_frequent = outranks,
        .frequent_is_idle = lazy_rules::is_idle(unused_for, entries)};
    cast(lazy_rules::vote_of(hit, target()), newcomer, home);
    if (!outranks) return arc_list::recent;
    newcomer.usage.store(lazy_rules::back_from_the_ghosts, relaxed);
    return arc_list::frequent;
  }

  /// The stamp of an entry that has been used since says nothing of when, so such entries get their
  /// second chance first. It is 0 if no other is in reach.
  std::uint32_t age_of_unused_frequent(std::size_t home, std::uint32_t time) noexcept {
    const std::size_t index = frequent().old_enough(home, time);
    if (index == frequent().no_sublist) return ~std::uint32_t{0};
    view locked = frequent().lock(index);
    for (int step = 0; step < steps_per_ghost; ++step) {
      node* const oldest = locked.nodes().oldest();
      if (oldest == nullptr) break;
      const lazy_rules::usage usage = oldest->usage.load(relaxed);
      if (!lazy_rules::is_referenced(usage)) return ticks_between(time, oldest->stamp);
      locked.prefetch_ahead();
      give_second_chance(locked, *oldest, time);
    }
    return 0;
  }

  /// Until the first eviction, recent's excess over its target flows into frequent. Not whenever
  /// there is room: with unequal weights there often is, and a scan would seep in.
  [[gnu::noinline]] void spill(std::size_t home) noexcept {
    view locked = recent().lock(home);
    for (int step = 0; step < spills_per_admission && locked.nodes().size() > 1; ++step) {
      node& oldest = *locked.nodes().oldest();
      if (recent_share(home) - share_of(oldest.weight()) < target()) return;
      oldest.usage.store(lazy_rules::after_spilling(oldest.usage.load(relaxed)), relaxed);
      this->promote(locked, oldest);
    }
  }

  std::atomic<double> capacity_{1};
  std::atomic<double> target_{lazy_rules::least_share};
  std::atomic<std::size_t> target_weight_{0};
  std::atomic<bool> is_filling_{true};
  std::atomic<bool> is_unsettled_{true};  ///< The next eviction has more to do.
  /// When a used entry of frequent last had a second chance. It need only be rough.
  std::atomic<std::uint32_t> frequent_used_at_{0};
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
