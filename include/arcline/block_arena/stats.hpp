#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <arcline/platform/metric.hpp>

namespace arcline {

/// The last three are totals since construction; the rest are as of now.
struct arena_stats {
  std::size_t blocks_in_use = 0;
  std::size_t blocks_free = 0;     ///< Ready for reuse with no system call or page fault.
  std::size_t resident_bytes = 0;  ///< Of both. Pages that were never touched take less.
  std::size_t mapped_bytes = 0;    ///< Address space, which never shrinks.
  std::uint64_t map_calls = 0;
  std::uint64_t release_calls = 0;  ///< System calls that gave memory back.
  std::uint64_t released_bytes = 0;
};

namespace detail {

template <>
struct metrics_of<arena_stats> {
  static constexpr std::string_view subject = "arena";

  static auto list(const arena_stats& s) noexcept {
    using enum metric::kind;
    return std::to_array<metric>({
        {gauge, "blocks_in_use", s.blocks_in_use, "Blocks that are held."},
        {gauge, "blocks_free", s.blocks_free, "Free blocks that have not been given back."},
        {gauge, "resident_bytes", s.resident_bytes, "The most memory that the blocks take."},
        {gauge, "mapped_bytes", s.mapped_bytes, "Address space."},
        {counter, "map_calls", s.map_calls, "Mappings made."},
        {counter, "release_calls", s.release_calls, "System calls that gave memory back."},
        {counter, "released_bytes", s.released_bytes, "Memory given back."},
    });
  }
};

}  // namespace detail
}  // namespace arcline
