#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/replacement/age_order.hpp>
#include <arcline/cache/replacement/replacement.hpp>
#include <arcline/cache/replacement/resident_list.hpp>
#include <arcline/cache/replacement/summary.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/function_ref.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

/// The base of both replacements: the recent and frequent lists, and the ways of moving through
/// them. An entry keeps one sublist number for life, on either list. `Algorithm` decides:
///   victim_list(arrival)                 which list to evict from
///   overdue_sublist(now)                 which sublist of frequent, if any, comes before that
///   is_overdue(node)                     which of its entries then go
///   would_spare(node)                    whether the oldest entry gets a second chance
///   give_second_chance(view, node, now)  where it then goes
///   remember(list, home, node, count)    what ghost a victim leaves, and whether that drops one
///
/// Locking: a thread may hold recent's sublist and then frequent's of the same number. The atomics
/// are relaxed, and are updated by a load and a store: a race loses one step of a heuristic.
template <class Algorithm, cache_node Node, complete_policy Policy, std::regular GhostNote>
class arc_lists {
  using site = std::source_location;
  using list = resident_list<Node, Policy>;

 public:
  using node = Node;
  using policy_type = Policy;

  /// What is known of a new key while room is made for it.
  struct arrival {
    std::size_t home;  ///< Its sublist.
    GhostNote ghost;
  };

  [[nodiscard]] std::size_t sublist_count() noexcept { return recent().sublists().sublist_count(); }

  /// The usual eviction: of the oldest entry of the newcomer's own sublist, if nothing speaks
  /// against that and `take` takes it. Else null.
  template <std::predicate<Node&, node_queue<Node>&> Take>
  Node* try_evict(const arrival& plan, Take take) noexcept {
    const arc_list name = self().victim_list(plan);
    if (!of(name).is_still_old_enough(plan.home) && choose_tail(plan, {}) != tail{name, plan.home})
        [[unlikely]] {
      return nullptr;
    }
    view locked = of(name).lock(plan.home);
    Node* const oldest = locked.nodes().oldest();
    if (oldest == nullptr || self().would_spare(*oldest) ||
        !take(*oldest, elements_of(locked.nodes()))) [[unlikely]] {
      return nullptr;
    }
    locked.prefetch_ahead();
    evict_with_ghost(locked, *oldest, true);
    return oldest;
  }

  template <evictor_for<Node> Evictor>
  bool evict(const arrival& plan, Evictor& evictor, sweep& last_resort) noexcept {
    return evict_from_tails(plan, evictor) || sweep_lists(evictor, last_resort, true);
  }

  template <evictor_for<Node> Evictor>
  bool drain(Evictor& evictor, sweep& place) noexcept {
    return sweep_lists(evictor, place, false);
  }

  [[ARCLINE_NOINLINE]] void remove(Node& member) noexcept { lock_member(member).expel(member); }

  /// `may_go` runs under the sublist's lock. The entry leaves no ghost.
  bool evict_if(Node& member, function_ref<bool()> may_go) noexcept {
    view home = lock_member(member);
    if (!may_go()) return false;
    home.expel(member);
    add_unshared(home.summary().evictions, 1);
    return true;
  }

  /// First what would go at once, and then what would be spared. Like eviction, it stops looking
  /// for the former after a long run of the latter.
  void walk_coldest(function_ref<bool(Node&)> visit) {
    const arc_list first = self().victim_list(self().no_arrival(0));
    std::array<std::size_t, 2> sorted{};  // How far the first round got in each list.
    for (const bool is_first_round : {true, false}) {
      for (const arc_list name : {first, other_than(first)}) {
        std::size_t step = 0;
        std::size_t spared_in_a_row = 0;
        const auto wanted = [&](const Node& met) {
          const bool is_spared = self().would_spare(met);
          if (!is_first_round) return is_spared || step >= sorted[number_of(name)];
          spared_in_a_row = is_spared ? spared_in_a_row + 1 : 0;
          return !is_spared;
        };
        for (age_order<Node, Policy> walk(of(name).sublists(), now(0));
             walk && spared_in_a_row < most_second_chances; ++step) {
          if (Node* const met = walk.next(wanted); met != nullptr && !visit(*met)) return;
        }
        sorted[number_of(name)] = step;
      }
    }
  }

