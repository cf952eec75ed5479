// The write path, from top to bottom: find the key, make room, publish the value, and notify.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <exception>
#include <mutex>
#include <new>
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
  const auto address = index_.address_of(fresh.hash);
  prefetch_to_write(address.home);

  // For a key that plainly has no value, room is made while its chain is on its way from memory.
  if (asked.completed != nullptr
          ? index::seems_to_hold(address, fresh.hash, item(*asked.completed))
          : asked.when != put_when::found && index_.lacks(address, fresh.hash)) {
    plan_for(done, fresh);
    done.has_no_room = !make_room(done, fresh.weight());
  }

  pin stored =
      observing_errors([&] { return store(done, fresh, asked, address); },
                       [&](const std::exception_ptr& /*error*/) { finish_slowly(done, false); });
  asked.is_cached = done.added_weight != 0;

  // Those who wait for a load are woken before the listener runs.
  if (asked.completed != nullptr) stored = share_result(*asked.completed, fresh, stored);
  finish(done, false);
  return stored;
}

/// It goes round again if it has to unlock the chain to make room.
template <replacement_algorithm R>
auto engine<R>::store(change& done, node& fresh, const request& asked,
                      typename index::address known) -> pin {
  for (;;) {
    std::size_t needed = fresh.weight();
    pin incumbent;
    {
      chain locked = index_.lock(fresh.hash, known);
      const position at = locate(locked, fresh.hash, asked.same_key);
      node* const old = at.item().entry();
      if (asked.when == put_when::found && !at) return {};
      if (old != nullptr && asked.when == put_when::absent) return pin_in_place(*old);
      if (old == nullptr && done.reserved >= needed && done.is_planned) [[likely]]
        return publish(done, locked, at, fresh);
      if (needed > budget_.capacity()) return reject(done, locked, at, fresh);
      if (old != nullptr) {
        needed -= std::min(needed, old->weight());
        if (reserve(done, needed, ceiling::overflow)) [[likely]]
          return overwrite(done, at, *old, fresh);
      }
      if (done.has_no_room) return reject(done, locked, at, fresh);
      if (old != nullptr) incumbent = pin_in_place(*old);
    }
    make_more_room(done, needed, incumbent, fresh);
  }
}

template <replacement_algorithm R>
void engine<R>::plan_for(change& done, const node& fresh) noexcept {
  done.plan = replacement_.expect(fresh);
  done.is_planned = true;
}

/// Reserves `needed`, or returns false because pins leave too little. It evicts this write's own
/// share and no more, however far over its capacity the cache is.
template <replacement_algorithm R>
bool engine<R>::make_room(change& done, std::size_t needed) noexcept {
  const std::size_t capacity = budget_.capacity();
  if (needed > capacity) return false;
  if (!background_ && budget_.weight() > capacity - needed) [[likely]] {
    const auto take = [&](node& oldest, const sublist& locked) {
      return oldest.status.counted_pins() == 0 && take_from_index(oldest, locked) == verdict::taken;
    };
    node* const victim = replacement_.try_evict(done.plan, take);
    if (victim != nullptr) done.collect(*victim, removal_cause::evicted);
  }
  return reserve(done, needed, ceiling::overflow) || make_room_slowly(done, needed);
}

/// Raises the change's reservation to `needed`, if the budget has that much left.
template <replacement_algorithm R>
bool engine<R>::reserve(change& done, std::size_t needed, ceiling up_to) noexcept {
  if (done.reserved >= needed) return true;
  if (!budget_.try_charge(needed - done.reserved, up_to)) return false;
  done.reserved = needed;
  return true;
}

/// `incumbent` is the key's old value, if it has one.
template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::make_more_room(change& done, std::size_t needed, pin incumbent,
                                                 const node& fresh) noexcept {
  if (!done.is_planned) {
    if (incumbent) done.plan = replacement_.no_arrival(fresh.hash);
    if (!incumbent) plan_for(done, fresh);
  }
  if (const pin earlier = std::exchange(done.incumbent, incumbent)) {
    settle(done);  // Its value's destructor may run, and write to the cache.
    unpin(earlier);
  }
  done.may_resize |= static_cast<bool>(incumbent);
  done.has_no_room = !reserve(done, needed, ceiling::overflow) && !make_room_slowly(done, needed);
}

/// The victims are this change's, even when the reclaim thread takes them.
template <replacement_algorithm R>
[[gnu::noinline]] bool engine<R>::make_room_slowly(change& done, std::size_t needed) noexcept {
  if (!background_) return evict_for(done, needed);
  settle(done);  // The thread may be waiting for this weight, on behalf of an earlier writer.
  background_->serve([&] { evict_for(done, needed); });
  return reserve(done, needed, ceiling::overflow);
}

/// If there is no victim and pins do not explain that, the weight is reserved by other calls, which
/// will soon return it or give it to an entry. Only the holder of the mutex keeps its own
/// reservation while it waits, so writers never wait for each other in a circle, and a heavy one
/// gets its turn.
template <replacement_algorithm R>
bool engine<R>::evict_for(change& done, std::size_t needed) noexcept {
  evictor search(*this, done, {.reservation = needed});
  sweep last;
  const auto attempt = [&] {
    return reserve(done, needed, ceiling::capacity) || search.run(done.plan, last = {});
  };
  const auto is_pinned_out = [&] {
    const std::size_t capacity = budget_.capacity();
    return needed > capacity - std::min(capacity, last.pinned_weight);
  };
  if (attempt()) return true;
  if (!is_pinned_out()) {
    settle(done);
    const guard lock(eviction_mutex_, "cache.eviction");
    for (backoff waiting; !is_pinned_out(); waiting.pause()) {
      if (attempt()) return true;
    }
  }
  counters_.add(cache_event::evict_not_enough);
  return false;
}

/// Into a vacancy, or in place of a load. The entry joins its list first, since a reader may use it
/// as soon as it is in the index.
template <replacement_algorithm R>
auto engine<R>::publish(change& done, chain& locked, position at, node& fresh) -> pin {
  if (!at && !(at = locked.vacancy())) [[unlikely]]
    raise(std::bad_alloc());
  done.pay_for(fresh);
  if (locked.is_long()) done.may_resize = true;
  const pin held = pin_in_place(fresh);
  replacement_.admit(fresh, done.plan);
  chain::set(at, fresh.hash, item(fresh));
  return held;
}

template <replacement_algorithm R>
auto engine<R>::overwrite(change& done, position at, node& old, node& fresh) noexcept -> pin {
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
auto engine<R>::reject(change& done, chain& locked, position at, node& fresh) noexcept -> pin {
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
void engine<R>::finish(change& done, bool promptly) noexcept {
  if (done.entries != 0 || done.reserved != 0 || done.may_resize) resize(done);
  if (background_) background_->after_change(done.removed, done.added_weight, waiting_);
  if (done.removed.front() == nullptr) return;
  if (on_removal_ != nullptr) return deliver(done.removed, promptly);
  entries_.retire(done.removed, budget_.capacity(), promptly);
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

/// Tells the listener, and retires the entries.
template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::deliver(node_queue<node>& removed, bool promptly) noexcept {
  for (node* each = removed.front(); on_removal_ != nullptr && each != nullptr;
       each = removed.next(*each)) {
    if (!succeeds([&] { on_removal_(*this, *each); })) counters_.add(cache_event::listener_error);
  }
  entries_.retire(removed, budget_.capacity(), promptly);
}

}  // namespace arcline::detail
