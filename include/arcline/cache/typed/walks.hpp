#pragma once

// Operations on many entries. Each holds one index chain or sublist at a time, briefly, and runs
// the user's code with no lock held.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <queue>
#include <type_traits>
#include <utility>
#include <vector>

#include <arcline/cache/engine/change.hpp>
#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/typed/handle.hpp>
#include <arcline/cache/typed/loads.hpp>

namespace arcline::detail {

/// Shows `visit` a handle on each entry. `meet_loads` first sees each chain, locked; `after_chain`
/// runs once it is unlocked.
template <some_cache_core Core, std::invocable<typename Core::chain&> MeetLoads,
          std::invocable AfterChain, std::invocable<const cache_handle<Core>&> Visit>
void walk_index(Core& core, MeetLoads meet_loads, AfterChain after_chain, Visit visit) {
  std::vector<cache_handle<Core>> pinned;
  for (std::optional<hash_bits> cursor = 0; cursor; pinned.clear()) {
    {
      auto locked = core.index.lock_next(cursor);
      meet_loads(locked);
      locked.for_each([&](typename Core::item each) {
        if (each.entry() == nullptr) return;
        // The place is made first, so that a failed allocation drops no pin under the lock.
        cache_handle<Core>& place = pinned.emplace_back();
        place = {core, core.pin_in_place(*each.entry()), pin_purpose::look};
      });
    }
    after_chain();
    for (const cache_handle<Core>& handle : pinned) visit(handle);
  }
}

template <some_cache_core Core, class K>
bool erase_key(Core& core, const K& key, hash_bits hash) {
  change<Core> erasure(core);
  auto locked = core.index.lock(hash);
  return erasure.remove(locked, core.locate(locked, key, hash), removal_cause::erased);
}

template <some_cache_core Core>
bool erase_version(Core& core, const cache_handle<Core>& version) noexcept {
  typename Core::entry* const held = entry_of(version, core);
  if (held == nullptr) return false;
  change<Core> erasure(core);
  auto locked = core.index.lock(held->hash);
  return erasure.remove(locked, locked.find(held->hash, typename Core::item(*held)),
                        removal_cause::erased);
}

/// A load has no value to ask about, so every load that the walk meets is cancelled.
template <some_cache_core Core,
          std::predicate<const typename Core::key_type&, const typename Core::value_type&> Doomed>
std::size_t erase_matching_entries(Core& core, Doomed& doomed) {
  std::size_t erased = 0;
  walk_index(
      core,
      [](typename Core::chain& locked) {
        locked.remove_if([](typename Core::item each) { return each.load() != nullptr; });
      },
      [] {},
      [&](const cache_handle<Core>& handle) {
        if (doomed(handle.key(), *handle) && erase_version(core, handle)) ++erased;
      });
  return erased;
}

/// Erases by key, not by identity, since a load may complete while the predicate runs.
template <some_cache_core Core, std::predicate<const typename Core::key_type&> Doomed>
std::size_t erase_matching_keys(Core& core, Doomed& doomed) {
  std::size_t erased = 0;
  const auto judge = [&](const auto& held) {
    if (doomed(held.key) && erase_key(core, held.key, held.hash)) ++erased;
  };
  std::vector<load_share<Core>> loads;
  walk_index(
      core,
      [&](typename Core::chain& locked) {
        locked.for_each([&](typename Core::item each) {
          if (each.load() == nullptr) return;
          load_share<Core>& place = loads.emplace_back();
          place = share_load(core, *each.load());
        });
      },
      [&] {
        for (const load_share<Core>& load : loads) judge(*load);
        loads.clear();
      },
      [&](const cache_handle<Core>& handle) { judge(*entry_of(handle, core)); });
  return erased;
}

/// Merges the sublists of one list by age, and shows `visit` the entries that `wanted` accepts,
/// until it returns false. It pins one entry at a time, so as not to disturb what it looks at.
template <some_cache_core Core, std::predicate<const typename Core::node&> Wanted,
          std::predicate<const cache_handle<Core>&> Visit>
bool walk_oldest_first(Core& core, arc_list list, Wanted wanted, Visit visit) {
  auto& lists = core.replacement.lists();
  auto& sublists = lists[list].sublists();
  using cursor = typename std::remove_reference_t<decltype(sublists)>::cursor;

  const std::uint32_t now = lists.now();
  std::deque<cursor> cursors;
  std::priority_queue<std::pair<std::uint32_t, std::size_t>> by_age;
  const auto queue_next = [&](const auto& locked) {
    if (const auto* const upcoming = cursors[locked.index()].peek(locked)) {
      by_age.emplace(ticks_between(now, upcoming->stamp), locked.index());
    }
  };
  for (std::size_t index = 0; index < sublists.sublist_count(); ++index) {
    queue_next(cursors.emplace_back(sublists, index).lock());
  }

  // Counted beforehand, so that entries that go round cannot keep this going.
  for (std::size_t left = sublists.size(); left > 0 && !by_age.empty(); --left) {
    cursor& place = cursors[by_age.top().second];
    by_age.pop();
    cache_handle<Core> handle;
    {
      const auto locked = place.lock();
      auto* const met = static_cast<typename Core::entry*>(place.next(locked));
      if (met != nullptr && wanted(*met)) {
        handle = {core, Core::pin_by_count(*met), pin_purpose::look};
      }
      queue_next(locked);
    }
    if (handle.cached() && !visit(handle)) return false;
  }
  return true;
}

/// In about the order of eviction: first what would go at once, then what would be spared.
template <some_cache_core Core, std::predicate<const cache_handle<Core>&> Visit>
void walk_coldest_first(Core& core, Visit visit) {
  const arc_list first = core.replacement.next_victim_list();
  for (const bool spared : {false, true}) {
    const auto wanted = [&](const auto& met) {
      return core.replacement.would_spare(met) == spared;
    };
    for (const arc_list list : {first, other_than(first)}) {
      if (!walk_oldest_first(core, list, wanted, std::ref(visit))) return;
    }
  }
}

}  // namespace arcline::detail
