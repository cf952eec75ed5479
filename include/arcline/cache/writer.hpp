#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <limits>
#include <new>
#include <optional>
#include <utility>

#include <arcline/cache/core.hpp>
#include <arcline/cache/evictor.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Paces the removal of many entries: the listener and the destructors run after each batch. They
/// may start another such job, so one that finds a job under way does all its work in one batch,
/// and the nesting ends there. Relaxed: the count only chooses a batch size.
class long_job : immovable {
 public:
  explicit long_job(std::atomic<std::size_t>& under_way) noexcept
      : under_way_(&under_way), alone_(under_way.fetch_add(1, std::memory_order_relaxed) == 0) {}
  ~long_job() { under_way_->fetch_sub(1, std::memory_order_relaxed); }

  [[nodiscard]] std::size_t batch() const noexcept {
    return alone_ ? 64 : std::numeric_limits<std::size_t>::max();
  }

 private:
  std::atomic<std::size_t>* under_way_;
  bool alone_;
};

/// One change to the cache. It gathers the weight and the entries that the change frees, and its
/// destructor returns the first and announces the second: so the books balance whatever throws,
/// and the listener finds the change complete and no lock held.
template <some_cache_core Core>
class writer : immovable {
  using node = typename Core::node;
  using entry = typename Core::entry;
  using fresh_entry = typename Core::fresh_entry;
  using item = typename Core::item;
  using chain = typename Core::chain;
  using position = typename chain::position;
  using pin = typename Core::pin;

 public:
  explicit writer(Core& core) noexcept : core_(core), evictor_(core) {}

  ~writer() {
    core_.room.settle(entries_added_, credit_);
    const std::size_t entries = core_.room.entries();
    core_.index.grow_towards(entries);
    core_.replacement.settle(entries);
    if (evictor_.examined() != 0) core_.counters.add(cache_event::examined, evictor_.examined());
    announce_and_retire();
  }

  /// Stores `fresh` in place of whatever its key has, provided that `allowed` accepts that item,
  /// which may be empty. The pin is on the new entry, cached or not. If the write is not allowed,
  /// the pin is empty and `fresh` is untouched.
  template <std::predicate<item> Allowed>
  [[nodiscard]] pin store(fresh_entry& fresh, Allowed allowed) {
    std::optional<arrival> plan;
    bool keepable = fresh->weight() <= core_.room.capacity();
    // For a key that is plainly new, room is made while its chain is still on its way from memory.
    if (keepable && core_.index.lacks(fresh->hash) && allowed(item{})) {
      keepable = make_room(fresh->weight(), plan.emplace(core_.replacement.expect(*fresh)));
    }
    for (;;) {
      // The old value is pinned while room is made, lest it be evicted for its own successor.
      pin incumbent;
      const rollback unpin_incumbent([&] { core_.unpin(incumbent); });
      std::size_t needed = fresh->weight();
      {
        chain locked = core_.index.lock(fresh->hash);
        const position at = core_.locate(locked, fresh->key, fresh->hash);
        if (!allowed(at.item())) return {};
        if (!keepable) return reject(locked, at, fresh);

        entry* const old = at.item().entry();
        if (old != nullptr) needed -= std::min(needed, old->weight());
        if (old == nullptr && !plan) plan = core_.replacement.expect(*fresh);
        if (try_fund(needed)) return publish(locked, at, fresh, plan.value_or(arrival{}));
        if (old != nullptr) incumbent = core_.pin_in_place(*old);
      }
      keepable = make_room(needed, plan ? *plan : no_arrival(fresh->hash));
    }
  }

  [[nodiscard]] static pin hand_out_uncached(fresh_entry& fresh) noexcept {
    fresh->status.hand_out_uncached();
    return {fresh.release(), nullptr};
  }

  /// Removes an entry, or cancels a load. True if there was an entry.
  bool remove(chain& locked, position at, removal_cause cause) noexcept {
    if (!at) return false;
    entry* const old = at.item().entry();
    locked.remove(at);
    if (old != nullptr) withdraw(*old, cause);
    return old != nullptr;
  }

  /// Erases every entry and cancels every load of a chain.
  void remove_all(chain& locked) noexcept {
    locked.for_each([&](item each) {
      if (entry* const old = each.entry()) withdraw(*old, removal_cause::erased);
    });
    locked.remove_if([](item /*each*/) { return true; });
  }

