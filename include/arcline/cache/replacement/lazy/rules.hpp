#pragma once

// The decisions of lazy_arc, as plain functions. docs/replacement.md explains them.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <arcline/cache/entry/entry.hpp>

namespace arcline::detail::lazy_rules {

// What becomes of an entry. A pass is its time from the new end of a list to the old end. Uses
// close together are often one operation, so the evidence that counts is in how many passes of its
// list an entry was used, and not how often. Its worth is 1 unless the cache has a `miss_cost`.

/// Except that this many in its first pass are enough: with no misses, there are no passes.
inline constexpr std::uint8_t convincing_uses = 3;

/// Passes can be far shorter than the time for which LRU would keep an entry. Only one that lasts
/// for this many new keys, as a share of the entries, shows that the entry is of lasting use.
inline constexpr double long_pass = 0.7;

/// Once the target is above this, second passes would push out keys that await their first read.
inline constexpr double large_target = 0.6;

struct usage {
  static constexpr std::uint8_t most_credit = 3;
  static constexpr std::uint8_t most_grace = 15;

  /// A hit counts this down, and at 0 writes nothing: the entry has earned its next pass.
  std::uint8_t uses_wanted : 2 = convincing_uses;
  /// It is 0 from when the entry is new or promoted until a pass finds it used. After that, one use
  /// is enough for a pass, and in frequent each point above 1 doubles the passes that it earns.
  std::uint8_t credit : 2 = 0;
  std::uint8_t grace : 4 = 0;  ///< Passes that it may still go unused, after this one.
};

constexpr bool is_new(usage entry) noexcept { return entry.uses_wanted == convincing_uses; }
constexpr bool is_referenced(usage entry) noexcept { return entry.uses_wanted == 0; }

constexpr usage after_use(usage entry) noexcept {
  if (entry.credit != 0) entry.uses_wanted = 0;
  if (!is_referenced(entry)) --entry.uses_wanted;
  return entry;
}

/// For an entry that is to last so many passes of frequent, times its worth.
constexpr usage lasting(unsigned passes, double worth, unsigned credit) noexcept {
  const double grace = std::clamp<double>((passes * worth) - 0.5, 0, usage::most_grace);
  return {.uses_wanted = 1,
          .credit = static_cast<std::uint8_t>(credit & usage::most_credit),
          .grace = static_cast<std::uint8_t>(static_cast<unsigned>(grace) & usage::most_grace)};
}

/// For an entry that flows into frequent while the cache fills. It stays new until it is used, and
/// one use, before or after, earns it a pass.
constexpr usage after_spilling(usage entry, double worth) noexcept {
  usage spilled = lasting(1, worth, 1);
  spilled.uses_wanted = is_new(entry) ? convincing_uses : 0;
  return spilled;
}

/// Whether the oldest entry of a list gets a second chance by its uses.
constexpr bool is_spared(arc_list list, usage oldest, double target) noexcept {
  if (is_referenced(oldest)) return true;
  if (list != arc_list::recent) return oldest.grace != 0;
  return !is_new(oldest) && oldest.credit == 0 && target <= large_target;
}

/// Whether it moves from recent to frequent even if it has had no use.
constexpr bool is_costly(double worth) noexcept { return lasting(1, worth, 0).grace != 0; }

/// With costs, the uses decide only for an entry that is neither costly nor worth next to nothing.
constexpr bool is_spared_in_recent_at(double worth, bool is_spared_by_uses) noexcept {
  return is_costly(worth) || (is_spared_by_uses && worth >= 1.0 / 32);
}

/// Where an entry goes, as the newest, and how it starts there.
struct placement {
  arc_list list;
  usage anew;
};

constexpr placement second_chance_in_recent(usage oldest, double worth) noexcept {
  if (is_referenced(oldest)) return {arc_list::frequent, lasting(1, worth, 0)};
  if (is_costly(worth)) return {arc_list::frequent, lasting(1, worth - 1, 1)};
  return {arc_list::recent, {.uses_wanted = 1, .credit = 1}};
}

/// `pass` is the length of the pass that has ended, in new keys as a share of the entries.
constexpr usage second_chance_in_frequent(usage oldest, double pass, double worth) noexcept {
  if (!is_referenced(oldest)) {
    if (oldest.grace != 0) --oldest.grace;  // A hit that raced may have put back an old usage.
    return oldest;
  }
  const unsigned credit = std::max<unsigned>(oldest.credit, 1);
  const bool gains = pass >= long_pass && credit < usage::most_credit;
  return lasting(1U << (credit - 1), worth, gains ? credit + 1 : credit);
}

/// An entry that spilled has shown nothing, and one that outlived a deep cut costs memory. If it is
/// still unused after this many new keys for each entry, it goes first, whatever the target.
inline constexpr std::size_t probation = 8;

// The target: recent's share of the capacity. The votes that move it are in entries.

/// It starts at its least because most keys are used once. Neither list may vanish, since an empty
/// list gives no evidence.
inline constexpr double least_share = 0.005;
inline constexpr double most_share = 0.99;

/// What counts as a small difference in recent's share.
inline constexpr double margin = 0.0625;

/// A miss on a key that a ghost remembers. The times are as shares of the entries in the cache.
struct ghost_hit {
  arc_list list;
  double depth;         ///< Evictions from that list since.
  double age;           ///< New keys since the key's last pass began.
  double frequent_age;  ///< The same for frequent's oldest unused entry.
};

/// A key displaces a frequent entry only if it was seen later than that entry was. This keeps a
/// fixed part of a loop that is too large, where LRU keeps none of it.
constexpr bool outranks(const ghost_hit& ghost, double worth = 1) noexcept {
  return ghost.age < ghost.frequent_age * worth;
}

/// `one_entry` is the share of one. A vote for frequent is weak while recent is small, or stray
/// reads would outvote a working set that moves.
constexpr double vote_of(const ghost_hit& ghost, double target, double one_entry) noexcept {
  const double for_frequent = -12 * target;
  const double for_a_loop = -2 - (32 * target);
  constexpr double for_a_near_miss = 20;
  constexpr double for_a_far_miss = 1;

  if (ghost.list == arc_list::frequent) return for_frequent;
  if (!outranks(ghost)) return ghost.age > 1 ? for_a_loop : 0;  // Then LRU would miss too.
  if (ghost.depth <= std::max(margin, one_entry)) return for_a_near_miss;
  // It counts only if the room that frequent has would have made it a hit.
  return ghost.depth < 1 - target ? for_a_far_miss : 0;
}

/// If recent is over its target by this share, a returning key displaces nothing in frequent.
inline constexpr double large_excess = 0.6;

/// Where the key goes when it is put back. While recent is growing, frequent would soon evict it.
/// Its last reuse took longer than a pass of recent, so its next may take longer than one too.
constexpr placement return_of(const ghost_hit& ghost, double recent_shortfall,
                              double worth) noexcept {
  if (!outranks(ghost, worth) && recent_shortfall > -large_excess) return {arc_list::recent, {}};
  if (recent_shortfall > margin) return {arc_list::recent, {.uses_wanted = 1}};
  return {arc_list::frequent, lasting(2, worth, 1)};
}

/// An entry that is promoted in its first pass takes its room with it, so that a scan cannot push
/// it out.
inline constexpr double vote_of_a_hot_entry = -1;

/// For a used entry of frequent. The vote is faint, unless recent is short of its target and so was
/// about to push the entry out.
constexpr double vote_of_a_used_pass(double target, bool is_recent_short) noexcept {
  return is_recent_short ? -4 * target : -0.04;
}

/// For a promoted entry that is evicted with no further use: its uses had all been in recent.
inline constexpr double vote_of_a_vain_promotion = 3;

/// A vote is times the voter's share of the cache. That is bounded, or in a small cache each vote
/// would throw the target from one end to the other. The bounds favour recent, as LRU does.
constexpr double change_for(double vote, double share) noexcept {
  return vote * std::min(share, vote > 0 ? 1.0 / 64 : 1.0 / 128);
}

/// The tally is the sum of the votes, and is the target up to `most_share`. It may rise further, so
/// that a run of promotions does not undo at once what long experience has shown.
inline constexpr double most_tally = 2;

constexpr double tally_after(double tally, double change) noexcept {
  return std::clamp(tally + change, least_share, most_tally);
}

constexpr arc_list victim_list(std::size_t recent_weight, std::size_t target_weight) noexcept {
  return recent_weight >= target_weight ? arc_list::recent : arc_list::frequent;
}

}  // namespace arcline::detail::lazy_rules
