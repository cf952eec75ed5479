#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <new>
#include <optional>

#include <arcline/cache/engine/change.hpp>
#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// A change that adds a value: it gets room for the value, and then publishes it.
template <some_cache_core Core>
class writer {
  using entry = typename Core::entry;
  using fresh_entry = typename Core::fresh_entry;
  using item = typename Core::item;
  using chain = typename Core::chain;
  using position = typename chain::position;
  using pin = typename Core::pin;

 public:
  explicit writer(Core& core) noexcept : core_(core), change_(core) {}

  /// Stores `fresh` in place of whatever its key has, provided that `allowed` accepts that item,
  /// which may be empty. The pin is on the new entry, cached or not. If the write is not allowed,
  /// the pin is empty and `fresh` is untouched. `placeholder` is the load that made it, if one did.
  template <std::predicate<item> Allowed>
  [[nodiscard, gnu::flatten]] pin store(fresh_entry& fresh, Allowed allowed,
                                        item placeholder = {}) {
    std::optional<arrival> plan;
    bool keepable = fresh->weight() <= core_.room.capacity();
    // For a key that is plainly new, room is made while its chain is still on its way from memory.
    if (keepable && is_plainly_new(fresh->hash, placeholder) && allowed(placeholder)) {
      keepable = make_room(fresh->weight(), plan.emplace(core_.replacement.expect(*fresh)));
    }
    for (;;) {
      // The old value is pinned while room is made, lest it be evicted for its own successor.
      pin incumbent;
      const on_exit unpin_incumbent([&] { core_.unpin(incumbent); });
      std::size_t needed = fresh->weight();
      {
        chain locked = core_.index.lock(fresh->hash);
        const position at = core_.locate(locked, fresh->key, fresh->hash);
        if (!allowed(at.item())) return {};
        if (!keepable) return reject(locked, at, fresh);

        entry* const old = at.item().entry();
        if (old != nullptr) needed -= std::min(needed, old->weight());
        if (old == nullptr && !plan) plan = core_.replacement.expect(*fresh);
        if (change_.try_fund(needed, ceiling::overflow))
          return publish(locked, at, fresh, plan.value_or(arrival{}));
        if (old != nullptr) incumbent = core_.pin_in_place(*old);
      }
      keepable = make_room(needed, plan ? *plan : core_.no_arrival(fresh->hash));
    }
  }

  /// Whether the value got in. Its handle cannot tell, since it may have been replaced already.
  [[nodiscard]] bool has_stored() const noexcept { return change_.has_added(); }

  [[nodiscard]] static pin hand_out_uncached(fresh_entry& fresh) noexcept {
    fresh->status.hand_out_uncached();
    return {fresh.release(), nullptr};
  }

 private:
  [[nodiscard]] bool is_plainly_new(hash_bits hash, item placeholder) const noexcept {
    if (!placeholder) return core_.index.lacks(hash);
    const auto* const place = core_.index.likely_slot(hash);
    // Relaxed: the chain's lock decides, and this only says whether to make room beforehand.
    return place != nullptr && place->load(std::memory_order_relaxed) == placeholder;
  }

  /// Evicts this write's own share and no more, however far over its capacity the cache is. The
  /// victims are this change's, even when the reclaim thread takes them.
  bool make_room(std::size_t needed, const arrival& plan) noexcept {
    if (!core_.reclaim_thread) {
      if (change_.evict_for(needed, plan)) return true;
    } else if (!change_.try_fund(needed, ceiling::overflow)) {
      wait_for_room(needed, plan);
    }
    return change_.try_fund(needed, ceiling::overflow);
  }

  [[gnu::noinline]] void wait_for_room(std::size_t needed, const arrival& plan) noexcept {
    core_.counters.add(cache_event::reclaim_wait);
    core_.reclaim_thread->serve([&] { change_.evict_for(needed, plan); });
  }

  void admit(entry& newcomer, const arrival& plan) noexcept {
    const arc_list ghost = core_.replacement.admit(newcomer, plan);
    if (ghost == arc_list::recent) core_.counters.add(cache_event::recent_ghost_hit);
    if (ghost == arc_list::frequent) core_.counters.add(cache_event::frequent_ghost_hit);
  }

  pin publish(chain& locked, position at, fresh_entry& fresh, const arrival& plan) {
    entry* const old = at.item().entry();
    if (!at) at = locked.vacancy();
    if (!at) raise(std::bad_alloc());

    // The entry joins its list first, since a reader may use it as soon as it is in the index.
    entry& added = *fresh.release();
    const pin held = core_.pin_in_place(added);
    if (old == nullptr) {
      admit(added, plan);
    } else {
      core_.replacement.succeed(*old, added);
    }
    locked.set(at, added.hash, item(added));
    if (old != nullptr) {
      old->status.mark_removed();
      change_.collect(*old, removal_cause::replaced);
    }
    change_.pay_for(added);
    return held;
  }

  /// The old value goes even so: no later read may see it.
  [[gnu::noinline]] pin reject(chain& locked, position at, fresh_entry& fresh) noexcept {
    change_.remove(locked, at, removal_cause::replaced);
    core_.counters.add(cache_event::rejection);
    return hand_out_uncached(fresh);
  }

  Core& core_;
  change<Core> change_;
};

}  // namespace arcline::detail
