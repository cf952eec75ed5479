#pragma once

#include <cstddef>
#include <limits>

#include <arcline/block_arena/slab.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/pages.hpp>

namespace arcline {

/// For `buffer_pool`. All the memory is mapped at once, and taken only as it is used.
struct pool_options {
  std::size_t buffers = 256;                          ///< From 1 to 2^24.
  std::size_t buffer_size = std::size_t{128} << 10U;  ///< From 1 byte to 1 GiB.

  /// How many sublists the free buffers lie on, up to `max_sublists`. With 0 it follows the CPUs.
  std::size_t sublists = 0;

  /// What a child of `fork` gets of the buffers.
  inheritance inherit = inheritance::zero;
};

namespace detail {

/// Of one pool, and of a quota's limit.
inline constexpr std::size_t max_buffers = std::size_t{1} << 24U;

inline pool_options checked(const pool_options& options) {
  require_within("buffers", options.buffers, 1, max_buffers);
  require_within("buffer_size", options.buffer_size, 1, max_block_size);
  require(options.buffers <=
              std::numeric_limits<std::size_t>::max() / block_stride(options.buffer_size),
          "buffers times buffer_size is more than can be addressed");
  check(options.inherit);
  return options;
}

}  // namespace detail
}  // namespace arcline
