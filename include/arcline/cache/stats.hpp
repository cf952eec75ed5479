#pragma once

#include <cstddef>
#include <cstdint>

#include <arcline/platform/striped.hpp>

namespace arcline {

/// One of ARC's two lists, and its memory of the keys evicted from it.
struct list_stats {
  std::size_t entries = 0;  ///< Pinned ones included.
  std::size_t weight = 0;
  std::size_t ghosts = 0;  ///< An estimate under `lazy_arc`, whose ghosts expire unseen.
  std::uint64_t ghost_hits = 0;
};

/// Counts are exact and never reset. They are read one by one, so they agree with each other only
/// while the cache is quiet.
struct cache_stats {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;       ///< With the calls that joined another's load.
  std::uint64_t loads = 0;        ///< Begun.
  std::uint64_t load_errors = 0;  ///< Loads that threw, failed or were abandoned.
  std::uint64_t evictions = 0;
  std::uint64_t examined = 0;    ///< Entries checked for pins in the search for victims.
  std::uint64_t rejections = 0;  ///< Values not kept: too heavy, or all else pinned.
  std::uint64_t listener_errors = 0;
  std::uint64_t ghost_hits = 0;  ///< Of both lists.

  list_stats recent;
  list_stats frequent;
  std::size_t target = 0;  ///< The weight that the replacement wants `recent` to have.

  /// From 0 to 1; 0 before the first lookup.
  [[nodiscard]] double hit_ratio() const noexcept {
    return hits == 0 ? 0.0 : static_cast<double>(hits) / static_cast<double>(hits + misses);
  }
};

namespace detail {

enum class cache_event : std::uint8_t {
  counted_hit,  // Hits that hold a pin slot are counted beside it.
  miss,
  load,
  load_error,
  load_ended,
  eviction,
  examined,
  rejection,
  listener_error,
  recent_ghost_hit,
  frequent_ghost_hit,
  count,
};

using cache_counters = striped_counters<cache_event>;

}  // namespace detail
}  // namespace arcline
