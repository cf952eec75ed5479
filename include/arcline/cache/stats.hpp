#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <arcline/platform/metric.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline {

/// One of ARC's two lists, and its memory of the keys evicted from it.
struct arc_list_stats {
  std::size_t entries = 0;  ///< Pinned ones included.
  std::size_t weight = 0;
  std::size_t ghosts = 0;        ///< An estimate under `lazy_arc`, from a sample.
  std::uint64_t ghost_hits = 0;  ///< New keys that it still remembered.
  /// The mean length of its sublists over the longest: 1 if even or empty, 1/n if one has it all.
  double evenness = 1;
};

/// Counts are exact and never reset. They are read one by one, so they agree with each other only
/// while the cache is quiet.
struct cache_stats {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;       ///< With the calls that joined another's load.
  std::uint64_t loads = 0;        ///< Begun, refreshes included.
  std::uint64_t load_errors = 0;  ///< Loads that threw, failed or were abandoned.
  std::uint64_t evictions = 0;
  std::uint64_t examined = 0;         ///< Entries checked for pins in the search for victims.
  std::uint64_t rejections = 0;       ///< Values not kept: too heavy, or all else pinned.
  std::uint64_t listener_errors = 0;  ///< Exceptions from `on_removal` and `on_ready`.
  std::uint64_t ghost_hits = 0;       ///< Of both lists.

  // These four have their names from ZFS's arcstats.
  std::uint64_t deleted = 0;           ///< Ghosts dropped without a hit.
  std::uint64_t mutex_miss = 0;        ///< Victims passed over because their index lock was held.
  std::uint64_t evict_skip = 0;        ///< Victims passed over because they were pinned.
  std::uint64_t evict_not_enough = 0;  ///< Searches that found nothing but pinned entries.

  // These three stay 0 in caller mode.
  std::uint64_t reclaim_waits = 0;  ///< Times that a writer waited for room.
  std::uint64_t backlog_waits = 0;  ///< Times that a writer waited for the backlog to fall.
  std::size_t backlog = 0;          ///< Removed values that await the second thread.

  std::size_t entries = 0;
  std::size_t weight = 0;
  std::size_t capacity = 0;
  arc_list_stats recent{};
  arc_list_stats frequent{};
  std::size_t target = 0;  ///< The weight that the replacement wants `recent` to have.

  std::uint64_t expirations = 0;   ///< Values that left with the cause `expired`.
  std::uint64_t refreshes = 0;     ///< Loads begun for a value that could still be served.
  std::uint64_t joined_loads = 0;  ///< Misses that shared another call's load.
  std::size_t loads_in_flight = 0;
  std::chrono::nanoseconds load_time{};  ///< In all, of the loads that have ended.

  /// From 0 to 1; 0 before the first lookup.
  [[nodiscard]] double hit_ratio() const noexcept {
    return hits == 0 ? 0.0 : static_cast<double>(hits) / static_cast<double>(hits + misses);
  }
};

namespace detail {

enum class cache_event : std::uint8_t {
  load,  ///< It stands for a miss too, and so does the next.
  load_joined,
  refresh,
  load_error,
  load_ended,
  load_nanosecond,
  expiration,
  examined,
  rejection,
  listener_error,
  mutex_miss,
  evict_skip,
  evict_not_enough,
  count,
};

using cache_counters = striped_counters<cache_event>;

inline std::size_t loads_in_flight(const cache_counters& counters) noexcept {
  using enum cache_event;
  const std::uint64_t ended = counters.total(load_ended);
  const std::uint64_t begun = counters.total(load) + counters.total(refresh);
  return static_cast<std::size_t>(std::max(begun, ended) - ended);
}

inline cache_stats counted_stats(const cache_counters& counters) noexcept {
  using enum cache_event;
  cache_stats all;
  all.expirations = counters.total(expiration);
  all.refreshes = counters.total(refresh);
  all.joined_loads = counters.total(load_joined);
  all.misses = counters.total(load) + all.joined_loads;
  all.loads = counters.total(load) + all.refreshes;
  all.loads_in_flight = loads_in_flight(counters);
  all.load_time = std::chrono::nanoseconds(counters.total(load_nanosecond));
  all.load_errors = counters.total(load_error);
  all.examined = counters.total(examined);
  all.rejections = counters.total(rejection);
  all.listener_errors = counters.total(listener_error);
  all.mutex_miss = counters.total(mutex_miss);
  all.evict_skip = counters.total(evict_skip);
  all.evict_not_enough = counters.total(evict_not_enough);
  return all;
}

/// Under ZFS's names, where it has one for the same thing.
template <>
struct metrics_of<cache_stats> {
  static constexpr std::string_view subject = "cache";

