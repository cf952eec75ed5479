// The read path: find an entry and pin it, with no lock.
#pragma once

#include <atomic>
#include <concepts>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// All that most hits need, and little enough to inline at every call. It looks at one slot of one
/// bucket, which may have been freed meanwhile. If it fails, ask `find`.
template <replacement_algorithm R>
template <std::predicate<const typename R::node&> Matches>
[[ARCLINE_ALWAYS_INLINE]] inline auto engine<R>::try_find(const bucket& any, hash_bits hash,
                                                          Matches matches) -> pin {
  const std::atomic<item>* const place = any.likely_slot(hash);
  node* const candidate = place == nullptr ? nullptr : entry_in(*place);
  if (candidate != nullptr) prefetch_to_read(&candidate->status);
  hazard_pointer* const hazard = candidate == nullptr ? nullptr : hazards_.try_protect(candidate);
  if (hazard == nullptr) return {};
  rollback release([hazard] { hazard->release(); });
  if (!is_still_in(*place, *candidate) || !candidate->status.is_plain() || !matches(*candidate))
      [[unlikely]] {
    return {};
  }
  release.keep();
  return {candidate, hazard};
}

/// For a key that `try_find` did not find. It takes a lock only after meeting a change in progress.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] auto engine<R>::find(hash_bits hash, key_match matches)
    -> pin {
  pin found;
  const search_result result = index_.search(hash, [&](const std::atomic<item>& place) {
    node* const candidate = entry_in(place);
    if (candidate == nullptr) return search_result::absent;
    const hazard_table::claim claim = hazards_.protect(candidate);
    if (claim.hazard == nullptr) return search_result::unsure;
    rollback release([&] { claim.hazard->release(); });
    if (!is_still_in(place, *candidate) || !candidate->status.confirm_hazard()) {
      return search_result::unsure;
    }
    if (candidate->hash != hash || !matches(item(*candidate))) return search_result::absent;
    found = claim.lent ? pin_by_count(*candidate) : pin{candidate, claim.hazard};
    if (!claim.lent) release.keep();
    return search_result::found;
  });
  return result == search_result::unsure ? find_under_lock(hash, matches) : found;
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] auto engine<R>::find_under_lock(hash_bits hash, key_match matches) -> pin {
  const chain locked = index_.lock(hash);
  node* const held = locate(locked, hash, matches).item().entry();
  return held == nullptr ? pin{} : pin_in_place(*held);
}

/// Null if the index slot is empty, or has a load. The entry may already be destroyed.
template <replacement_algorithm R>
[[ARCLINE_ALWAYS_INLINE]] inline auto engine<R>::entry_in(const std::atomic<item>& place) noexcept
    -> node* {
  // Acquire: if the slot has been emptied by a move, the search must then see its version.
  return place.load(std::memory_order_acquire).entry();
}

/// The heart of a hit: whether the hazard pointer that was just set came in time.
template <replacement_algorithm R>
[[ARCLINE_ALWAYS_INLINE]] inline bool engine<R>::is_still_in(const std::atomic<item>& place,
                                                             node& candidate) noexcept {
  // Seq_cst: if the entry is still here, whoever removes it will see the hazard pointer.
  return place.load(std::memory_order_seq_cst) == item(candidate);
}

/// Where a key's entry or load stands in its locked chain.
template <replacement_algorithm R>
auto engine<R>::locate(const chain& locked, hash_bits hash, const key_match& matches) -> position {
  const auto is_sought = [&](item each) { return each && each.hash() == hash && matches(each); };
  return entry_first(locked, locked.find(hash, is_sought));
}

/// In place of a reload, the entry that it stands beside, if that is still there.
template <replacement_algorithm R>
auto engine<R>::entry_first(const chain& locked, position at) noexcept -> position {
  const load* const found = at.item().load();
  if (found == nullptr || found->stale == nullptr) [[likely]] {
    return at;
  }
  const position beside = locked.find(found->hash, item(*found->stale));
  return beside ? beside : at;
}

template <replacement_algorithm R>
auto engine<R>::reload_of(const chain& locked, const node& entry) noexcept -> position {
  return locked.find(entry.hash, [&](item each) {
    return each.load() != nullptr && each.load()->stale == &entry;
  });
}

/// A miss is most often filled, and the replacement then learns of it from the write. So it is told
/// of one only when the thread goes on to another key.
template <replacement_algorithm R>
void engine<R>::record_miss(hash_bits hash) noexcept {
  const hash_bits earlier = hazards_.count_miss(hash);
  if (earlier == 0 || earlier == hash) return;
  replacement_.prefetch(hash);  // This one is likely to go unfilled too.
  replacement_.on_unfilled_miss(earlier);
}

template <replacement_algorithm R>
[[ARCLINE_ALWAYS_INLINE]] inline void engine<R>::record_hit(pin found,
                                                            pin_purpose purpose) noexcept {
  hazards_.count_hit(found.hazard);
  if (purpose == pin_purpose::use) replacement_.on_pin(*found.entry);
}

/// For an entry that cannot leave meanwhile: its chain is locked, or it is not yet published.
template <replacement_algorithm R>
auto engine<R>::pin_in_place(node& held) -> pin {
  const hazard_table::claim claim = hazards_.protect(&held);
  if (claim.lent || claim.hazard == nullptr) [[unlikely]] {
    if (claim.lent) claim.hazard->release();
    return pin_by_count(held);
  }
  static_cast<void>(held.status.confirm_hazard());
  return {&held, claim.hazard};
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] auto engine<R>::pin_by_count(node& held) -> pin {
  held.status.add_pin();
  return {&held, nullptr};
}

/// Ends a handle. Hold no lock: it may destroy the value, and evict what the pin kept in the cache.
template <replacement_algorithm R>
[[ARCLINE_ALWAYS_INLINE]] inline void engine<R>::release(pin held, pin_purpose purpose) noexcept {
  if (purpose == pin_purpose::use) replacement_.on_release(*held.entry);
  if (held.hazard == nullptr) [[unlikely]] {
    return release_counted(*held.entry);
  }
  held.hazard->release();
  if (budget_.overdue()) [[unlikely]] {
    trim_after_release();
  }
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::release_counted(node& held) noexcept {
  using after = entry_status::after_unpin;
  const after next = unpin(held);
  if (next == after::destroy) entries_.destroy(held);
  // Trimming is dear, and of no use while a counted pin remains.
  if (next != after::still_pinned && budget_.overdue()) trim_after_release();
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] entry_status::after_unpin engine<R>::unpin(node& counted) noexcept {
  for (;; replacement_.unpark(counted)) {
    const entry_status::after_unpin next = counted.status.drop_pin();
    if (next != entry_status::after_unpin::unpark_first) return next;
  }
}

/// Only for a prefetch: the entry may be gone, so the load is relaxed.
template <replacement_algorithm R>
[[ARCLINE_ALWAYS_INLINE]] inline auto engine<R>::likely_entry(hash_bits hash) const noexcept
    -> const node* {
  const std::atomic<item>* const place = home_of(hash).likely_slot(hash);
  return place == nullptr ? nullptr : place->load(std::memory_order_relaxed).entry();
}

}  // namespace arcline::detail