  /// Of the `depth` oldest entries of each list, those that would not be spared.
  void walk_near_eviction(std::size_t depth, function_ref<bool(Node&)> visit) {
    const auto wanted = [&](const Node& met) { return !self().would_spare(met); };
    for (list& each : lists_) {
      age_order<Node, Policy> walk(each.sublists(), now(0));
      for (std::size_t step = 0; walk && step < depth; ++step) {
        if (Node* const met = walk.next(wanted); met != nullptr && !visit(*met)) return;
      }
    }
  }

  /// First what would be spared; then frequent before recent; then the newest.
  [[nodiscard]] std::uint32_t rank_of(Node& member) noexcept {
    constexpr unsigned age_bits = 30;
    const view home = lock_member(member);
    // What a pin keeps off its list is in use now.
    const std::uint32_t age =
        member.is_linked() ? ticks_between(now(home.index()), member.stamp) : 0;
    const std::uint32_t group =
        (self().would_spare(member) ? 0U : 2U) + (home.name() == arc_list::frequent ? 0U : 1U);
    return (group << age_bits) | std::min(age, (1U << age_bits) - 1);
  }

 protected:
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr std::uint32_t most_clock_batch = 64;
  using view = typename list::view;

  list& of(arc_list name) noexcept { return lists_[number_of(name)]; }
  list& recent() noexcept { return lists_[0]; }
  list& frequent() noexcept { return lists_[1]; }
  std::size_t home_for(hash_bits hash) noexcept { return recent().sublists().select(hash); }

  /// Time is counted in new keys. These three read it as the sublist `home` knows it.
  std::uint32_t now(std::size_t home) noexcept {
    return arrivals_.now(recent().summary(home).pending_arrivals);
  }
  std::uint32_t tick(std::size_t home) noexcept {
    return arrivals_.tick(recent().summary(home).pending_arrivals, clock_batch_.load(relaxed));
  }
  std::uint32_t evictions_from(arc_list name, std::size_t home) noexcept {
    return evictions_[number_of(name)].now(of(name).summary(home).pending_evictions);
  }

  /// A real-valued target as a weight. The largest capacities round up to more than fits.
  static std::size_t to_weight(double target) noexcept {
    constexpr std::size_t most = ~std::size_t{0};
    return target < static_cast<double>(most) ? static_cast<std::size_t>(target) : most;
  }

  /// The number of entries, to within a 64th: the scale for everything approximate.
  [[nodiscard]] std::size_t scale() const noexcept { return scale_.load(relaxed); }

  void rescale(std::size_t entries) noexcept {
    if (entries - scale() + (entries / 64) > entries / 32) set_scale(entries);
  }

  void count_ghost_hit(arc_list name, std::size_t home) noexcept {
    of(name).summary(home).ghost_hits.fetch_add(1, relaxed);
  }

  void describe_lists(cache_stats& stats) noexcept {
    for (list& each : lists_) each.describe(stats);
  }

  /// Locks the sublist that an entry belongs to; empty once it has left the cache.
  [[nodiscard]] std::optional<view> lock_home(Node& member,
                                              site caller = site::current()) noexcept {
    for (arc_list name{}; (name = member.list.load(relaxed)) != arc_list::none;) {
      view locked = of(name).lock(member.sublist_index(), caller);
      if (member.list.load(relaxed) == name) return locked;
    }
    return std::nullopt;
  }

  /// The same for an entry that cannot leave, since its index chain is locked.
  [[nodiscard]] view lock_member(Node& member, site caller = site::current()) noexcept {
    for (;;) {
      const arc_list name = member.list.load(relaxed);
      view locked = of(name).lock(member.sublist_index(), caller);
      if (member.list.load(relaxed) == name) [[likely]] {
        return locked;
      }
    }
  }

  /// Moves an entry of the locked recent sublist to frequent, and returns that sublist locked.
  view promote(view& from, Node& member, site caller = site::current()) noexcept {
    view to = frequent().lock(from.index(), caller);
    from.leave(member);
    to.enter(member, now(from.index()));
    return to;
  }

