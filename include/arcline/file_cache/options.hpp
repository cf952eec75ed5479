#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <arcline/multilist.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/vdev_queue/disk_file.hpp>
#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/options.hpp>

namespace arcline {

/// For `file_cache`. See docs/file_cache.md.
struct file_cache_options {
  /// The bytes of memory for all files: their blocks, read-ahead, and the indexes of RAM and L2.
  std::size_t capacity = std::size_t{64} << 20U;

  /// A power of two, from 512 bytes to 16 MiB.
  std::size_t block_size = 8192;

  /// The second level: a scratch file, and the most bytes that it may take. With 0 there is none.
  std::filesystem::path l2_path{};
  std::uint64_t l2_size = 0;

  /// The most bytes a second that are written to L2.
  std::uint64_t l2_write_rate = std::uint64_t{64} << 20U;

  /// Without the thread, only `feed_l2()` writes to L2.
  bool l2_feed_thread = true;

  /// The most bytes that are read ahead of one sequential reader. With 0 none are.
  std::size_t read_ahead = std::size_t{8} << 20U;

  /// For L2 too. Direct I/O keeps the kernel from caching the blocks a second time.
  io_mode caching = io_mode::direct_if_possible;

  /// Keeps the blocks in transparent huge pages, if the capacity starts at 16 of them or more:
  /// 32 MiB where pages are 4 KiB.
  bool huge_pages = true;

  /// How many sublists each list has, up to `max_sublists`. With 0 it follows the CPUs.
  std::size_t sublists = 0;

  /// For the queue of each disk that files lie on.
  vdev_options queue{};

  /// Mixed into every hash. It differs from cache to cache unless it is set, for repeatable runs.
  std::optional<std::uint64_t> hash_seed = std::nullopt;
};

/// For one `read` or `pin`, which waits in any class.
struct file_read_options {
  io_class kind = io_class::sync_read;  ///< A write class throws `std::invalid_argument`.

  /// Without this, a miss is not cached and a hit does not count as a use.
  bool fill_cache = true;
};

/// For one `write`, which waits in either class.
struct file_write_options {
  io_class kind = io_class::sync_write;  ///< A read class throws `std::invalid_argument`.

  /// Without this, only blocks that are cached already keep their new bytes.
  bool fill_cache = true;
};

namespace detail {

/// Leaves room for the end of the last block in a signed 64-bit offset.
inline constexpr std::uint64_t max_file_size = std::uint64_t{1} << 62U;

inline file_cache_options checked(const file_cache_options& options) {
  require_within("block_size", options.block_size, 512, std::size_t{16} << 20U);
  require(std::has_single_bit(options.block_size),
          "block_size is " + std::to_string(options.block_size) + ", but must be a power of two");
  require(options.l2_path.empty() || options.l2_size != 0, "l2_size is 0, but there is an l2_path");
  require_within("l2_size", options.l2_size, 0, max_file_size);
  require_within("l2_write_rate", options.l2_write_rate, 1);
  check(options.caching);
  require_within("sublists", options.sublists, 0, max_sublists);
  checked(options.queue);
  return options;
}

[[gnu::always_inline]] inline void check_class(io_class kind, io_direction direction) {
  if (suits(kind, direction)) [[likely]] {
    return;
  }
  require(false, "kind is wrong: " + make_error_code(io_errc::wrong_class).message());
}

}  // namespace detail
}  // namespace arcline
