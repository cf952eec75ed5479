#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <memory>
#include <ranges>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/platform/cache_line.hpp>

namespace arcline::detail {

/// Starts to fetch the entry that probably has this hash. Its bucket should have arrived.
template <some_cache_core Core>
[[gnu::always_inline]] inline void prefetch_entry(const Core& core, hash_bits hash) noexcept {
  const auto* const place = core.index.likely_slot(hash);
  if (place == nullptr) return;
  // Relaxed, and the entry may be gone: nothing is read through its address.
  if (const auto* const entry = place->load(std::memory_order_relaxed).entry()) {
    prefetch_to_read(&entry->usage);
    prefetch_to_read(std::addressof(entry->value));
  }
}

/// Calls `look_up(key, hash)` for each key in order. A lookup waits for a bucket and then for an
/// entry, so a group of keys takes each of those steps together, and their waits overlap.
template <some_cache_core Core, std::ranges::forward_range Keys,
          std::invocable<std::ranges::range_reference_t<Keys>> HashOf,
          std::invocable<std::ranges::range_reference_t<Keys>, hash_bits> LookUp>
void look_up_in_batches(const Core& core, Keys& keys, HashOf hash_of, LookUp look_up) {
  // About as many misses as a core can have outstanding, twice over to keep it so.
  std::array<hash_bits, 32> hashes;
  const auto end = std::ranges::end(keys);
  for (auto next = std::ranges::begin(keys); next != end;) {
    std::size_t count = 0;
    for (auto ahead = next; ahead != end && count < hashes.size(); ++ahead, ++count) {
      hashes[count] = hash_of(*ahead);
      core.index.prefetch_for_search(hashes[count]);
    }
    for (std::size_t at = 0; at < count; ++at) prefetch_entry(core, hashes[at]);
    for (std::size_t at = 0; at < count && next != end; ++at, ++next) {
      look_up(*next, hashes[at]);
    }
  }
}

}  // namespace arcline::detail
