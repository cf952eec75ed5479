#pragma once

// Which file a descriptor names, which disk holds it, and whether it has changed.

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <chrono>
#include <compare>
#include <csignal>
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

/// Each change to the file that begins later, and each later file of the same identity, has
/// another.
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

/// Unlike a stamp, a rename leaves it as it is. It tells a file from a later one of the same
/// identity, and shows most changes, but not one made within a tick of the last.
struct content_stamp {
  std::chrono::nanoseconds modified{};
  std::int64_t size = 0;
  long generation = 0;  ///< 0 on a file system that has none.

  bool operator==(const content_stamp&) const = default;
};

/// Empty on an error, and for a file that has been deleted.
inline std::optional<content_stamp> content_stamp_of(int file) noexcept {
  struct stat status{};
  if (fstat(file, &status) != 0 || status.st_nlink == 0) return std::nullopt;
  content_stamp stamp{std::chrono::seconds(status.st_mtim.tv_sec) +
                          std::chrono::nanoseconds(status.st_mtim.tv_nsec),
                      status.st_size};
  constexpr auto fs_ioc_getversion =
      _IOR('v', 1, long);  // Its header clashes with the C library's.
  static_cast<void>(ioctl(file, fs_ioc_getversion, &stamp.generation));
  return stamp;
}

/// A write moves the stamp when it begins, and may go on changing bytes for any length of time. So
/// a stamp vouches for the bytes only once this has been true since it was taken.
///
/// The kernel tells in one way: it refuses a lease if the file is open for writing elsewhere,
/// and a writable descriptor's lease if there is any other at all. It also refuses on another
/// user's file, and on some file systems. If the file is opened before the lease is given back, the
/// kernel signals the holder; SIGIO would end the process, while SIGURG is ignored by default.
inline bool has_no_other_writer(int file, bool writable) noexcept {
  const f_owner_ex this_thread{F_OWNER_TID, static_cast<pid_t>(syscall(SYS_gettid))};
  return fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETOWN_EX, &this_thread) == 0 &&
         fcntl(file, F_SETLEASE, writable ? F_WRLCK : F_RDLCK) == 0 &&
         fcntl(file, F_SETLEASE, F_UNLCK) == 0;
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
