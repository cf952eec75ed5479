#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/replacement/arc_lists.hpp>
#include <arcline/cache/replacement/exact/ghosts.hpp>
#include <arcline/cache/replacement/exact/rules.hpp>
#include <arcline/cache/replacement/replacement.hpp>
#include <arcline/cache/stats.hpp>

namespace arcline {
namespace detail {

/// Applies `exact_rules` to the lists, as ZFS does: an entry in use is off its list, and the last
/// user puts it back as the newest. The target and the capacity that bounds it are relaxed, and
/// are updated by a load and a store: a race loses one step of a heuristic.
template <complete_policy Policy>
class exact_algorithm {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  /// The usage is the number of users now, under the lock of the entry's sublist.
  using node = entry_node<typename Policy::list, std::uint32_t>;
  using hold = typename residents<node, Policy>::hold;
  using victim = typename residents<node, Policy>::victim;

  exact_algorithm(std::size_t capacity, std::size_t sublists)
      : capacity_(static_cast<double>(capacity)),
        lists_(sublists),
        ghosts_(lists_.sublist_count()) {}

  void on_pin(node& used) noexcept {
    std::optional<view> home = lists_.lock_home(used);
    if (!home) return;
    ++used.usage;
    if (home->name() == arc_list::recent) {
      lists_.promote(*home, used).unlink(used);
    } else if (used.is_linked()) {
      home->unlink(used);
    }
  }

  void on_release(node& used) noexcept {
    std::optional<view> home = lists_.lock_home(used);
    if (home && --used.usage == 0) home->link(used, lists_.now());
  }

  void unpark(node& parked) noexcept {
    lists_.unpark(parked, [&] { return parked.usage != 0; });
  }

  void anticipate(hash_bits /*hash*/) const noexcept {}

  [[gnu::noinline]] arrival expect(const node& newcomer) noexcept {
    lists_.tick();
    const exact_rules::counts ghosts = ghosts_.sizes();
    arrival plan{.home = lists_.home_for(newcomer.hash), .ghost = ghosts_.recall(newcomer.hash)};
    if (plan.ghost == arc_list::none) return plan;
    target_.value.store(exact_rules::adapted_target(target(), plan.ghost, ghosts,
                                                    static_cast<double>(newcomer.weight()),
                                                    capacity_.load(relaxed)),
                        relaxed);
    return plan;
  }

  template <victim_judge<node, Policy> Judge>
  victim evict(const arrival& plan, hold& held, Judge& judge) noexcept {
    return lists_.evict(
        plan.home, held, judge, [&] { return victim_list(plan); },
        [](view& /*locked*/, node& /*oldest*/, std::uint32_t /*now*/) { return false; });
  }

  void remember(const victim& gone) noexcept { ghosts_.remember(gone.node->hash, gone.from); }

  [[gnu::noinline]] arc_list admit(node& newcomer, const arrival& plan) noexcept {
    enter_in_use(newcomer, plan.ghost == arc_list::none ? arc_list::recent : arc_list::frequent,
                 plan.home);
    return plan.ghost;
  }

  /// A write to a cached key is a second use of it.
  [[gnu::noinline]] void succeed(node& old, node& successor) noexcept {
    lists_.remove(old);
    enter_in_use(successor, arc_list::frequent, lists_.home_for(successor.hash));
  }

  void settle(std::size_t entries) noexcept {
    lists_.rescale(entries);
    for (;;) {
      const arc_list surplus =
          exact_rules::surplus_ghosts({lists_[arc_list::recent].reported_entries(),
                                       lists_[arc_list::frequent].reported_entries()},
                                      ghosts_.sizes());
      if (surplus == arc_list::none || !ghosts_.drop_oldest(surplus)) return;
    }
  }

  void set_capacity(std::size_t capacity) noexcept {
    capacity_.store(static_cast<double>(capacity), relaxed);
    target_.value.store(std::min(target(), static_cast<double>(capacity)), relaxed);
  }

  /// The ghosts have gone already: an empty cache is allowed none.
  void forget() noexcept { target_.value.store(0, relaxed); }

  [[nodiscard]] arc_list next_victim_list() noexcept { return victim_list({}); }
  [[nodiscard]] bool would_spare(const node& /*member*/) const noexcept { return false; }

  void describe(cache_stats& stats) noexcept {
    const exact_rules::counts ghosts = ghosts_.sizes();
    stats.recent.ghosts = ghosts.recent;
    stats.frequent.ghosts = ghosts.frequent;
    stats.deleted = ghosts_.dropped();
    stats.target = to_weight(target());
  }

  residents<node, Policy>& lists() noexcept { return lists_; }

 private:
  using view = typename residents<node, Policy>::view;

  [[nodiscard]] double target() const noexcept { return target_.value.load(relaxed); }

  void enter_in_use(node& newcomer, arc_list list, std::size_t home) noexcept {
    view locked = lists_[list].lock(home);
    newcomer.usage = 1;
    locked.enter(newcomer, lists_.now());
    locked.unlink(newcomer);
  }

  arc_list victim_list(const arrival& plan) noexcept {
    const std::size_t recent = lists_[arc_list::recent].weight_seen_from(plan.home);
    return exact_rules::victim_list(static_cast<double>(recent), target(), plan.ghost);
  }

  std::atomic<double> capacity_;
  padded<std::atomic<double>> target_{0.0};
  residents<node, Policy> lists_;
  exact_ghosts<typename Policy::lock> ghosts_;
};

}  // namespace detail

/// The ARC of the paper, as ZFS runs it: every hit takes its sublist's lock twice.
struct exact_arc {
  static constexpr std::string_view name = "exact_arc";

  template <complete_policy Policy>
  using algorithm = detail::exact_algorithm<Policy>;
};

}  // namespace arcline
