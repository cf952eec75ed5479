// The write path, from top to bottom: find the key, make room, publish the value, and notify.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <exception>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/evictor.hpp>
#include <arcline/cache/engine/lookup.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

/// Stores `fresh` and pins it, cached or not. If the request forbids the write, the pin is on the
/// value that is in the way, or is empty. Then, or if this throws, `fresh` is still the caller's.
template <replacement_algorithm R>
[[gnu::noinline, gnu::flatten]] auto engine<R>::put(node& fresh, request& asked) -> pin {
  change done;
  const hash_bits hash = fresh.hash;
  const std::size_t weight = fresh.weight();
  const item placeholder = asked.completed != nullptr ? item(*asked.completed) : item();
  const auto address = index_.address_of(hash);
  prefetch_to_write(address.home);

  // For a key that plainly has no value, room is made while its chain is on its way from memory.
  if ((placeholder || asked.when != put_when::found) &&
      index::seems_first(*address.home, hash, placeholder)) {
    done.has_no_room = !make_room(done, weight, done.plan.emplace(replacement_.expect(fresh)));
  }

  const auto store = [&]() -> pin {
    for (;;) {
      shortfall missing;
      {
        chain locked = index_.lock(hash, address);
        const position at =
            placeholder ? locked.find(hash, placeholder) : locate(locked, hash, asked.same_key);
        node* const old = at.item().entry();
        if (asked.when == put_when::found && !at) return {};
        if (old != nullptr && asked.when == put_when::absent) return pin_in_place(*old);
        if (done.has_no_room || weight > budget_.capacity()) [[unlikely]] {
          return reject(done, locked, at, fresh);
        }
        if (old == nullptr) {
          if (!done.plan) [[unlikely]]
            done.plan = replacement_.expect(fresh);
          if (reserve(done, weight, ceiling::overflow)) [[likely]]
            return publish(done, locked, at, fresh);
          missing = {weight};
        } else {
          const std::size_t needed = weight - std::min(weight, old->weight());
          if (reserve(done, needed, ceiling::overflow)) [[likely]]
            return overwrite(done, at, *old, fresh);
          missing = {needed, pin_in_place(*old)};
        }
      }
      make_more_room(done, missing, hash);
    }
  };
  pin stored = observing_errors(
      store, [&](const std::exception_ptr& /*error*/) { finish_slowly(done, false); });
  asked.is_cached = done.added_weight != 0;

  // Those who wait for a load are woken before the listener runs.
  if (placeholder) stored = share_result(*asked.completed, fresh, stored);
  finish(done, false);
  return stored;
}

/// Reserves `needed`, or returns false because pins leave too little. It evicts this write's own
/// share and no more, however far over its capacity the cache is.
template <replacement_algorithm R>
[[gnu::always_inline]] inline bool engine<R>::make_room(change& done, std::size_t needed,
                                                        arrival plan) noexcept {
  const std::size_t capacity = budget_.capacity();
  if (needed > capacity) return false;
  if (!background_ && budget_.weight() > capacity - needed) [[likely]] {
    const auto take = [&](node& oldest, const sublist& locked) {
      return oldest.status.counted_pins() == 0 && take_from_index(oldest, locked) == verdict::taken;
    };
    node* const victim = replacement_.try_evict(plan, take);
    if (victim != nullptr) done.collect(*victim, removal_cause::evicted);
  }
  return reserve(done, needed, ceiling::overflow) || make_room_slowly(done, needed, plan);
}

/// Raises the change's reservation to `needed`, if the budget has that much left.
template <replacement_algorithm R>
[[gnu::always_inline]] inline bool engine<R>::reserve(change& done, std::size_t needed,
                                                      ceiling up_to) noexcept {
  if (done.reserved >= needed) return true;
  if (!budget_.try_charge(needed - done.reserved, up_to)) return false;
  done.reserved = needed;
  return true;
}

template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::make_more_room(change& done, shortfall missing,
                                                 hash_bits hash) noexcept {
  done.may_resize = true;
  if (const pin earlier = std::exchange(done.incumbent, missing.incumbent)) {
    settle(done);  // Its value's destructor may run, and write to the cache.
    unpin(earlier);
  }
  const arrival plan = done.plan.value_or(replacement_.no_arrival(hash));
  done.has_no_room = !make_room_slowly(done, missing.weight, plan);
}

/// The victims are this change's, even when the reclaim thread takes them.
template <replacement_algorithm R>
[[gnu::noinline]] bool engine<R>::make_room_slowly(change& done, std::size_t needed,
                                                   arrival plan) noexcept {
  if (!background_) return evict_for(done, needed, plan);
  settle(done);  // The thread may be waiting for this weight, on behalf of an earlier writer.
  background_->serve([&] { evict_for(done, needed, plan); });
  return reserve(done, needed, ceiling::overflow);
}