  /// Ends a parking. `is_held_off` says whether the algorithm has its own reason not to link it.
  void unpark_unless(Node& member, std::predicate auto is_held_off) noexcept {
    std::optional<view> home = lock_home(member);
    member.status.unpark();
    if (home && !member.is_linked() && !is_held_off()) home->link(member, now(home->index()));
  }

 private:
  friend Algorithm;
  friend cache_inspector;

  /// A sublist is held for at most `hold_limit` entries at a time.
  arc_lists(std::size_t sublists, std::size_t hold_limit)
      : lists_{list(arc_list::recent, sublists != 0 ? sublists : default_sublists(), totals_[0]),
               list(arc_list::frequent, sublist_count(), totals_[1])},
        hold_limit_(hold_limit) {}

  /// How many pinned entries it takes to give up on a list.
  static constexpr std::size_t patience = 16;
  /// For one victim. It bounds the work of a write when all that it meets has been used.
  static constexpr std::size_t most_second_chances = 512;

  struct tail {
    bool operator==(const tail&) const = default;

    arc_list name;
    std::size_t index;
    bool is_overdue = false;
  };

  static std::size_t default_sublists() noexcept { return std::min(stripe_count(), max_sublists); }
  static std::size_t number_of(arc_list name) noexcept { return static_cast<std::size_t>(name); }
  Algorithm& self() noexcept { return static_cast<Algorithm&>(*this); }

  [[ARCLINE_NOINLINE]] void set_scale(std::size_t entries) noexcept {
    scale_.store(entries, relaxed);
    const std::size_t batch = entries / std::max<std::size_t>(1024, 8 * sublist_count());
    clock_batch_.store(static_cast<std::uint32_t>(std::min<std::size_t>(batch, most_clock_batch)),
                       relaxed);
    for (list& each : lists_) each.set_stamp_slack(static_cast<std::uint32_t>(entries / 128));
  }

  /// What has stood in the way of one eviction.
  struct setbacks {
    arc_list avoided = arc_list::none;
    std::uint16_t chances_left = most_second_chances;
    std::uint8_t refusals = 0;
  };

  /// If one list offers only pins, or only entries that deserve a second chance, it turns to the
  /// other. If that does the same, it gives up in the first case, and takes the oldest entry anyway
  /// in the second.
  template <evictor_for<Node> Evictor>
  bool evict_from_tails(const arrival& plan, Evictor& evictor) noexcept {
    setbacks met;
    for (tail from = choose_tail(plan, met); from.index != list::no_sublist;) {
      const tail held = from;
      view locked = of(held.name).lock(held.index);
      for (std::size_t steps = hold_limit_; steps > 0 && from == held; --steps) {
        if (Node* const oldest = locked.nodes().oldest()) {
          locked.prefetch_ahead();
          const bool is_spared =
              held.is_overdue ? !self().is_overdue(*oldest) : self().would_spare(*oldest);
          if (is_spared && met.chances_left > 0) {
            if (held.is_overdue) [[unlikely]] {
              pass_over(locked, *oldest, verdict::busy);
            } else {
              self().give_second_chance(locked, *oldest, now(plan.home));
            }
            if (--met.chances_left == 0 && met.avoided == arc_list::none) {
              met = {held.name, most_second_chances / 8};
            } else if (held.name == arc_list::frequent && !held.is_overdue && steps > 1) {
              continue;  // That changed no weight, so the choice stands.
            }
          } else if (const verdict answer = evictor.judge(*oldest, elements_of(locked.nodes()));
                     answer == verdict::taken) [[likely]] {
            evict_with_ghost(locked, *oldest);
            if (evictor.collect(*oldest)) [[likely]] {
              return true;
            }
            met.chances_left = std::max<std::uint16_t>(met.chances_left, most_second_chances / 8);
          } else if (pass_over(locked, *oldest, answer) &&
                     ++met.refusals >= std::min(patience, locked.nodes().size())) {
            if (met.avoided != arc_list::none) return false;
            met = {held.name, met.chances_left};
            if (held.name == arc_list::frequent) {
              frequent_refused_at_.store(now(plan.home), relaxed);
            }
          }
        }
        from = choose_tail(plan, met);
      }
    }
    return false;
  }

