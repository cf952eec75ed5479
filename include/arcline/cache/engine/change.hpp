#pragma once

#include <cstddef>
#include <limits>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/evictor.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/cache/replacement/arc_lists.hpp>
#include <arcline/platform/cpu.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// One change to the cache. It gathers the weight and the entries that the change frees, and its
/// destructor returns the first and announces the second: so the books balance whatever throws,
/// and the listener finds the change complete and no lock held.
template <some_cache_core Core>
class change : immovable {
  using node = typename Core::node;
  using entry = typename Core::entry;
  using item = typename Core::item;
  using chain = typename Core::chain;
  using hold = typename Core::algorithm::hold;

 public:
  explicit change(Core& core) noexcept : core_(core), evictor_(core) {}

  ~change() {
    core_.room.settle(entries_added_, credit_);
    const std::size_t entries = core_.room.entries();
    if (has_added()) core_.index.grow_towards(entries);
    core_.replacement.settle(entries);
    if (evictor_.examined() != 0) core_.counters.add(cache_event::examined, evictor_.examined());
    if (core_.reclaim_thread && has_added()) core_.reclaim_thread->wake();
    if (core_.notice_thread) {
      post_departures();
    } else if (removed_.front() != nullptr) {
      // Whoever erases a value expects its resources back now.
      core_.announce_and_retire(removed_, has_erased_);
    }
  }

  /// Weight that is charged to the budget but is no entry's.
  [[nodiscard]] std::size_t credit() const noexcept { return credit_; }
  [[nodiscard]] bool has_added() const noexcept { return weight_added_ != 0; }

  /// Raises the credit to `needed`, if the budget has that much left.
  bool try_fund(std::size_t needed, ceiling up_to) noexcept {
    if (credit_ >= needed) return true;
    if (!core_.room.try_grant(needed - credit_, up_to)) return false;
    credit_ = needed;
    return true;
  }

  void pay_for(const node& added) noexcept {
    credit_ -= added.weight();
    ++entries_added_;
    weight_added_ = added.weight();
  }

  /// Raises the credit to `needed`, within the capacity. False if first all that is left is pinned.
  bool evict_for(std::size_t needed, const arrival& plan) noexcept {
    return evict({.needed = needed}, plan);
  }

  /// Evicts `most` entries, or fewer if that covers the excess. False as above.
  bool evict_excess(std::size_t most) noexcept {
    return evict({.most = most}, core_.no_arrival(static_cast<hash_bits>(thread_random())));
  }

  /// Evicts the next entries of a sweep that are not pinned, `most` at most. False at its end.
  bool evict_next(sweep& place, std::size_t most) noexcept {
    return take_next(place, most, removal_cause::evicted, evictor_);
  }

  /// The same, but it erases them, pinned or not.
  bool erase_next(sweep& place, std::size_t most) noexcept {
    auto take = [&](const auto& /*sublist*/, node& oldest) noexcept {
      chain locked = core_.index.try_lock(oldest.hash);
      if (!locked) return verdict::busy;
      oldest.status.mark_removed();
      locked.remove(locked.find(oldest.hash, item(static_cast<entry&>(oldest))));
      return verdict::taken;
    };
    return take_next(place, most, removal_cause::erased, take);
  }

  /// Removes an entry, or cancels a load. True if there was an entry.
  bool remove(chain& locked, typename chain::position at, removal_cause cause) noexcept {
    if (!at) return false;
    entry* const old = at.item().entry();
    locked.remove(at);
    if (old != nullptr) withdraw(*old, cause);
    return old != nullptr;
  }

  /// Erases every entry and cancels every load of a chain.
  void erase_all(chain& locked) noexcept {
    locked.for_each([&](item each) {
      if (entry* const old = each.entry()) withdraw(*old, removal_cause::erased);
    });
    locked.remove_if([](item /*each*/) { return true; });
  }

  /// Evicts every entry of a chain that has no pin.
  void evict_all(chain& locked) noexcept {
    locked.remove_if([&](item each) {
      entry* const old = each.entry();
      const auto is_unpinned = [&] { return evictor_.claim(*old); };
      if (old == nullptr ||
          core_.replacement.lists().remove_if(*old, is_unpinned) == arc_list::none) {
        return false;
      }
      core_.counters.add(cache_event::eviction);
      collect(*old, removal_cause::evicted);
      return true;
    });
  }

  /// Takes charge of an entry that has left the index and its list.
  void collect(node& removed, removal_cause cause) noexcept {
    credit_ += removed.weight();
    --entries_added_;
    has_erased_ |= cause == removal_cause::erased;
    removed.set_cause(cause);
    removed_.push_back(removed);
  }

 private:
  /// A writer's need or, without one, the excess. It is data and not a function, so that `evict`
  /// is compiled once.
  struct goal {
    std::size_t needed = 0;
    std::size_t most = std::numeric_limits<std::size_t>::max();
  };

  bool is_met(const goal& aim) noexcept {
    if (aim.needed != 0) return try_fund(aim.needed, ceiling::capacity);
    return aim.most == 0 || credit_ >= core_.room.excess();
  }

  /// The step of eviction in both reclaim modes.
  [[gnu::noinline, gnu::flatten]] bool evict(goal aim, const arrival& plan) noexcept {
    hold held(core_.evict_batch_limit);
    for (bool done = is_met(aim); !done;) {
      const auto victim = core_.replacement.evict(plan, held, evictor_);
      if (victim.node == nullptr) {
        core_.counters.add(cache_event::evict_not_enough);
        return false;
      }
      core_.counters.add(cache_event::eviction);
      collect(*victim.node, removal_cause::evicted);
      --aim.most;
      done = is_met(aim);
      if (done) held.release();
      core_.replacement.remember(victim);
    }
    return true;
  }

  template <victim_judge<node, typename Core::policy_type> Judge>
  bool take_next(sweep& place, std::size_t most, removal_cause cause, Judge& judge) noexcept {
    hold held(core_.evict_batch_limit);
    for (; most > 0; --most) {
      node* const taken = core_.replacement.lists().take_next(place, held, judge).node;
      if (taken == nullptr) return false;
      if (cause == removal_cause::evicted) core_.counters.add(cache_event::eviction);
      collect(*taken, cause);
    }
    return true;
  }

  void withdraw(entry& old, removal_cause cause) noexcept {
    old.status.mark_removed();
    core_.replacement.lists().remove(old);
    collect(old, cause);
  }

  /// A writer waits only now, when its load is finished and it holds nothing of the cache's.
  [[gnu::noinline]] void post_departures() noexcept {
    if (has_added() || removed_.front() != nullptr) core_.note_own_change();
    if (removed_.front() != nullptr) core_.notice_thread->post(removed_);
    if (has_added() && core_.notice_thread->holds_back_this_thread()) {
      const auto turn = core_.notice_thread->take_turn(weight_added_);
      core_.counters.add(cache_event::backlog_wait);
      // The backlog cannot fall while the listener waits for this thread's loader.
      core_.notice_thread->wait_at_gate(turn, [&] {
        return core_.waiting.waits_for_this_thread(core_.notice_thread->thread_id());
      });
    }
  }

  Core& core_;
  evictor<Core> evictor_;
  std::size_t credit_ = 0;
  std::ptrdiff_t entries_added_ = 0;
  std::size_t weight_added_ = 0;
  bool has_erased_ = false;
  node_queue<node> removed_;
};

}  // namespace arcline::detail
