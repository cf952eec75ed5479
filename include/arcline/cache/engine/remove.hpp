// Erasing one key, and emptying the cache.
#pragma once

#include <cstddef>
#include <utility>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/evictor.hpp>
#include <arcline/cache/engine/put.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Paces the removal of many entries: the listener and the destructors run after each batch. They
/// may start another such job, which then does all its work in one batch, and the nesting ends
/// there.
class long_job : immovable {
 public:
  ~long_job() { is_under_way() = is_nested_; }

  [[nodiscard]] std::size_t batch() const noexcept { return is_nested_ ? ~std::size_t{0} : 64; }

 private:
  static bool& is_under_way() noexcept {
    thread_local constinit bool on_this_thread = false;
    return on_this_thread;
  }

  bool is_nested_ = std::exchange(is_under_way(), true);
};

/// Removes the entry, or cancels the load, that `matches` finds. True if there was an entry.
template <replacement_algorithm R>
[[gnu::noinline]] bool engine<R>::erase(hash_bits hash, key_match matches) {
  change done;
  {
    chain locked = index_.lock(hash);
    if (!remove(done, locked, locate(locked, hash, matches), removal_cause::erased)) return false;
  }
  finish_slowly(done, true);  // Whoever erases a value expects its resources back now.
  return true;
}

template <replacement_algorithm R>
bool engine<R>::remove(change& done, chain& locked, position at, removal_cause cause) noexcept {
  if (!at) return false;
  node* const old = at.item().entry();
  locked.remove(at);
  if (old != nullptr) withdraw(done, *old, cause);
  return old != nullptr;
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
[[gnu::noinline, gnu::cold]] void engine<R>::remove_all(removal_cause cause) noexcept {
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
