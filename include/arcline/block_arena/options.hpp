#pragma once

#include <chrono>
#include <cstddef>

#include <arcline/block_arena/slab.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/pages.hpp>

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

  /// What a child of `fork` gets of the blocks.
  inheritance inherit = inheritance::zero;
};

namespace detail {

inline arena_options checked(const arena_options& options) {
  require_within("block_size", options.block_size, 1, max_block_size);
  require(options.release_interval.count() >= 0, "release_interval is negative");
  require_within("max_release", options.max_release, 1);
  require(options.min_release <= options.max_release, "min_release is above max_release");
  check(options.inherit);
  return options;
}

}  // namespace detail
}  // namespace arcline
