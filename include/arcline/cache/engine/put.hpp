// The write path, from top to bottom: find the key, make room, publish the value, and notify.
#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <mutex>
#include <new>
#include <utility>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/evictor.hpp>
#include <arcline/cache/engine/long_job.hpp>
#include <arcline/cache/engine/lookup.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

/// Stores `fresh` and pins it, cached or not. If the write is not to be made, the pin is on the
/// value that is in the way, or is empty. Then, or if this throws, `fresh` is still the caller's.
///
/// A write that expects a load ends that load. It takes `fresh` even if the load had been
/// cancelled, and it does not throw: the load is found by its address, and its slot is reused.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] auto engine<R>::put(node& fresh, write& done) -> pin {
  const hash_bits hash = fresh.hash;
  const std::size_t weight = fresh.weight();
  const auto address = index_.address_of(hash);
  prefetch_to_write(address.home);

  // For a key that plainly has no value, room is made while its chain is on its way from memory.
  if (is_plainly_new(done, address, hash) && !done.is_planned) {
    done.plan = done.expected ? replacement_.expect(fresh) : expect(fresh);
    done.is_planned = true;
    if (!make_room(done, weight)) done.has_no_room = true;
  }

  pin stored =
      observing_errors([&] { return store(done, fresh, weight, address); },
                       [&](const std::exception_ptr& /*error*/) { finish_slowly(done, false); });
  if (done.missing != 0) [[unlikely]] {
    return make_room_and_put(fresh, done, stored.entry);
  }

  // Those who sleep on a load are woken before the listener runs, and its callbacks run after that.
  load* const completed = done.expected.load();
  if (completed != nullptr) stored = share_result(*completed, fresh, stored);
  finish(done, false);
  if (completed == nullptr) return stored;
  if (done.is_observed) observer_->end(fresh);
  close_load(*completed);
  return stored;
}

template <replacement_algorithm R>
bool engine<R>::is_plainly_new(const write& done, typename index::address known,
                               hash_bits hash) noexcept {
  if (done.expected) {
    const load* const mine = done.expected.load();
    return mine != nullptr && mine->stale == nullptr &&
           index::seems_to_hold(known, hash, done.expected);
  }
  if (known.home->next() == nullptr) [[likely]] {
    return index_.first_bucket_lacks(known, hash);
  }
  // The size of a full cache does not change, so this is when an index that fell behind catches up.
  if (index_.is_crowded(budget_.entries())) index_.resize_towards(budget_.entries());
  return index_.lacks(hash);
}

/// Plans for a new key that is put, and so may fill this thread's last miss.
template <replacement_algorithm R>
auto engine<R>::expect(const node& fresh) noexcept -> arrival {
  const hash_bits missed = hazards_.take_last_miss();
  if (missed != 0 && missed != fresh.hash) replacement_.on_unfilled_miss(missed);
  return replacement_.expect(fresh);
}

/// The part under the chain's lock. If too little is reserved, it sets `done.missing` and returns
/// the key's old value, if there is one, pinned by count.
template <replacement_algorithm R>
auto engine<R>::store(write& done, node& fresh, std::size_t weight, typename index::address known)
    -> pin {
  chain locked = index_.lock(fresh.hash, known);
  const item expected = done.expected;
  position at =
      expected ? locked.find(fresh.hash, expected) : locate(locked, fresh.hash, done.same_key);
  if (expected && !at) return {};
  if (expected && expiry_) [[unlikely]] {
    if (expected.entry() != nullptr && expiry_->is_expired(*expected.entry(), done.now)) return {};
    at = entry_first(locked, at);
  }
  node* const old = at.item().entry();
  if (old == nullptr && done.reserved >= weight) [[likely]] {
    const pin held = publish(done, locked, at, fresh);
    done.pay_for(weight);
    return held;
  }
  if (old != nullptr && done.keeps_old && !(expiry_ && expiry_->is_expired(*old, done.now))) {
    return pin_in_place(*old);
  }
  if (weight > budget_.capacity() || done.is_forgone) return reject(done, locked, at, fresh);
  std::size_t needed = weight;
  if (old != nullptr) {
    needed -= std::min(needed, old->weight());
    if (reserve(done, needed, ceiling::overflow)) [[likely]] {
      return overwrite(done, locked, at, fresh);
    }
  }
  if (done.has_no_room) return reject(done, locked, at, fresh);
  done.missing = needed;
  return old == nullptr ? pin{} : pin_by_count(*old);
}

