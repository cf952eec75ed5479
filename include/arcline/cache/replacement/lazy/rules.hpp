#pragma once

// The decisions of lazy_arc, as plain functions. docs/replacement.md explains them.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <arcline/cache/entry/entry.hpp>

namespace arcline::detail::lazy_rules {

// What becomes of an entry. A pass is its time from the new end of a list to the old end. Uses
// close together are often one operation, so the evidence that counts is in how many passes of its
// list an entry was used, and not how often.

/// Except that this many in its first pass are enough: with no misses, there are no passes.
inline constexpr std::uint8_t convincing_uses = 3;

/// The most passes that a frequent entry may stay unused. More would keep stale entries too long.
inline constexpr std::uint8_t most_grace = 2;

struct usage {
  /// A hit counts this down, and at 0 writes nothing: the entry has earned its next pass.
  std::uint8_t uses_wanted : 2 = convincing_uses;
  std::uint8_t used_passes : 2 = 0;  ///< On this list; it stops at `most_grace`.
  std::uint8_t grace : 4 = 0;        ///< Passes that it may still go unused.
};

inline constexpr usage newly_frequent{.uses_wanted = 1};

/// Its last reuse took longer than a pass of recent, so its next may take longer than one too.
inline constexpr usage back_from_the_ghosts{.uses_wanted = 1, .grace = 1};

constexpr bool is_referenced(usage entry) noexcept { return entry.uses_wanted == 0; }

constexpr usage after_use(usage entry) noexcept {
  if (!is_referenced(entry)) --entry.uses_wanted;
  return entry;
}

/// For an entry that flows into frequent while the cache fills. Any use so far earns it a pass.
constexpr usage after_spilling(usage entry) noexcept {
  return entry.uses_wanted == convincing_uses ? newly_frequent : after_use(newly_frequent);
}

/// What a second chance shows, for the target.
enum class evidence : std::uint8_t {
  none,
  hot_entry,  ///< It is promoted in its first pass.
  used_pass,  ///< It was used in this pass of frequent.
};

struct second_chance {
  arc_list list;
  usage anew;
  evidence shows = evidence::none;
};

/// Whether the oldest entry of a list gets a second chance, or is evicted.
constexpr bool is_spared(arc_list list, usage oldest) noexcept {
  if (is_referenced(oldest)) return true;
  if (list != arc_list::recent) return oldest.grace != 0;
  return oldest.uses_wanted != convincing_uses && oldest.used_passes == 0;
}

/// Where one that is spared goes, as the newest.
constexpr second_chance second_chance_for(arc_list list, usage oldest) noexcept {
  if (list == arc_list::recent) {
    if (!is_referenced(oldest)) return {arc_list::recent, {.uses_wanted = 1, .used_passes = 1}};
    return {arc_list::frequent, newly_frequent,
            oldest.used_passes == 0 ? evidence::hot_entry : evidence::none};
  }
  if (!is_referenced(oldest)) {
    --oldest.grace;
    return {arc_list::frequent, oldest};
  }
  oldest.uses_wanted = 1;
  oldest.grace = oldest.used_passes;
  if (oldest.used_passes < most_grace) ++oldest.used_passes;
  return {arc_list::frequent, oldest, evidence::used_pass};
}

// What a ghost proves.

/// How many evictions a ghost outlives, in a cache of this many entries.
constexpr std::size_t ghost_lifetime(arc_list list, std::size_t entries) noexcept {
  return list == arc_list::recent ? entries + (entries / 2) : (entries + 1) / 2;
}

/// An entry that was used in several passes has its ghost dated from its eviction, and not from its
/// last pass, so that it may return to frequent.
constexpr bool is_veteran(usage evicted) noexcept { return evicted.used_passes == most_grace; }

/// A key that returns displaces a frequent entry only if it was seen later than that entry was.
/// This keeps a fixed part of a loop that is too large, where LRU keeps none of it.
constexpr bool outranks(std::uint32_t ghost_age, std::uint32_t frequent_age) noexcept {
  return ghost_age < frequent_age;
}

/// Frequent is idle once the ghosts have turned over with no sign of its use: any loop that they
/// could have brought in has come round by then.
constexpr bool is_idle(std::uint32_t ticks_since_use, std::size_t entries) noexcept {
  return ticks_since_use > ghost_lifetime(arc_list::recent, entries);
}

// How the target moves: recent's share of the capacity.

/// It starts at its least because most keys are used once. Neither list may vanish, since an empty
/// list yields no ghosts to argue for it.
inline constexpr double least_share = 0.01;
inline constexpr double most_share = 0.99;

/// Only a near miss shows that a slightly longer list would have had a hit. Recent is mostly the
/// shorter list, so near is nearer for it.
inline constexpr double recent_near_depth = 0.04;
inline constexpr double frequent_near_depth = 0.1;

/// Votes are in multiples of the voter's own share. One kind of event raises the target, so it is
/// strong. Those that lower it are commoner and fainter: the target sinks unless it is held up.
inline constexpr double vote_for_recent = 4;
inline constexpr double vote_for_frequent = -0.25;
inline constexpr double faint_vote_for_frequent = vote_for_frequent / 4;

/// When an entry is promoted, recent's target shrinks, and by more if it is large. Otherwise a
/// later scan could fill that space and evict hot entries.
constexpr double vote_of_a_hot_entry(double target_share) noexcept { return -2 * target_share; }

/// For a used entry of frequent that gets a second chance. If recent is clearly short of its
/// target, the entry is in space that a scan could claim.
constexpr double vote_of_a_used_pass(double target_share, double recent_share) noexcept {
  const bool is_in_recents_space = target_share >= recent_share + (least_share / 2);
  return is_in_recents_space ? vote_of_a_hot_entry(target_share) : faint_vote_for_frequent;
}

/// A miss on a key that a ghost remembered.
struct ghost_hit {
  arc_list list;
  double depth;  ///< Evictions from that list since, over the entries in the cache.
  bool outranks_frequent;
  bool frequent_is_idle;
};

constexpr double vote_of(const ghost_hit& ghost, double target_share) noexcept {
  if (ghost.list == arc_list::frequent) {
    return ghost.depth <= frequent_near_depth ? vote_for_frequent : 0;
  }
  // An idle list's room costs nothing, so any hit that recent could have had with it counts.
  const bool within_reach = ghost.depth <= recent_near_depth ||
                            (ghost.frequent_is_idle && ghost.depth < 1 - target_share);
  if (ghost.outranks_frequent) return within_reach ? vote_for_recent : 0;
  if (within_reach) return 0;
  // It looks like a loop. That is less sure while frequent has no hits to show for it.
  return ghost.frequent_is_idle ? faint_vote_for_frequent : vote_for_frequent;
}

/// No one entry, however heavy, may move the target far.
inline constexpr double greatest_change = 0.02;
/// Smaller changes are added up first.
inline constexpr double least_change = least_share / 8;

constexpr double change_by(double vote, double voter_share) noexcept {
  return std::clamp(vote * voter_share, -greatest_change, greatest_change);
}

constexpr double moved_share(double share, double change) noexcept {
  return std::clamp(share + change, least_share, most_share);
}

constexpr arc_list victim_list(std::size_t recent_weight, std::size_t target_weight) noexcept {
  return recent_weight >= target_weight ? arc_list::recent : arc_list::frequent;
}

}  // namespace arcline::detail::lazy_rules
