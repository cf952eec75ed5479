#pragma once

// The decisions of lazy_arc, as plain functions. docs/replacement.md gives the reasons.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <arcline/cache/entry.hpp>

namespace arcline::detail::lazy_rules {

/// A hit stops writing to its entry once the count is here.
inline constexpr std::uint8_t max_uses = 3;

/// One reuse soon after a load is often part of the same operation; two are evidence.
inline constexpr std::uint8_t uses_to_promote = 2;

/// Recent's share of the capacity. It starts small because most keys are used once, and neither
/// list may vanish, since an empty list yields no ghosts to argue for it.
inline constexpr double initial_share = 0.05;
inline constexpr double least_share = 0.01;
inline constexpr double most_share = 0.90;

/// How many evictions a ghost outlives, in a cache of this many entries.
constexpr std::size_t ghost_lifetime(arc_list list, std::size_t entries) noexcept {
  return list == arc_list::recent ? entries + (entries / 2) : (entries + 1) / 2;
}

/// Only a ghost this young shows that a slightly longer list would have had a hit.
constexpr bool is_near_miss(std::size_t evictions_since, std::size_t entries) noexcept {
  return evictions_since <= entries / 10;
}

/// A near miss lengthens its list by the entry's own share of the capacity.
constexpr double adapted_share(double share, arc_list ghost, double entry_share) noexcept {
  return std::clamp(ghost == arc_list::recent ? share + entry_share : share - entry_share,
                    least_share, most_share);
}

/// A key that returns displaces a frequent entry only if it was seen later than that entry was.
/// This keeps a fixed part of a loop that is too large, where LRU keeps none of it.
constexpr arc_list list_for_ghost(std::uint32_t ghost_age, std::uint32_t frequent_age) noexcept {
  return ghost_age < frequent_age ? arc_list::frequent : arc_list::recent;
}

constexpr arc_list victim_list(double recent_share, double target_share) noexcept {
  return recent_share >= target_share ? arc_list::recent : arc_list::frequent;
}

/// Whether the oldest entry of a list moves on, to frequent's new end, and is not evicted.
constexpr bool is_spared(arc_list list, std::uint8_t uses) noexcept {
  return uses >= (list == arc_list::recent ? uses_to_promote : 1);
}

constexpr std::uint8_t uses_after_sparing(arc_list list, std::uint8_t uses) noexcept {
  return list == arc_list::recent ? 0 : static_cast<std::uint8_t>(uses - 1);
}

}  // namespace arcline::detail::lazy_rules