  /// Erases the oldest linked entry, pinned or not, of the first sublist from `sublist` on that has
  /// one, and leaves that number there. False if there is none.
  bool remove_oldest(std::size_t& sublist) noexcept {
    auto take = [&](const auto& /*sublist*/, node& oldest) noexcept {
      chain locked = core_.index.try_lock(oldest.hash);
      if (!locked) return verdict::busy;
      oldest.status.depart();
      locked.remove(locked.find(oldest.hash, item(static_cast<entry&>(oldest))));
      return verdict::taken;
    };
    node* const taken = core_.replacement.lists().take_any(sublist, take).node;
    if (taken == nullptr) return false;
    sublist = taken->sublist_index();
    collect(*taken, removal_cause::erased);
    return true;
  }

  /// Evicts until the cache is within its capacity, or all that is left is pinned.
  [[gnu::noinline]] static void trim(Core& core) noexcept {
    core.room.begin_trim();
    const long_job job(core.long_jobs);
    for (bool evicting = true; evicting && core.room.excess() != 0;) {
      writer change(core);
      for (std::size_t step = 0; evicting && step < job.batch(); ++step) {
        if (core.room.excess() <= change.credit_) break;
        evicting = change.evict_one(change.no_arrival(static_cast<hash_bits>(thread_random())));
      }
    }
    core.room.note_excess();
  }

 private:
  arrival no_arrival(hash_bits hash) noexcept {
    return {.home = core_.replacement.lists().home_for(hash)};
  }

  void admit(entry& newcomer, const arrival& plan) noexcept {
    const arc_list ghost = core_.replacement.admit(newcomer, plan);
    if (ghost == arc_list::recent) core_.counters.add(cache_event::recent_ghost_hit);
    if (ghost == arc_list::frequent) core_.counters.add(cache_event::frequent_ghost_hit);
  }

  bool try_fund(std::size_t needed) noexcept {
    if (credit_ >= needed) return true;
    if (!core_.room.try_grant(needed - credit_)) return false;
    credit_ = needed;
    return true;
  }

  bool make_room(std::size_t needed, const arrival& plan) noexcept {
    while (!try_fund(needed)) {
      if (!evict_one(plan)) return try_fund(needed);
    }
    return true;
  }

  bool evict_one(const arrival& plan) noexcept {
    node* const victim = core_.replacement.evict(plan, evictor_);
    if (victim == nullptr) return false;
    core_.counters.add(cache_event::eviction);
    collect(*victim, removal_cause::evicted);
    return true;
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
      old->status.depart();
      collect(*old, removal_cause::replaced);
    }
    credit_ -= added.weight();
    ++entries_added_;
    return held;
  }

  /// The old value goes even so: no later read may see it.
  pin reject(chain& locked, position at, fresh_entry& fresh) noexcept {
    remove(locked, at, removal_cause::replaced);
    core_.counters.add(cache_event::rejection);
    return hand_out_uncached(fresh);
  }

  void withdraw(entry& old, removal_cause cause) noexcept {
    old.status.depart();
    core_.replacement.lists().remove(old);
    collect(old, cause);
  }

  void collect(node& departed, removal_cause cause) noexcept {
    credit_ += departed.weight();
    --entries_added_;
    departures(cause).push_back(departed);
  }

  node_queue<node>& departures(removal_cause cause) noexcept {
    return departures_[static_cast<std::size_t>(cause)];
  }

  void announce_and_retire() noexcept {
    using enum removal_cause;
    for (const removal_cause cause : {evicted, replaced, erased}) {
      node_queue<node>& departed = departures(cause);
      if (departed.front() == nullptr) continue;
      if (core_.on_removal) announce(departed, cause);
      // Whoever erases a value expects its resources back now.
      node_queue<node> doomed;
      core_.retired.retire(departed, core_.room.capacity(), cause == erased, doomed);
      core_.destroy(doomed);
    }
  }

  void announce(node_queue<node>& departed, removal_cause cause) noexcept {
    for (node* each = departed.front(); each != nullptr; each = departed.next(*each)) {
      const auto& whole = static_cast<const entry&>(*each);
      if (!succeeds([&] { core_.on_removal(whole.key, whole.value, cause); })) {
        core_.counters.add(cache_event::listener_error);
      }
    }
  }

  Core& core_;
  evictor<Core> evictor_;
  std::size_t credit_ = 0;  ///< Weight that is charged to the budget but is no entry's.
  std::ptrdiff_t entries_added_ = 0;
  std::array<node_queue<node>, 3> departures_;
};

}  // namespace arcline::detail