  [[ARCLINE_NOINLINE]] tail choose_tail(arrival plan, setbacks met) noexcept {
    const std::uint32_t time = now(plan.home);
    arc_list name =
        met.avoided != arc_list::none ? other_than(met.avoided) : self().victim_list(plan);
    if (met.avoided == arc_list::none) {
      if (is_frequent_resting(time)) {
        name = arc_list::recent;
      } else if (const std::optional<std::size_t> overdue = self().overdue_sublist(time)) {
        return {arc_list::frequent, *overdue, true};
      }
    }
    const std::size_t index = of(name).old_enough(plan.home, time);
    if (index != list::no_sublist) return {name, index};
    return {other_than(name), of(other_than(name)).old_enough(plan.home, time)};
  }

  /// A frequent list that is all pinned stays so, since newcomers go to recent. It is left alone
  /// for a while, or every eviction would go through its pins again.
  [[nodiscard]] bool is_frequent_resting(std::uint32_t time) const noexcept {
    const std::uint32_t refused_at = frequent_refused_at_.load(relaxed);
    return refused_at != 0 &&
           ticks_between(time, refused_at) < std::min<std::size_t>(scale() / 64, 256);
  }

  /// Recent's sublist comes before frequent's, so that an entry cannot slip past by being promoted.
  template <evictor_for<Node> Evictor>
  [[ARCLINE_NOINLINE]] bool sweep_lists(Evictor& evictor, sweep& place,
                                        bool leaves_ghosts) noexcept {
    while (place.sublists_done < 2 * sublist_count()) {
      view locked = lists_[place.sublists_done % 2].lock(place.sublists_done / 2);
      for (std::size_t steps = hold_limit_; steps > 0; --steps, --place.unseen) {
        place.unseen = std::min(place.unseen, locked.nodes().size());
        if (place.unseen == 0) {
          const bool is_all_pinned = locked.nodes().size() <= place.pinned;
          if (is_all_pinned) place.pinned_weight += locked.summary().weight.load(relaxed);
          place = {place.pinned_weight, place.has_passed_busy, place.sublists_done + 1};
          break;
        }
        Node& oldest = *locked.nodes().oldest();
        const verdict answer = evictor.judge(oldest, elements_of(locked.nodes()));
        if (answer != verdict::taken) {
          pass_over(locked, oldest, answer);
          place.pinned += answer == verdict::pinned ? 1 : 0;
          place.has_passed_busy |= answer == verdict::busy;
          continue;
        }
        if (leaves_ghosts) {
          evict_with_ghost(locked, oldest);
        } else {
          locked.expel(oldest);
          if (evictor.cause() == removal_cause::evicted) {
            add_unshared(locked.summary().evictions, 1);
          }
        }
        if (evictor.collect(oldest)) {
          --place.unseen;
          return true;
        }
      }
    }
    return false;
  }

  void evict_with_ghost(view& locked, Node& victim, bool is_usual = false) noexcept {
    sublist_summary<Node>& own = locked.summary();
    const arc_list name = locked.name();
    locked.expel_oldest(victim, is_usual);
    add_unshared(own.evictions, 1);
    batched_clock& clock = evictions_[number_of(name)];
    const std::uint32_t count = clock.tick(own.pending_evictions, clock_batch_.load(relaxed));
    if (self().remember(name, locked.index(), victim, count)) add_unshared(own.dropped_ghosts, 1);
  }

  /// True if the entry will be met again.
  [[ARCLINE_NOINLINE]] bool pass_over(view& locked, Node& oldest, verdict answer) noexcept {
    locked.unlink(oldest);
    if (answer != verdict::parked) locked.link(oldest, now(locked.index()));
    return answer != verdict::parked;
  }

  // Every eviction reads these two lines, and each sublist writes them now and then.
  alignas(cache_line_size) batched_clock arrivals_;
  std::array<batched_clock, 2> evictions_;
  alignas(cache_line_size) std::array<list_total, 2> totals_;

  alignas(cache_line_size) std::array<list, 2> lists_;
  std::size_t hold_limit_;
  std::atomic<std::size_t> scale_{0};
  std::atomic<std::uint32_t> clock_batch_{0};
  std::atomic<std::uint32_t> frequent_refused_at_{0};
};

}  // namespace arcline::detail
