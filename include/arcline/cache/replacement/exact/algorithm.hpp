#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/cache/replacement/arc_lists.hpp>
#include <arcline/cache/replacement/exact/ghosts.hpp>
#include <arcline/cache/replacement/exact/rules.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline {
namespace detail {

/// The usage is the number of users now, under the lock of the entry's sublist.
template <complete_policy Policy>
using exact_node = entry_node<typename Policy::list, std::uint32_t>;

/// Applies `exact_rules` to the lists, as ZFS does: an entry in use is off its list, and the last
/// user puts it back as the newest. Its atomics are relaxed, as its base's are.
template <complete_policy Policy>
class exact_algorithm
    : public arc_lists<exact_algorithm<Policy>, exact_node<Policy>, Policy, arc_list> {
  using base = arc_lists<exact_algorithm, exact_node<Policy>, Policy, arc_list>;
  using base::frequent, base::recent, base::relaxed;
  using typename base::view;
  friend base;

 public:
  using typename base::arrival;
  using typename base::node;

  explicit exact_algorithm(const engine_options& options)
      : base(options.sublists, options.evict_batch_limit),
        capacity_(static_cast<double>(options.capacity)),
        ghosts_(this->sublist_count()) {}

  [[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] void on_pin(node& used) noexcept {
    std::optional<view> home = this->lock_home(used);
    if (!home) return;
    ++used.usage;
    if (home->name() == arc_list::recent) {
      this->promote(*home, used).unlink(used);
    } else if (used.is_linked()) {
      home->unlink(used);
    }
  }

  [[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] void on_release(node& used) noexcept {
    std::optional<view> home = this->lock_home(used);
    if (home && --used.usage == 0) home->link(used, this->now(home->index()));
  }

  void unpark(node& parked) noexcept {
    this->unpark_unless(parked, [&] { return parked.usage != 0; });
  }

  void prefetch(hash_bits /*hash*/) const noexcept {}
  void on_unfilled_miss(hash_bits /*hash*/) noexcept {}

  arrival no_arrival(hash_bits hash) noexcept { return {this->home_for(hash), arc_list::none}; }

  [[ARCLINE_NOINLINE]] arrival expect(const node& newcomer) noexcept {
    const exact_rules::counts ghosts = ghosts_.sizes();
    const arrival plan{this->home_for(newcomer.hash), ghosts_.recall(newcomer.hash)};
    this->tick(plan.home);
    if (plan.ghost == arc_list::none) return plan;
    set_target(exact_rules::adapted_target(target(), plan.ghost, ghosts,
                                           static_cast<double>(newcomer.weight()),
                                           capacity_.load(relaxed)));
    return plan;
  }

  void admit(node& newcomer, const arrival& plan) noexcept {
    const bool has_ghost = plan.ghost != arc_list::none;
    if (has_ghost) this->count_ghost_hit(plan.ghost, plan.home);
    enter_in_use(newcomer, has_ghost ? arc_list::frequent : arc_list::recent, plan.home);
    drop_surplus_ghosts();
  }

  /// A write to a cached key is a second use of it.
  void replace(node& old, node& successor) noexcept {
    this->remove(old);
    enter_in_use(successor, arc_list::frequent, this->home_for(successor.hash));
  }

  void settle(std::size_t entries) noexcept {
    this->rescale(entries);
    drop_surplus_ghosts();
  }

  void set_capacity(std::size_t capacity) noexcept {
    capacity_.store(static_cast<double>(capacity), relaxed);
    set_target(std::min(target(), static_cast<double>(capacity)));
  }

  /// The ghosts have gone already, but for as many as there are pinned entries.
  void forget() noexcept { set_target(0); }
  void trim() noexcept { ghosts_.trim(); }

  [[nodiscard]] bool would_spare(const node& /*member*/) const noexcept { return false; }

  void describe(cache_stats& stats) noexcept {
    this->describe_lists(stats);
    stats.target = base::to_weight(target());
    ghosts_.describe(stats);
  }

 private:
  [[nodiscard]] double target() const noexcept { return target_.value.load(relaxed); }
  void set_target(double weight) noexcept { target_.value.store(weight, relaxed); }

  static std::optional<std::size_t> overdue_sublist(std::uint32_t /*time*/) noexcept { return {}; }
  static bool is_overdue(const node& /*member*/) noexcept { return false; }

  arc_list victim_list(const arrival& plan) noexcept {
    const auto weight = static_cast<double>(recent().weight_seen_from(plan.home));
    return exact_rules::victim_list(weight, target(), plan.ghost);
  }

  void give_second_chance(view& /*locked*/, node& /*oldest*/, std::uint32_t /*time*/) noexcept {}

  bool remember(arc_list name, std::size_t /*home*/, const node& victim,
                std::uint32_t /*evictions*/) noexcept {
    ghosts_.remember(victim.hash, name);
    return false;
  }

  [[ARCLINE_NOINLINE]] void enter_in_use(node& newcomer, arc_list name, std::size_t home) noexcept {
    view locked = this->of(name).lock(home);
    newcomer.usage = 1;
    locked.enter(newcomer, this->now(home));
    locked.unlink(newcomer);
  }

  [[ARCLINE_NOINLINE]] void drop_surplus_ghosts() noexcept {
    for (;;) {
      const arc_list surplus = exact_rules::surplus_ghosts(
          {recent().reported_entries(), frequent().reported_entries()}, ghosts_.sizes());
      if (surplus == arc_list::none || !ghosts_.drop_oldest(surplus)) return;
    }
  }

  std::atomic<double> capacity_;
  padded<std::atomic<double>> target_;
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
