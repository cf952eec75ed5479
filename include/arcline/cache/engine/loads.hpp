// A load stands in the index in its key's place. A write or an erase removes it from there, and one
// that no longer finds itself is not cached: so one lock settles every race between the two.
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
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

/// For a key that a lookup has just missed. True if `mine` begins: the caller must then complete
/// or cancel it, and either of those frees it. Otherwise it fills `other`.
template <replacement_algorithm R>
[[gnu::noinline, gnu::flatten]] bool engine<R>::begin_load(load& mine, const key_match& same_key,
                                                           load_start& other) {
  const hash_bits hash = mine.hash;
  {
    chain locked = index_.lock(hash);
    if (const item current = locate(locked, hash, same_key).item()) [[unlikely]] {
      share(current, other);
    } else {
      const position vacancy = locked.vacancy();
      if (!vacancy) raise(std::bad_alloc());
      chain::set(vacancy, hash, item(mine));
      counters_.add(cache_event::load);  // It stands for a miss too.
      if (!locked.is_long()) [[likely]] {
        return true;
      }
    }
  }
  if (other.hit) {
    record_hit(other.hit, pin_purpose::use);
  } else if (other.joined != nullptr) {
    hazards_.count_miss();
  } else {
    // Writers grow the index for its entries alone. A long chain shows that the loads may be many.
    index_.resize_towards(items());
    return true;
  }
  return false;
}

/// Pins an entry of a locked chain, or joins a load. Relaxed: a ticket cannot let go of its load
/// without that lock.
template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::share(item current, load_start& held) {
  if (node* const entry = current.entry()) {
    held.hit = pin_in_place(*entry);
    return;
  }
  held.joined = current.load();
  held.joined->owners.fetch_add(1, std::memory_order_relaxed);
  joined_loads_.fetch_add(1, std::memory_order_relaxed);
}

/// Caches `fresh` if the load is still in the index, and gives it to the waiters either way.
/// Nothing here throws: the load is found by its address, and its slot is reused.
template <replacement_algorithm R>
[[gnu::noinline, gnu::flatten]] auto engine<R>::complete_load(load& mine, node& fresh) noexcept
    -> pin {
  write done{item(mine)};
  const pin stored = put(fresh, done);
  drop_load(mine);
  return stored;
}

/// `stored` is empty if the load had been cancelled.
template <replacement_algorithm R>
auto engine<R>::share_result(load& mine, node& fresh, pin stored) noexcept -> pin {
  if (!stored) fresh.status.hand_out_uncached();
  // Relaxed: the load is out of the index, and the chain's lock has ordered every joining.
  if (mine.owners.load(std::memory_order_relaxed) > 1) mine.result = pin_by_count(fresh).entry;
  end_load(mine);
  return {&fresh, stored.hazard};
}

template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::cancel_load(load& mine, bool failed,
                                              std::exception_ptr error) noexcept {
  {
    chain locked = index_.lock(mine.hash);
    if (const position at = locked.find(mine.hash, item(mine))) locked.remove(at);
  }
  if (failed) counters_.add(cache_event::load_error);
  mine.failed = failed;
  mine.error = std::move(error);
  end_load(mine);
  drop_load(mine);
}

/// Empty if there was no such value. It throws the load's error.
template <replacement_algorithm R>
[[gnu::noinline]] auto engine<R>::await_result(const load& joined) -> pin {
  waiting_.wait(joined, std::nullopt);
  if (joined.error) std::rethrow_exception(joined.error);
  if (joined.failed) raise(load_abandoned());
  return joined.result == nullptr ? pin{} : pin_by_count(*joined.result);
}

template <replacement_algorithm R>
void engine<R>::end_load(load& mine) noexcept {
  counters_.add(cache_event::load_ended);
  waiting_.finish(mine);
}

template <replacement_algorithm R>
[[gnu::noinline]] void engine<R>::leave_load(load& joined) noexcept {
  joined_loads_.fetch_sub(1, std::memory_order_relaxed);
  drop_load(joined);
}

/// Each owner releases its use of the record, and the last acquires them all and frees it. An only
/// owner needs no exchange: the load is out of the index, so nobody can join it.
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

/// Entries and loads.
template <replacement_algorithm R>
[[gnu::noinline]] std::size_t engine<R>::items() const noexcept {
  const std::uint64_t ended = counters_.total(cache_event::load_ended);
  const std::uint64_t begun = std::max(ended, counters_.total(cache_event::load));
  return budget_.entries() + static_cast<std::size_t>(begun - ended);
}

}  // namespace arcline::detail
