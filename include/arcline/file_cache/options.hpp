#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <system_error>

#include <arcline/l2_store/options.hpp>
#include <arcline/multilist.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/vdev_queue/disk_file.hpp>
#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/options.hpp>

namespace arcline {

/// When a write reaches its file. See docs/write_back.md.
enum class write_mode : std::uint8_t {
  through,  ///< Before it returns.
  back,     ///< Later. It returns once it is in memory.
};

/// For `file_cache`. See docs/file_cache.md.
struct file_cache_options {
  /// The bytes of memory for all files: their blocks, read-ahead, and the indexes of RAM and L2.
  std::size_t capacity = std::size_t{64} << 20U;

  /// A power of two, from 512 bytes to 16 MiB.
  std::size_t block_size = 8192;

  /// The second level: a file or a block device, and the most bytes that it may take. With 0 there
  /// is none.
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

  /// For files that are opened without a mode of their own.
  write_mode writes = write_mode::through;

  /// A dirty block is written back once it is this old, at the latest. At most a day.
  std::chrono::nanoseconds max_dirty_age = std::chrono::seconds(5);

  /// Told when a file's last close drops dirty blocks and has no caller to report that to. Without
  /// one, a line goes to the standard error.
  std::function<void(const std::filesystem::path&, std::error_code)> on_lost_writes = nullptr;

  /// Keeps L2's blocks for the next cache, even after a crash. Otherwise its file is scratch.
  bool l2_persistent = false;
};

/// For one `open`.
struct file_open_options {
  open_mode mode = open_mode::read_only;

  /// These two stand in for the cache's options.
  std::optional<io_mode> caching = std::nullopt;
  std::optional<write_mode> writes = std::nullopt;

  /// A promise that nothing but this cache changes the file's bytes. Its blocks then stay across a
  /// close, a rename and another such open.
  bool sole_writer = false;

  // These three are for `open_mode::create`.
  bool exclusive = false;                    ///< Fails with EEXIST if the file is there.
  std::filesystem::perms permissions{0666};  ///< Of a new file, less the umask.
  bool sync_directory = true;                ///< Makes the name durable.

  /// Must return only once your log is durable up to the position that it is given. It is called
  /// before blocks are written, with the highest `log_position` among them.
  std::function<void(std::uint64_t)> sync_log = nullptr;

  /// For a file without a path: a promise that the name and this version stand for these bytes. Its
  /// blocks then stay across a close, and with `l2_persistent` across a restart. It can be written
  /// only with `sole_writer`, and the version then stands for the file as the cache leaves it.
  std::optional<std::string> version = std::nullopt;
};

/// For one `read` or `pin`, which waits in any class.
struct file_read_options {
  io_class kind = io_class::sync_read;  ///< A write class throws `std::invalid_argument`.

  /// Without this, a miss is not cached and a hit does not count as a use.
  bool fill_cache = true;
};

/// For one `write`. If that waits for the disk, it does so in either class.
struct file_write_options {
  io_class kind = io_class::sync_write;  ///< A read class throws `std::invalid_argument`.

  /// Without this, only blocks that are cached already keep their new bytes.
  bool fill_cache = true;

  /// These bytes do not reach the file until its `sync_log` has made this much of the log durable.
  std::uint64_t log_position = 0;
};

namespace detail {

inline constexpr const char* unnamed_file = "device file";

/// Leaves room for the end of the last block in a signed 64-bit offset.
inline constexpr std::uint64_t max_file_size = std::uint64_t{1} << 62U;

inline void check(write_mode writes) {
  require(writes <= write_mode::back, "writes is not a write_mode");
}

inline void check(const file_open_options& options) {
  check(options.mode);
  if (options.caching) check(*options.caching);
  if (options.writes) check(*options.writes);
  require(!options.exclusive || options.mode == open_mode::create,
          "exclusive needs open_mode::create");
  require(options.permissions <= std::filesystem::perms::mask,
          "permissions has bits that are none");
}

inline file_cache_options checked(const file_cache_options& options) {
  require_within("block_size", options.block_size, 512, std::size_t{16} << 20U);
  require(std::has_single_bit(options.block_size),
          "block_size is " + std::to_string(options.block_size) + ", but must be a power of two");
  require(options.l2_path.empty() || options.l2_size != 0, "l2_size is 0, but there is an l2_path");
  require(!options.l2_persistent || options.l2_size != 0, "l2_size is 0, but l2_persistent is set");
  const std::size_t least_l2_size = options.l2_persistent
                                        ? std::max(l2_least_persistent_size, 2 * options.block_size)
                                        : 4096 + options.block_size;
  if (options.l2_size != 0)
    require_within("l2_size", options.l2_size, least_l2_size, max_file_size);
  require_within("l2_write_rate", options.l2_write_rate, 1);
  check(options.caching);
  require_within("sublists", options.sublists, 0, max_sublists);
  checked(options.queue);
  check(options.writes);
  require(options.max_dirty_age.count() > 0 && options.max_dirty_age <= std::chrono::days(1),
          "max_dirty_age is not above 0 and at most a day");
  return options;
}

[[ARCLINE_ALWAYS_INLINE]] inline void check_class(io_class kind, io_direction direction) {
  if (suits(kind, direction)) [[likely]] {
    return;
  }
  require(false, "kind is wrong: " + make_error_code(io_errc::wrong_class).message());
}

}  // namespace detail
}  // namespace arcline
