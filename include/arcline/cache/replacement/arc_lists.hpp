#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <source_location>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/replacement/resident_list.hpp>
#include <arcline/multilist.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

/// The engine's answer when a replacement offers it a victim.
enum class verdict : std::uint8_t {
  taken,   ///< It is out of the index, and the caller's to dispose of.
  parked,  ///< Pinned by count: it stays off its list until the last release.
  pinned,  ///< Pinned by a slot. Slots are few, so it just goes round.
  busy,    ///< Its index chain is locked.
};

template <class Judge, class Node, class Policy>
concept victim_judge = requires(
    Judge judge, const typename multilist<Node, Policy>::locked_sublist& sublist, Node& node) {
  { judge(sublist, node) } noexcept -> std::same_as<verdict>;
};

/// How far one round of all the sublists has got. It meets as many entries as a sublist has
/// when its turn comes, so other threads' writes cannot keep it going. It misses any that is moved
/// behind those meanwhile.
struct sweep {
  static constexpr std::size_t not_counted = std::numeric_limits<std::size_t>::max();

  std::size_t first = 0;
  bool waits_for_busy = true;  ///< Or else passes over such an entry.
  bool passed_busy = false;
  std::size_t sublists_done = 0;
  std::size_t unseen = not_counted;
};

/// The recent and frequent lists, and the ways of moving through them that both replacements
/// share. An entry keeps one sublist number for life, on either list.
///
/// Locking: a thread may hold recent's sublist and then frequent's of the same number.
template <cache_node Node, complete_policy Policy>
class residents {
  static constexpr auto relaxed = std::memory_order_relaxed;
  using site = std::source_location;

 public:
  using list = resident_list<Node, Policy>;
  using view = typename list::view;
  using hold = typename list::hold;

  struct victim {
    Node* node = nullptr;  ///< Null if every entry is pinned.
    arc_list from = arc_list::none;
    std::uint32_t stamp = 0;
  };

  explicit residents(std::size_t sublists)
      : recent_(arc_list::recent, sublists, slack_),
        frequent_(arc_list::frequent, recent_.sublists().sublist_count(), slack_) {}

  list& operator[](arc_list name) noexcept {
    return name == arc_list::recent ? recent_ : frequent_;
  }

  [[nodiscard]] std::size_t sublist_count() noexcept { return recent_.sublists().sublist_count(); }
  [[nodiscard]] std::size_t home_for(hash_bits hash) noexcept {
    return recent_.sublists().select(hash);
  }

  /// Time is counted in new keys.
  [[nodiscard]] std::uint32_t now() const noexcept { return clock_.now(); }
  void tick() noexcept { clock_.tick(clock_batch()); }

  /// The number of entries, to within a 64th: the scale for everything approximate.
  [[nodiscard]] std::size_t scale() const noexcept { return scale_.load(relaxed); }
  [[nodiscard]] std::uint32_t clock_batch() const noexcept {
    return static_cast<std::uint32_t>(std::min<std::size_t>(scale() / 1024, 64));
  }

  void rescale(std::size_t entries) noexcept {
    if (ticks_between(entries, scale()) <= entries / 64) return;
    scale_.store(entries, relaxed);
    slack_.ticks.store(static_cast<std::uint32_t>(entries / 256), relaxed);
  }

  /// Lets a list's reported weight be wrong by this much in all.
  void allow_weight_error(std::size_t error) noexcept {
    slack_.weight.store(error / sublist_count(), relaxed);
  }

  /// Locks the sublist that an entry belongs to; empty once it has left the cache.
  [[nodiscard]] std::optional<view> lock_home(Node& node, site caller = site::current()) noexcept {
    for (arc_list name{}; (name = node.list.load(relaxed)) != arc_list::none;) {
      view locked = (*this)[name].lock(node.sublist_index(), caller);
      if (node.list.load(relaxed) == name) return locked;
    }
    return std::nullopt;
  }

  /// Returns the list that the entry was on.
  arc_list remove(Node& node) noexcept {
    return remove_if(node, [] { return true; });
  }

  /// The same if `may_go`, which runs under the sublist's lock; and else `none`.
  arc_list remove_if(Node& node, std::predicate auto may_go) noexcept {
    std::optional<view> home = lock_home(node);
    if (!home || !may_go()) return arc_list::none;
    expel(*home, node);
    return home->name();
  }

  /// Moves an entry of the locked recent sublist to frequent, and returns that sublist locked.
  view promote(view& recent, Node& node, site caller = site::current()) noexcept {
    view frequent = frequent_.lock(recent.nodes().index(), caller);
    recent.leave(node);
    frequent.enter(node, now());
    return frequent;
  }

  /// Ends a parking. `held_off` says whether the replacement has its own reason not to link it.
  void unpark(Node& node, std::predicate auto held_off) noexcept {
    std::optional<view> home = lock_home(node);
    node.status.unpark();
    if (home && !node.is_linked() && !held_off()) home->link(node, now());
  }

