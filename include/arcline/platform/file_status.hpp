#pragma once

// Which file a descriptor names, which disk holds it, and whether it has changed.

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include <arcline/platform/small_file.hpp>

namespace arcline::detail {

/// No two open files have the same one. A deleted file's is soon reused.
struct file_identity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  auto operator<=>(const file_identity&) const = default;
};

/// Each later change to the file, and each later file of the same identity, has another.
struct file_stamp {
  std::chrono::nanoseconds changed{};
  std::int64_t size = 0;

  bool operator==(const file_stamp&) const = default;
};

struct file_status {
  file_identity identity;
  std::optional<file_stamp> stamp;  ///< Empty if a change could go unnoticed.
};

/// The kernel stamps changes from a clock that ticks as seldom as every 10 ms. So a time that is
/// younger than this may be given to the next change too.
inline constexpr std::chrono::milliseconds stamp_settling_time{50};

/// Empty on an error, which is left in errno.
inline std::optional<file_status> status_of(int file) noexcept {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  struct stat status{};
  if (fstat(file, &status) != 0) return std::nullopt;
  if (S_ISBLK(status.st_mode)) return file_status{{status.st_rdev, 0}, std::nullopt};

  const file_stamp stamp{std::chrono::seconds(status.st_ctim.tv_sec) +
                             std::chrono::nanoseconds(status.st_ctim.tv_nsec),
                         status.st_size};
  // A time in whole seconds comes from a file system that is coarser still.
  const bool is_telling = status.st_nlink != 0 && status.st_ctim.tv_nsec != 0 &&
                          stamp.changed + stamp_settling_time < now;
  return file_status{{status.st_dev, status.st_ino},
                     is_telling ? std::optional(stamp) : std::nullopt};
}

/// "major:minor" of the disk that a partition is on; of anything else, its own.
inline std::string disk_of(std::uint64_t device,
                           const std::string& block_devices = "/sys/dev/block") {
  constexpr std::size_t max_size = 64;
  std::string own = std::to_string(major(device)) + ':' + std::to_string(minor(device));
  const std::string directory = block_devices + '/' + own;
  if (read_small_file(directory + "/partition", max_size).status != small_file::read) return own;
  const std::string whole = read_small_file(directory + "/../dev", max_size).text;
  return whole.empty() ? own : whole.substr(0, whole.find('\n'));
}

}  // namespace arcline::detail