/// For a heavier value, or for a key that only the lock showed to be new. The pin on the key's old
/// value keeps that from being evicted for its own successor.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] auto engine<R>::make_room_and_put(node& fresh, write& done, node* incumbent)
    -> pin {
  if (!done.is_planned) {
    done.is_planned = incumbent == nullptr;
    done.plan = done.is_planned ? expect(fresh) : replacement_.no_arrival(fresh.hash);
  }
  const std::size_t needed = std::exchange(done.missing, 0);
  done.has_no_room = !reserve(done, needed, ceiling::overflow) && !make_room_slowly(done, needed);
  if (incumbent != nullptr && unpin(*incumbent) == entry_status::after_unpin::destroy) {
    settle(done);  // Another call has removed it, and its destructor may write to the cache.
    entries_.destroy(*incumbent);
  }
  return put(fresh, done);
}

/// Reserves `needed`, or returns false because pins leave too little. It evicts this write's own
/// share and no more, however far over its capacity the cache is.
template <replacement_algorithm R>
bool engine<R>::make_room(write& done, std::size_t needed) noexcept {
  const std::size_t capacity = budget_.capacity();
  if (needed > capacity) return false;
  if (!background_ && budget_.weight() > capacity - needed) [[likely]] {
    const auto take = [&](node& oldest, node_queue<node>& sublist) {
      return take_from_index(oldest, sublist) == verdict::taken;
    };
    if (node* const victim = replacement_.try_evict(done.plan, take)) {
      done.collect(*victim, removal_cause::evicted);
    }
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

/// The victims are this change's, even when the reclaim thread takes them.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] bool engine<R>::make_room_slowly(write& done, std::size_t needed) noexcept {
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
bool engine<R>::evict_for(write& done, std::size_t needed) noexcept {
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
auto engine<R>::publish(write& done, chain& locked, position at, node& fresh) -> pin {
  if (!at) at = locked.vacancy();
  if (!at) [[unlikely]] {
    raise(std::bad_alloc());
  }
  const pin held = pin_in_place(fresh);
  replacement_.admit(fresh, done.plan);
  chain::set(at, fresh.hash, item(fresh));
  return held;
}

template <replacement_algorithm R>
auto engine<R>::overwrite(write& done, chain& locked, position at, node& fresh) noexcept -> pin {
  node& old = *not_null(at.item().entry());
  const pin held = pin_in_place(fresh);
  replacement_.replace(old, fresh);
  chain::overwrite(at, item(fresh));
  if (expiry_) cancel_reload(locked, old);
  old.status.mark_removed();
  done.collect(old, removal_cause::replaced);
  done.pay_for(fresh.weight());
  return held;
}

/// The old value goes even so: no later read may see it.
template <replacement_algorithm R>
auto engine<R>::reject(write& done, chain& locked, position at, node& fresh) noexcept -> pin {
  remove(done, locked, at, removal_cause::replaced);
  if (!done.is_forgone) counters_.add(cache_event::rejection);
  done.is_observed = observer_ != nullptr && !done.is_forgone && done.expected.load() != nullptr;
  if (done.is_observed) observer_->begin(fresh);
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
  if (done.entries != 0 || done.reserved != 0) resize(done);
  if (has_observers_) [[unlikely]] {
    return expiry_ ? finish_expiring(done, promptly) : hand_over(done, promptly);
  }
  if (done.removed.front() != nullptr) entries_.retire(done.removed, budget_.capacity(), promptly);
}

/// It counts as a job, so that the listener's own calls expire no more than they must.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::finish_expiring(change& done, bool promptly) noexcept {
  update_timers(done);
  const long_job job;
  hand_over(done, promptly);
}

/// Passes the removed entries on, towards the listener and their destruction.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::hand_over(change& done, bool promptly) noexcept {
  if (background_) background_->after_change(done.removed, done.added_weight, waiting_);
  if (done.removed.front() != nullptr) deliver(done.removed, promptly);
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::finish_slowly(change& done, bool promptly) noexcept {
  finish(done, promptly);
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::settle(change& done) noexcept {
  budget_.settle(std::exchange(done.entries, 0), std::exchange(done.reserved, 0));
}

/// Counting the loads reads every stripe, so that is left until the index would shrink.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::resize(change& done) noexcept {
  settle(done);
  const std::size_t entries = budget_.entries();
  if (index_.is_crowded(entries)) index_.resize_towards(entries);
  if (index_.is_sparse(entries)) index_.resize_towards(items());
  replacement_.settle(entries);
}

/// Tells the listener, and retires the entries.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] void engine<R>::deliver(node_queue<node>& removed,
                                                              bool promptly) noexcept {
  for (node* each = removed.front(); on_removal_ != nullptr && each != nullptr;
       each = removed.next(*each)) {
    if (!succeeds([&] { on_removal_(*this, *each); })) counters_.add(cache_event::listener_error);
  }
  entries_.retire(removed, budget_.capacity(), promptly);
}

}  // namespace arcline::detail