  /// Evicts one entry. `choose` names the list to take from; `reprieve` may move the oldest entry
  /// elsewhere instead, and says whether it did.
  template <victim_judge<Node, Policy> Judge, std::invocable Choose,
            std::predicate<view&, Node&, std::uint32_t> Reprieve>
  victim evict(std::size_t home, hold& held, Judge& judge, Choose choose,
               Reprieve reprieve) noexcept {
    arc_list refused = arc_list::none;
    const auto preferred = [&] {
      if (refused != arc_list::none) return other_than(refused);
      return frequent_is_resting() ? arc_list::recent : choose();
    };
    for (;;) {
      const victim found = take_from_tails(home, held, judge, preferred, reprieve);
      if (found.node != nullptr) return found;
      if (found.from == arc_list::none || refused != arc_list::none) break;
      refused = found.from;
      if (refused == arc_list::frequent) frequent_refused_at_.store(now(), relaxed);
    }
    return take_any(home, held, judge);
  }

  /// Offers the entries of a sweep until one is taken, or the sweep ends. Recent's sublist comes
  /// before frequent's, so that an entry cannot slip past by being promoted.
  template <victim_judge<Node, Policy> Judge>
  [[gnu::noinline]] victim take_next(sweep& place, hold& held, Judge& judge) noexcept {
    for (backoff waiting; place.sublists_done < 2 * sublist_count();) {
      const arc_list name = place.sublists_done % 2 == 0 ? arc_list::recent : arc_list::frequent;
      view& locked =
          held.on((*this)[name], (place.first + (place.sublists_done / 2)) % sublist_count());
      place.unseen = std::min(place.unseen, locked.nodes().size());
      if (place.unseen == 0) {
        ++place.sublists_done;
        place.unseen = sweep::not_counted;
        continue;
      }
      Node& oldest = *locked.nodes().oldest();
      const verdict answer = judge(locked.nodes(), oldest);
      if (answer == verdict::busy && place.waits_for_busy) {
        held.release();
        waiting.pause();
        continue;
      }
      --place.unseen;
      place.passed_busy |= answer == verdict::busy;
      carry_out(answer, locked, oldest);
      if (answer == verdict::taken) return {&oldest, name, oldest.stamp};
    }
    return {};
  }

 private:
  /// How many pinned entries it takes to give up on a list.
  static constexpr std::size_t patience = 16;

  template <victim_judge<Node, Policy> Judge>
  [[gnu::noinline]] victim take_any(std::size_t first, hold& held, Judge& judge) noexcept {
    for (backoff waiting;; waiting.pause()) {
      sweep place{.first = first, .waits_for_busy = false};
      const victim found = take_next(place, held, judge);
      if (found.node != nullptr || !place.passed_busy) return found;
      held.release();
    }
  }

  /// Without a victim, `from` names the list whose pins stood in the way, if one did.
  template <victim_judge<Node, Policy> Judge, std::invocable Choose,
            std::predicate<view&, Node&, std::uint32_t> Reprieve>
  victim take_from_tails(std::size_t home, hold& held, Judge& judge, Choose choose,
                         Reprieve& reprieve) noexcept {
    // A hit or a miss pays for a few reprieves at most, and a pin for each parking. The limit on
    // steps is for readers that keep paying as fast as this loop collects.
    std::size_t refusals = 0;
    const std::uint32_t time = now();
    for (std::size_t steps = (5 * scale()) + 64; steps > 0; --steps) {
      arc_list name = choose();
      auto tail = (*this)[name].old_enough(home, time);
      if (!tail) {
        name = other_than(name);
        tail = (*this)[name].old_enough(home, time);
      }
      if (!tail) break;

      view& locked = held.on((*this)[name], tail->index);
      Node* const oldest = first_unspared(locked, reprieve, time);
      if (oldest == nullptr) continue;
      const verdict answer = judge(locked.nodes(), *oldest);
      carry_out(answer, locked, *oldest);
      if (answer == verdict::taken) return {oldest, name, oldest->stamp};
      if (answer != verdict::parked && ++refusals >= std::min(patience, locked.nodes().size())) {
        return {nullptr, name};
      }
    }
    return {};
  }

  /// Null if the list and the sublist should be chosen afresh. Going round frequent changes no
  /// weight and little else, so a few entries may do that first.
  template <std::predicate<view&, Node&, std::uint32_t> Reprieve>
  static Node* first_unspared(view& locked, Reprieve& reprieve, std::uint32_t time) noexcept {
    for (int left = locked.name() == arc_list::frequent ? 8 : 1; left > 0; --left) {
      locked.advance_scout();
      Node* const oldest = locked.nodes().oldest();
      if (oldest == nullptr || !reprieve(locked, *oldest, time)) return oldest;
    }
    return nullptr;
  }

  /// A frequent list that is all pinned stays so, since newcomers go to recent. It is left alone
  /// for a while, or every eviction would go through its pins again.
  [[nodiscard]] bool frequent_is_resting() const noexcept {
    const std::uint32_t refused_at = frequent_refused_at_.load(relaxed);
    return refused_at != 0 &&
           ticks_between(now(), refused_at) < std::min<std::size_t>(scale() / 64, 256);
  }

  static void expel(view& locked, Node& node) noexcept {
    locked.leave(node);
    node.list.store(arc_list::none, relaxed);
  }

  void carry_out(verdict answer, view& locked, Node& oldest) noexcept {
    if (answer == verdict::taken) {
      expel(locked, oldest);
    } else if (answer == verdict::parked) {
      locked.unlink(oldest);
    } else {
      locked.requeue(oldest, now());
    }
  }

  list_slack slack_;
  std::atomic<std::size_t> scale_{0};  // These two are relaxed: they only steer.
  std::atomic<std::uint32_t> frequent_refused_at_{0};
  batched_clock clock_;
  list recent_;
  list frequent_;
};

}  // namespace arcline::detail
