// A load stands in the index in its key's place. A write or an erase removes it from there, and one
// that no longer finds itself is not cached: so one lock settles every race between the two.
//
// A reload stands beside the stale entry that it is to replace, and pins that. The entry is what a
// search for the key finds, and whoever overwrites or erases it removes the reload too. If it
// expires, the reload stays, and is then like any other load.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <optional>
#include <utility>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/put.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

/// For a key that a lookup has just missed. True if `mine` begins: the caller must then complete
/// or cancel it, and either of those frees it. Otherwise it fills `other`.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] bool engine<R>::begin_load(load& mine,
                                                                 const key_match& same_key,
                                                                 load_start& other) {
  const hash_bits hash = mine.hash;
  mine.began = clock_.now_for_loads();
  {
    chain locked = index_.lock(hash);
    item current = locate(locked, hash, same_key).item();
    if (current.entry() != nullptr && expiry_) [[unlikely]] {
      current = unless_stale(locked, *current.entry(), mine);
    }
    if (current) [[unlikely]] {
      share(current, other);
    } else {
      const position vacancy = locked.vacancy();
      if (!vacancy) raise(std::bad_alloc());
      chain::set(vacancy, hash, item(mine));
      if (mine.stale != nullptr) [[unlikely]] {
        mine.stale->status.add_unchecked_pin();
        expiry_->suspend_refresh(*mine.stale);
      }
      counters_.add(mine.is_refresh ? cache_event::refresh : cache_event::load);
      if (!locked.is_long()) [[likely]] {
        return true;
      }
    }
  }
  if (other.hit) {
    record_hit(other.hit, pin_purpose::use);
  } else if (other.joined != nullptr) {
    counters_.add(cache_event::load_joined);
  } else {
    // Writers grow the index for its entries alone. A long chain shows that the loads may be many.
    index_.resize_towards(items());
    return true;
  }
  return false;
}

/// What serves a key that has an entry: that, or its reload. If neither does, `mine` is to.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] auto engine<R>::unless_stale(const chain& locked, node& entry,
                                                  load& mine) noexcept -> item {
  const item reload = reload_of(locked, entry).item();
  if (expiry_->is_expired(entry, mine.began)) {
    if (reload) return reload;
  } else {
    expiry_->extend(entry, mine.began);
    if (reload || mine.began < expiry_->refresh_time_of(entry)) return item(entry);
    mine.is_refresh = true;
  }
  mine.stale = &entry;
  return {};
}

/// For the ticket of a refresh: the old value, as a hit.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] auto engine<R>::hit_stale(load& mine) -> pin {
  const pin old = pin_by_count(*mine.stale);
  record_hit(old, pin_purpose::use);
  return old;
}

/// Pins an entry of a locked chain, or joins a load.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::share(item current, load_start& held) {
  if (node* const entry = current.entry()) {
    held.hit = pin_in_place(*entry);
  } else {
    held.joined = join_load(*current.load());
  }
}

/// The caller owns the load already, or has locked its chain. Relaxed: it cannot be freed
/// meanwhile.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] auto engine<R>::join_load(load& joined) noexcept -> load* {
  joined.owners.fetch_add(1, std::memory_order_relaxed);
  pending_loads_.fetch_add(1, std::memory_order_relaxed);
  waiting_.enrol(joined);
  return &joined;
}

/// `stored` is empty if the load had been cancelled.
template <replacement_algorithm R>
auto engine<R>::share_result(load& mine, node& fresh, pin stored) noexcept -> pin {
  if (!stored) fresh.status.hand_out_uncached();
  if (mine.waiting) [[unlikely]] {
    fresh.status.add_unchecked_pin();
    mine.result = &fresh;
    waiting_.finish(mine, false, nullptr);
  }
  count_ended(mine);
  return {&fresh, stored.hazard};
}

/// If it has not failed, there is no such value, and a stale one goes too.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::cancel_load(load& mine, bool failed,
                                                 std::exception_ptr error) noexcept {
  change done;
  if (mine.stale != nullptr) done.now = clock_.now();
  {
    chain locked = index_.lock(mine.hash);
    const position at = locked.find(mine.hash, item(mine));
    remove(done, locked, failed ? at : entry_first(locked, at), removal_cause::erased);
  }
  const bool is_first = !mine.waiting || waiting_.finish(mine, failed, std::move(error));
  if (failed && is_first) counters_.add(cache_event::load_error);
  count_ended(mine);
  finish_slowly(done, true);
  close_load(mine);
}

/// Gives the error to those who wait for any load, and keeps those loads from being cached. Their
/// tickets stay valid. The index alone would not do: a write may have taken a load out of it.
template <replacement_algorithm R>
[[ARCLINE_COLD]] std::size_t engine<R>::fail_loads(const std::exception_ptr& error) noexcept {
  for (index_cursor cursor; cursor;) {
    index_.visit_next(cursor, [&](const chain& locked) {
      locked.for_each([&](item each) {
        if (each.load() != nullptr) waiting_.enrol(*each.load());
      });
    });
  }
  std::size_t failed = 0;
  waiting_.for_each_enrolled([&](load_progress& any) {
    auto& each = static_cast<load&>(any);
    {
      chain locked = index_.lock(each.hash);
      if (const position at = locked.find(each.hash, item(each))) locked.remove(at);
    }
    if (waiting_.finish(each, true, error)) {
      ++failed;
      counters_.add(cache_event::load_error);
      waiting_.resume_all(each);
    }
    drop_load(each);
  });
  return failed;
}

/// For a load that has finished. Empty if there was no such value. It throws the load's error.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] auto engine<R>::result_of(load& joined) -> pin {
  if (joined.waiters().error) std::rethrow_exception(joined.waiters().error);
  if (joined.waiters().failed) raise(load_abandoned());
  return joined.result == nullptr ? pin{} : pin_by_count(*joined.result);
}

template <replacement_algorithm R>
void engine<R>::count_ended(const load& mine) noexcept {
  const instant now = clock_.now_for_loads();
  if (now > mine.began) counters_.add(cache_event::load_nanosecond, now - mine.began);
  counters_.add(cache_event::load_ended);
}

/// The ticket's last step, when it holds nothing else of the cache's.
template <replacement_algorithm R>
void engine<R>::close_load(load& mine) noexcept {
  if (mine.stale != nullptr) [[unlikely]] {
    let_go_of_stale(*mine.stale);
  }
  if (mine.waiting) [[unlikely]] {
    waiting_.resume_all(mine);
  }
  drop_load(mine);
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::let_go_of_stale(node& stale) noexcept {
  if (!stale.status.is_removed()) expiry_->postpone_refresh(stale, clock_.now());
  release({&stale, nullptr}, pin_purpose::look);
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::leave_load(load& joined) noexcept {
  pending_loads_.fetch_sub(1, std::memory_order_relaxed);
  drop_load(joined);
}

/// Each owner releases its use of the record, and the last acquires them all and frees it. An only
/// owner needs no exchange: the load has finished, so nobody else can come upon it.
template <replacement_algorithm R>
void engine<R>::drop_load(load& owned) noexcept {
  if (owned.owners.load(std::memory_order_acquire) != 1 &&
      owned.owners.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  node* const result = owned.result;
  destroy_load_(owned);
  loads_.deallocate(&owned);
  if (result != nullptr) release({result, nullptr}, pin_purpose::look);
}

}  // namespace arcline::detail
