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
#include <ctime>
#include <optional>
#include <string>
#include <thread>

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

inline std::chrono::nanoseconds duration_of(timespec time) noexcept {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// However young. Empty for what has been deleted, or is no regular file.
inline std::optional<file_stamp> stamp_in(const struct stat& status) noexcept {
  if (!S_ISREG(status.st_mode) || status.st_nlink == 0) return std::nullopt;
  return file_stamp{duration_of(status.st_ctim), status.st_size};
}

inline std::optional<file_stamp> stamp_of(int file) noexcept {
  struct stat status{};
  return fstat(file, &status) == 0 ? stamp_in(status) : std::nullopt;
}

/// Empty on an error, which is left in errno.
inline std::optional<file_status> status_of(int file) noexcept {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  struct stat status{};
  if (fstat(file, &status) != 0) return std::nullopt;
  if (S_ISBLK(status.st_mode)) return file_status{{status.st_rdev, 0}, std::nullopt};

  const std::optional<file_stamp> stamp = stamp_in(status);
  // A time in whole seconds comes from a file system that is coarser still.
  const bool is_telling =
      stamp && status.st_ctim.tv_nsec != 0 && stamp->changed + stamp_settling_time < now;
  return file_status{{status.st_dev, status.st_ino}, is_telling ? stamp : std::nullopt};
}

/// Waits until the clock that stamps changes has passed this one, so that the next gets another.
/// That is 10 ms at most. False if the time is not one of that clock's, or has been rounded.
inline bool await_next_tick(const file_stamp& stamp) noexcept {
  if ((stamp.changed % std::chrono::milliseconds(10)).count() == 0) return false;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (duration_of(now) > stamp.changed) return true;
    if (duration_of(now) + stamp_settling_time < stamp.changed) return false;
  }
}

/// Syncs the file, unless its last change is so old that the kernel has written it back: that
/// takes 35 seconds by default. False on an error.
inline bool make_durable(int file, const file_stamp& stamp) noexcept {
  const auto age = std::chrono::system_clock::now().time_since_epoch() - stamp.changed;
  return age > std::chrono::minutes(15) || fdatasync(file) == 0;
}

inline bool is_block_device(int file) noexcept {
  struct stat status{};
  return fstat(file, &status) == 0 && S_ISBLK(status.st_mode);
}

inline bool is_same_file(int one, int other) noexcept {
  const std::optional<file_status> first = status_of(one);
  const std::optional<file_status> second = status_of(other);
  return first && second && first->identity == second->identity;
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
  content_stamp stamp{duration_of(status.st_mtim), status.st_size};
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
