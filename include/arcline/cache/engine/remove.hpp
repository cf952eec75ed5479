// Erasing one key, and emptying the cache.
#pragma once

#include <cstddef>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/evictor.hpp>
#include <arcline/cache/engine/long_job.hpp>
#include <arcline/cache/engine/put.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// Removes the entry, or cancels the load, that `matches` finds. True if there was a value that had
/// not expired.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] bool engine<R>::erase(hash_bits hash, key_match matches, on_value treatment) {
  change done;
  if (expiry_) done.now = clock_.now();
  bool had_value = false;
  {
    chain locked = index_.lock(hash);
    const position at = locate(locked, hash, matches);
    const node* const old = at.item().entry();
    had_value = old != nullptr && !(expiry_ && expiry_->is_expired(*old, done.now));
    if (!had_value || treatment == on_value::erase) remove(done, locked, at, removal_cause::erased);
  }
  // Whoever erases a value expects its resources back now.
  if (done.entries != 0) finish_slowly(done, true);
  if (expiry_) expire_some();
  return had_value;
}

template <replacement_algorithm R>
void engine<R>::remove(change& done, chain& locked, position at, removal_cause cause) noexcept {
  if (!at) return;
  node* const old = at.item().entry();
  locked.remove(at);
  if (old == nullptr) return;
  if (expiry_ && cause != removal_cause::expired) cancel_reload(locked, *old);
  withdraw(done, *old, cause);
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::cancel_reload(chain& locked, const node& old) noexcept {
  if (const position at = reload_of(locked, old)) locked.remove(at);
}

template <replacement_algorithm R>
void engine<R>::withdraw(change& done, node& old, removal_cause cause) noexcept {
  old.status.mark_removed();
  replacement_.remove(old);
  done.collect(old, cause);
}

/// Erases everything; or evicts, and so spares loads and whatever is pinned. It runs on the calling
/// thread in either mode. First from the old ends, where removal is cheap for any list; then
/// through the index, which has what the sweep could not take: loads, entries that pins keep off
/// their lists, and those that other threads have moved.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE, ARCLINE_COLD]] void engine<R>::remove_all(removal_cause cause) noexcept {
  const bool is_erasing = cause == removal_cause::erased;
  const long_job job;
  sweep place;
  for (bool has_more = true; has_more;) {
    change done;
    evictor batch(*this, done, {.victims = job.batch(), .cause = cause});
    has_more = replacement_.drain(batch, place);
    finish_slowly(done, is_erasing);
  }
  for (index_cursor cursor; cursor;) {
    change done;
    const auto take = [&](item each) {
      node* const old = each.entry();
      if (old == nullptr) return is_erasing;
      if (is_erasing) return withdraw(done, *old, cause), true;
      // The index and the list are both locked, so an entry that has no pin now can keep none.
      const bool is_taken = replacement_.evict_if(*old, [&] {
        if (old->status.counted_pins() != 0) return false;
        old->status.set_evictable();
        if (hazards_.names(old)) old->status.clear_evictable();
        return old->status.try_evict();
      });
      if (is_taken && observer_ != nullptr) observer_->begin(*old);
      if (is_taken) done.collect(*old, cause);
      return is_taken;
    };
    for (std::size_t step = 0; step < job.batch() && cursor; ++step) {
      index_.visit_next(cursor, [&](chain& locked) { locked.remove_if(take); });
    }
    finish_slowly(done, is_erasing);
  }
  replacement_.forget();
}

}  // namespace arcline::detail
