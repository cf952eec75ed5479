#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/cache/replacement/arc_lists.hpp>
#include <arcline/cache/replacement/lazy/ghosts.hpp>
#include <arcline/cache/replacement/lazy/mean_cost.hpp>
#include <arcline/cache/replacement/lazy/rules.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/platform/compiler.hpp>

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

  explicit lazy_algorithm(const engine_options& options)
      : base(options.sublists, options.evict_batch_limit), has_costs_(options.has_miss_cost) {
    set_capacity(options.capacity);
  }

  [[ARCLINE_ALWAYS_INLINE]] void on_pin(node& used) noexcept {
    if (!lazy_rules::is_referenced(used.usage.load(relaxed))) [[unlikely]] {
      count_use(used);
    }
  }

  void on_release(node& /*used*/) noexcept {}

  void unpark(node& parked) noexcept {
    this->unpark_unless(parked, [] { return false; });
  }

  void prefetch(hash_bits hash) const noexcept { ghosts_.prefetch(hash); }

  /// A key that is written first and read later is never put back, so its ghost must vote here.
  [[ARCLINE_NOINLINE]] void on_unfilled_miss(hash_bits hash) noexcept {
    const lazy_ghosts::ghost ghost = ghosts_.call_to_vote(hash);
    if (!ghost) return;
    const std::size_t home = this->home_for(hash);
    const std::size_t index = frequent().old_enough(home, now(home));
    const std::uint32_t frequent_age =
        index == frequent().no_sublist ? older_than_all : frequent().age_shown_by(index, now(home));
    cast_vote_of(hit_on(ghost, frequent_age, home), home);
  }

  /// The ghosts are not asked until `admit`, by when their line has arrived.
  arrival expect(const node& newcomer) noexcept {
    return {this->home_for(newcomer.hash), ghosts_.prefetch(newcomer.hash)};
  }

  arrival no_arrival(hash_bits hash) noexcept { return {this->home_for(hash), nullptr}; }

  void admit(node& newcomer, const arrival& plan) noexcept {
    const std::uint32_t time = this->tick(plan.home);
    if (has_costs_) [[unlikely]] {
      add_cost(newcomer, time);
    }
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
    // The cut stamps entries anew, by the clocks of other sublists, which may be ahead.
    if (fullness(0) > deep_cut) begin_probation(now(0) + base::most_clock_batch, true);
    set_tally(tally_.load(relaxed));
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
    set_tally(lazy_rules::least_share);
    mean_cost_.clear();
  }

  void trim() noexcept { ghosts_.trim(scale()); }

  [[nodiscard]] bool would_spare(const node& member) const noexcept {
    const lazy_rules::usage usage = member.usage.load(relaxed);
    if (lazy_rules::is_new(usage) && !has_costs_) [[likely]] {
      return false;
    }
    const arc_list name = member.list.load(relaxed);
    const bool is_spared = lazy_rules::is_spared(name, usage, target());
    if (!has_costs_ || name != arc_list::recent) return is_spared;
    return lazy_rules::is_spared_in_recent_at(worth_by_cost(member), is_spared);
  }

  void describe(cache_stats& stats) noexcept {
    this->describe_lists(stats);
    stats.target = base::to_weight(target() * capacity_.load(relaxed));
    stats.recent.ghosts = ghosts_.estimate(arc_list::recent);
    stats.frequent.ghosts = ghosts_.estimate(arc_list::frequent);
  }

 private:
  /// More than one, so that entries of unequal weight can catch up; few, to keep the hold short.
  static constexpr int spills_per_admission = 4;
  /// How many used entries a returning key may pass, to find one that it could displace. Enough to
  /// come round well before the ghosts have turned over.
  static constexpr int steps_per_ghost = 32;
  static constexpr std::uint32_t older_than_all = std::numeric_limits<std::uint32_t>::max();
  /// After a cut by this factor, each entry that is left may keep a whole page resident.
  static constexpr double deep_cut = 8;
  /// Smaller changes to the target are added up first.
  static constexpr double least_change = 1.0 / 800;

  [[ARCLINE_NOINLINE]] static void count_use(node& used) noexcept {
    used.usage.store(lazy_rules::after_use(used.usage.load(relaxed)), relaxed);
  }

  [[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] void catch_up(std::size_t home) noexcept {
    frequent().lock(home).catch_up();
  }

  [[ARCLINE_NOINLINE]] void add_cost(const node& newcomer, std::uint32_t time) noexcept {
    mean_cost_.add(newcomer.log_cost(), time);
  }

  [[nodiscard, ARCLINE_NOINLINE]] double worth_by_cost(const node& member) const noexcept {
    return mean_cost_.worth_of(member.log_cost());
  }

  [[nodiscard]] double worth_of(const node& member) const noexcept {
    return has_costs_ ? worth_by_cost(member) : 1;
  }

  [[nodiscard]] double target() const noexcept {
    return std::min(tally_.load(relaxed), lazy_rules::most_share);
  }

  void set_tally(double tally) noexcept {
    tally_.store(tally, relaxed);
    const double weight = std::min(tally, lazy_rules::most_share) * capacity_.load(relaxed);
    const std::size_t whole = base::to_weight(weight);
    target_weight_.store(static_cast<double>(whole) < weight ? whole + 1 : whole, relaxed);
  }

  [[nodiscard]] double share_of(std::size_t weight) const noexcept {
    return static_cast<double>(weight) / capacity_.load(relaxed);
  }

  [[nodiscard]] double share_of_entries(std::size_t count) const noexcept {
    return static_cast<double>(count) / static_cast<double>(std::max<std::size_t>(scale(), 1));
  }

  double recent_share(std::size_t home) noexcept {
    return share_of(recent().weight_seen_from(home));
  }

  double fullness(std::size_t home) noexcept {
    return recent_share(home) + share_of(frequent().weight_seen_from(home));
  }

  arc_list victim_list(const arrival& plan) noexcept {
    return lazy_rules::victim_list(recent().weight_seen_from(plan.home),
                                   target_weight_.load(relaxed));
  }

  /// The sublist of frequent that still has entries on probation, once their time is up.
  std::optional<std::size_t> overdue_sublist(std::uint32_t time) noexcept {
    const std::uint32_t began = probation_began_.load(relaxed);
    if (began == 0) return std::nullopt;
    const std::uint32_t elapsed = ticks_between(time, began);
    if (elapsed <= lazy_rules::probation * scale()) return std::nullopt;
    const std::size_t index = frequent().oldest_of_all(time);
    if (index != frequent().no_sublist && frequent().age_shown_by(index, time) >= elapsed) {
      return index;
    }
    probation_began_.store(0, relaxed);
    return std::nullopt;
  }

  /// Only an entry that spilled is in frequent without ever having been used.
  [[nodiscard]] bool is_overdue(const node& member) const noexcept {
    const lazy_rules::usage usage = member.usage.load(relaxed);
    return is_after_cut_.load(relaxed) ? !lazy_rules::is_referenced(usage)
                                       : lazy_rules::is_new(usage);
  }

  [[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] void give_second_chance(view& locked, node& spared,
                                                                std::uint32_t time) noexcept {
    const lazy_rules::usage before = spared.usage.load(relaxed);
    const std::size_t home = locked.index();
    if (locked.name() == arc_list::frequent) {
      if (lazy_rules::is_referenced(before)) {
        const double share = share_of(spared.weight());
        const bool is_recent_short = target() - recent_share(home) >= share;
        cast(lazy_rules::vote_of_a_used_pass(target(), is_recent_short), share, home);
      }
      const double pass = share_of_entries(ticks_between(time, spared.stamp));
      spared.usage.store(lazy_rules::second_chance_in_frequent(before, pass, worth_of(spared)),
                         relaxed);
      return locked.requeue(spared, time);
    }
    const lazy_rules::placement next =
        lazy_rules::second_chance_in_recent(before, worth_of(spared));
    spared.usage.store(next.anew, relaxed);
    if (next.list == arc_list::recent) return locked.requeue(spared, time);
    if (lazy_rules::is_referenced(before) && before.credit == 0) {
      cast(lazy_rules::vote_of_a_hot_entry, share_of(spared.weight()), home);
    }
    this->promote(locked, spared);
  }

  bool remember(arc_list name, std::size_t home, const node& victim,
                std::uint32_t evictions) noexcept {
    if (is_unsettled_.load(relaxed)) [[unlikely]] {
      adapt_to_size(home);
    }
    if (name == arc_list::frequent && victim.usage.load(relaxed).credit == 0) {
      cast(lazy_rules::vote_of_a_vain_promotion, share_of_entries(1), home);
    }
    return ghosts_.remember(victim.hash, name, victim.stamp, evictions);
  }

  /// Ends the filling, and resizes the ghosts. But a cache that is far over its capacity is being
  /// shrunk, and its present size is no guide.
  [[ARCLINE_NOINLINE, ARCLINE_COLD]] void adapt_to_size(std::size_t home) noexcept {
    if (is_filling_.load(relaxed)) begin_probation(now(home), false);
    if (ghosts_.suits(scale())) return is_unsettled_.store(false, relaxed);
    if (fullness(home) <= 1.125) ghosts_.resize_towards(scale());
  }

  void begin_probation(std::uint32_t time, bool is_after_cut) noexcept {
    is_filling_.store(false, relaxed);
    is_after_cut_.store(is_after_cut, relaxed);
    probation_began_.store(std::max(time, 1U), relaxed);
  }

  void begin_filling() noexcept {
    probation_began_.store(0, relaxed);
    is_filling_.store(true, relaxed);
    is_unsettled_.store(true, relaxed);
  }

  /// Every eviction reads the target, so each sublist sums its own votes, and moves the target only
  /// when they amount to something.
  [[ARCLINE_NOINLINE]] void cast(double vote, double share, std::size_t home) noexcept {
    std::atomic<float>& pending = recent().summary(home).pending_votes;
    const double sum = pending.load(relaxed) + lazy_rules::change_for(vote, share);
    const bool is_enough = std::max(sum, -sum) >= least_change;
    pending.store(is_enough ? 0 : static_cast<float>(sum), relaxed);
    if (!is_enough) return;
    const double before = tally_.load(relaxed);
    const double after = lazy_rules::tally_after(before, sum);
    if (after != before) set_tally(after);
  }

  void cast_vote_of(const lazy_rules::ghost_hit& hit, std::size_t home) noexcept {
    const double one_entry = share_of_entries(1);
    cast(lazy_rules::vote_of(hit, target(), one_entry), one_entry, home);
  }

  lazy_rules::ghost_hit hit_on(lazy_ghosts::ghost ghost, std::uint32_t frequent_age,
                               std::size_t home) noexcept {
    const std::size_t depth = ghosts_.depth_of(ghost, this->evictions_from(ghost.list(), home));
    return {.list = ghost.list(),
            .depth = share_of_entries(depth),
            .age = share_of_entries(ghost.age(now(home))),
            .frequent_age = share_of_entries(frequent_age)};
  }

  /// Takes a ghost's vote, and says which list its key enters.
  [[ARCLINE_NOINLINE]] arc_list receive(lazy_ghosts::ghost ghost, node& newcomer,
                                        std::size_t home) noexcept {
    this->count_ghost_hit(ghost.list(), home);
    const lazy_rules::ghost_hit hit = hit_on(ghost, age_of_unused_frequent(home, now(home)), home);
    if (!ghost.has_voted()) cast_vote_of(hit, home);
    // Keys that are put back may be a new hot set, which a scan would flush if the tally were high.
    if (tally_.load(relaxed) > lazy_rules::most_share) set_tally(lazy_rules::most_share);
    const double shortfall = target() - recent_share(home) - share_of(newcomer.weight());
    const lazy_rules::placement place = lazy_rules::return_of(hit, shortfall, worth_of(newcomer));
    newcomer.usage.store(place.anew, relaxed);
    return place.list;
  }

  /// The stamp of an entry that has been used since says nothing of when, so such entries get their
  /// second chance first. It is 0 if no other is in reach.
  std::uint32_t age_of_unused_frequent(std::size_t home, std::uint32_t time) noexcept {
    const std::size_t index = frequent().old_enough(home, time);
    if (index == frequent().no_sublist) return older_than_all;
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
  [[ARCLINE_NOINLINE]] void spill(std::size_t home) noexcept {
    view locked = recent().lock(home);
    for (int step = 0; step < spills_per_admission && locked.nodes().size() > 1; ++step) {
      node& oldest = *locked.nodes().oldest();
      if (recent_share(home) - share_of(oldest.weight()) < target()) return;
      oldest.usage.store(lazy_rules::after_spilling(oldest.usage.load(relaxed), worth_of(oldest)),
                         relaxed);
      this->promote(locked, oldest);
    }
  }

  std::atomic<double> capacity_{1};
  std::atomic<double> tally_{lazy_rules::least_share};
  std::atomic<std::size_t> target_weight_{0};
  std::atomic<bool> is_filling_{true};
  std::atomic<bool> is_unsettled_{true};  ///< The next eviction has more to do.
  bool has_costs_;
  std::atomic<bool> is_after_cut_{false};
  /// When the filling ended or the capacity was cut. It is 0 if no entry is on probation.
  std::atomic<std::uint32_t> probation_began_{0};
  mean_cost mean_cost_;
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