  static auto list(const cache_stats& s) noexcept {
    using enum metric::kind;
    const auto percent = [](double share) { return static_cast<std::uint64_t>(100 * share); };
    return std::to_array<metric>({
        {counter, "hits", s.hits, "Lookups that found their key."},
        {counter, "misses", s.misses, "Lookups that did not."},
        {counter, "mru_ghost_hits", s.recent.ghost_hits, "New keys lately evicted from recent."},
        {counter, "mfu_ghost_hits", s.frequent.ghost_hits,
         "New keys lately evicted from frequent."},
        {counter, "deleted", s.deleted, "Ghosts dropped without a hit."},
        {counter, "mutex_miss", s.mutex_miss, "Victims passed over for a held index lock."},
        {counter, "evict_skip", s.evict_skip, "Victims passed over for a pin."},
        {counter, "evict_not_enough", s.evict_not_enough, "Searches that found only pins."},
        {gauge, "hash_elements", s.entries, "Entries cached."},
        {gauge, "p", s.target, "The target weight of recent."},
        {gauge, "c", s.capacity, "The capacity."},
        {gauge, "size", s.weight, "The weight cached."},
        {gauge, "mru_size", s.recent.weight, "The weight of recent."},
        {gauge, "mfu_size", s.frequent.weight, "The weight of frequent."},
        {gauge, "mru_entries", s.recent.entries, "Entries in recent."},
        {gauge, "mfu_entries", s.frequent.entries, "Entries in frequent."},
        {gauge, "mru_ghost_entries", s.recent.ghosts, "Ghosts of recent."},
        {gauge, "mfu_ghost_entries", s.frequent.ghosts, "Ghosts of frequent."},
        {gauge, "mru_evenness_percent", percent(s.recent.evenness),
         "Recent's mean sublist over its longest."},
        {gauge, "mfu_evenness_percent", percent(s.frequent.evenness),
         "Frequent's mean sublist over its longest."},
        {counter, "loads", s.loads, "Loads begun."},
        {counter, "load_errors", s.load_errors, "Loads that threw, failed or were abandoned."},
        {counter, "evictions", s.evictions, "Entries evicted."},
        {counter, "examined", s.examined, "Entries checked for pins."},
        {counter, "rejections", s.rejections, "Values that could not be kept."},
        {counter, "listener_errors", s.listener_errors, "Exceptions from the listener."},
        {counter, "reclaim_waits", s.reclaim_waits, "Waits of writers for room."},
        {counter, "backlog_waits", s.backlog_waits, "Waits of writers for the backlog to fall."},
        {gauge, "backlog", s.backlog, "Removed values that await the second thread."},
        {counter, "expirations", s.expirations, "Entries that expired."},
        {counter, "refreshes", s.refreshes, "Loads begun for a value that could still be served."},
        {counter, "joined_loads", s.joined_loads, "Misses that shared another call's load."},
        {gauge, "loads_in_flight", s.loads_in_flight, "Loads that have begun and not ended."},
        {elapsed, "load", static_cast<std::uint64_t>(s.load_time.count()),
         "Time taken by the loads that have ended."},
    });
  }
};

}  // namespace detail
}  // namespace arcline
