#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <arcline/memory_governor/reading.hpp>
#include <arcline/platform/metric.hpp>

namespace arcline {

/// Why a governor moved the capacity.
enum class change_reason : std::uint8_t {
  bounds,    ///< The capacity was outside its bounds, or was more than the limit less the reserve.
  shortage,  ///< Less than the reserve was available.
  surplus,   ///< More than the reserve and the dead band was available, for a quiet period.
};

/// The enumerator's name, in static storage.
constexpr std::string_view to_string(change_reason reason) noexcept {
  if (reason == change_reason::bounds) return "bounds";
  return reason == change_reason::shortage ? "shortage" : "surplus";
}

/// One move by a governor. `from` and `to` are in the target's units.
struct capacity_change {
  std::chrono::steady_clock::time_point time;  ///< By the options' `clock`.
  std::size_t from = 0;
  std::size_t to = 0;
  change_reason reason = change_reason::bounds;
  std::optional<memory_reading> memory;  ///< What it was decided on.
};

/// Counts are since the governor was made.
struct governor_stats {
  static constexpr std::size_t max_changes = 64;

  std::size_t capacity = 0;  ///< In the target's units, as of the latest poll.
  std::uint64_t polls = 0;
  std::uint64_t unreadable = 0;   ///< Polls with no reading, or a partial one.
  std::uint64_t poll_errors = 0;  ///< Polls in which the target, the clock or `on_change` threw.

  // Changes, by their reason.
  std::uint64_t bounds = 0;
  std::uint64_t shortages = 0;
  std::uint64_t surpluses = 0;

  std::optional<memory_reading> memory;  ///< Of the latest poll.
  std::vector<capacity_change> changes;  ///< The latest `max_changes`, oldest first.
};

template <>
struct detail::metrics_of<governor_stats> {
  static constexpr std::string_view subject = "governor";

  static auto list(const governor_stats& s) noexcept {
    using enum metric::kind;
    const memory_reading memory = s.memory.value_or(memory_reading{});
    return std::to_array<metric>({
        {gauge, "capacity", s.capacity, "The capacity that was last set."},
        {gauge, "memory_total_bytes", memory.total, "The smallest limit; 0 if unreadable."},
        {gauge, "memory_available_bytes", memory.available, "The least left under any limit."},
        {counter, "polls", s.polls, "Readings of memory."},
        {counter, "unreadable", s.unreadable, "Readings that failed or were partial."},
        {counter, "poll_errors", s.poll_errors, "Polls that ended in an exception."},
        {counter, "bounds", s.bounds, "Changes that brought the capacity within its bounds."},
        {counter, "shortages", s.shortages, "Shrinks for lack of memory."},
        {counter, "surpluses", s.surpluses, "Growths after a quiet period."},
    });
  }
};

}  // namespace arcline