/// If there is no victim and pins do not explain that, the weight is reserved by other calls, which
/// will soon return it or give it to an entry. Only the holder of the mutex keeps its own
/// reservation while it waits, so writers never wait for each other in a circle, and a heavy one
/// gets its turn.
template <replacement_algorithm R>
bool engine<R>::evict_for(change& done, std::size_t needed, arrival plan) noexcept {
  evictor search(*this, done, {.reservation = needed});
  std::optional<guard<std::mutex>> lock;
  for (backoff waiting;; waiting.pause()) {
    sweep last;
    if (reserve(done, needed, ceiling::capacity) || search.run(plan, last)) return true;
    const std::size_t capacity = budget_.capacity();
    if (needed > capacity - std::min(capacity, last.pinned_weight)) break;
    if (lock) continue;
    settle(done);
    lock.emplace(eviction_mutex_, "cache.eviction");
  }
  counters_.add(cache_event::evict_not_enough);
  return false;
}

/// Into a vacancy, or in place of a load. The entry joins its list first, since a reader may use it
/// as soon as it is in the index.
template <replacement_algorithm R>
[[gnu::always_inline]] inline auto engine<R>::publish(change& done, chain& locked, position at,
                                                      node& fresh) -> pin {
  if (!at && !(at = locked.vacancy())) [[unlikely]]
    raise(std::bad_alloc());
  done.pay_for(fresh);
  if (locked.is_long()) done.may_resize = true;
  const pin held = pin_in_place(fresh);
  replacement_.admit(fresh, *done.plan);
  chain::set(at, fresh.hash, item(fresh));
  return held;
}

template <replacement_algorithm R>
[[gnu::always_inline]] inline auto engine<R>::overwrite(change& done, position at, node& old,
                                                        node& fresh) noexcept -> pin {
  const pin held = pin_in_place(fresh);
  replacement_.replace(old, fresh);
  chain::overwrite(at, item(fresh));
  old.status.mark_removed();
  done.collect(old, removal_cause::replaced);
  done.pay_for(fresh);
  return held;
}

/// The old value goes even so: no later read may see it.
template <replacement_algorithm R>
[[gnu::always_inline]] inline auto engine<R>::reject(change& done, chain& locked, position at,
                                                     node& fresh) noexcept -> pin {
  remove(done, locked, at, removal_cause::replaced);
  counters_.add(cache_event::rejection);
  fresh.status.hand_out_uncached();
  return {&fresh, nullptr};
}

/// Ends every change, with no lock held, so that the listener finds it complete. With `promptly`,
/// the removed values do not wait for a batch to fill.
///
/// A victim's weight has passed straight to the newcomer, so a full cache of equal weights writes
/// nothing to its budget.
template <replacement_algorithm R>
[[gnu::always_inline]] inline void engine<R>::finish(change& done, bool promptly) noexcept {
  if (done.entries != 0 || done.reserved != 0 || done.may_resize) resize(done);
  notify(done, promptly);
}

template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::finish_slowly(change& done, bool promptly) noexcept {
  finish(done, promptly);
}

template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::settle(change& done) noexcept {
  budget_.settle(std::exchange(done.entries, 0), std::exchange(done.reserved, 0));
}

/// Counting the loads reads every stripe, so that is left until the index would shrink.
template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::resize(change& done) noexcept {
  settle(done);
  const std::size_t entries = budget_.entries();
  if (index_.is_crowded(entries)) index_.resize_towards(entries);
  if (index_.is_sparse(entries)) index_.resize_towards(items());
  replacement_.settle(entries);
  if (done.incumbent) unpin(done.incumbent);
}

template <replacement_algorithm R>
[[gnu::always_inline]] inline void engine<R>::notify(change& done, bool promptly) noexcept {
  if (background_) background_->after_change(done.removed, done.added_weight, waiting_);
  if (done.removed.front() != nullptr) deliver(done.removed, promptly);
}

/// Tells the listener, and retires the entries.
template <replacement_algorithm R>
[[gnu::always_inline]] inline void engine<R>::deliver(node_queue<node>& removed,
                                                      bool promptly) noexcept {
  if (on_removal_ != nullptr) call_listener(removed);
  entries_.retire(removed, budget_.capacity(), promptly);
}

template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::call_listener(node_queue<node>& removed) noexcept {
  for (node* each = removed.front(); each != nullptr; each = removed.next(*each)) {
    if (!succeeds([&] { on_removal_(*this, *each); })) counters_.add(cache_event::listener_error);
  }
}

}  // namespace arcline::detail
