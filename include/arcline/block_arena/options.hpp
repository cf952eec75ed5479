#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <arcline/block_arena/slab.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/metric.hpp>

namespace arcline {

/// For `block_arena`.
struct arena_options {
  std::size_t block_size = 8192;  ///< From 1 byte to 1 GiB.

  /// How many sublists the free blocks lie on, up to `max_sublists`. With 0 it follows the CPUs.
  std::size_t sublists = 0;

  /// The arena's thread calls `release_idle` this often. With 0 there is no thread.
  std::chrono::milliseconds release_interval = std::chrono::seconds(1);

  /// `release_idle` gives back nothing until this many bytes are idle, and no more than that many.
  std::size_t min_release = std::size_t{4} << 20U;
  std::size_t max_release = std::size_t{256} << 20U;

  /// Asks for transparent huge pages. A mapping that gives any memory back returns to small ones.
  bool huge_pages = false;
};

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

inline arena_options checked(const arena_options& options) {
  require_within("block_size", options.block_size, 1, max_block_size);
  require(options.release_interval.count() >= 0, "release_interval is negative");
  require_within("max_release", options.max_release, 1);
  require(options.min_release <= options.max_release, "min_release is above max_release");
  return options;
}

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
