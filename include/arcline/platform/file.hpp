#pragma once

// System calls on files.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <arcline/platform/errors.hpp>

namespace arcline::detail {

static_assert(sizeof(off_t) == 8, "arcline needs -D_FILE_OFFSET_BITS=64 on this platform");

inline std::error_code last_error() noexcept { return errno_code(errno); }

[[noreturn]] inline void raise_for_path(std::error_code error, std::string_view failure,
                                        const std::string& path) {
  raise(std::system_error(error, "arcline: " + std::string(failure) + " \"" + path + '"'));
}

class descriptor {
 public:
  /// Negative for none.
  explicit descriptor(int number) noexcept : number_(number) {}
  descriptor(descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const noexcept { return number_ >= 0; }
  [[nodiscard]] int get() const noexcept { return number_; }

 private:
  int number_;
};

/// Repeats a call that a signal interrupts.
auto uninterrupted(std::invocable auto call) noexcept {
  for (;;) {
    if (const auto outcome = call(); outcome >= 0 || errno != EINTR) return outcome;
  }
}

/// Only a regular file or a block device. `create` is 0, O_CREAT, or that and O_EXCL.
inline descriptor open_file(const std::string& path, bool writable, int create,
                            mode_t permissions = 0666, std::string_view refusal = "cannot open") {
  const auto fail = [&](int number, std::string_view failure = {}) {
    raise_for_path(errno_code(number), failure.empty() ? refusal : failure, path);
  };
  if (path.find('\0') != std::string::npos) fail(EINVAL, "there is a null character in");
  const auto attempt = [&](int more) {
    const int flags = (writable ? O_RDWR : O_RDONLY) | create | O_CLOEXEC | O_NOCTTY;
    return descriptor(uninterrupted([&] { return open(path.c_str(), flags | more, permissions); }));
  };
  // Not blocking, or opening a pipe would wait for its other end. But a lease is worth waiting
  // for, and only a regular file can have one.
  descriptor opened = attempt(O_NONBLOCK);
  struct stat status{};
  if (!opened && errno == EWOULDBLOCK && stat(path.c_str(), &status) == 0 &&
      S_ISREG(status.st_mode)) {
    opened = attempt(0);
  }
  if (!opened || fstat(opened.get(), &status) != 0) fail(errno);
  if (S_ISDIR(status.st_mode)) fail(EISDIR);
  if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode)) {
    fail(EINVAL, "neither a regular file nor a block device:");
  }
  if (fcntl(opened.get(), F_SETFL, 0) != 0) fail(errno);
  return opened;
}

/// Names a file without opening it, so that closing this drops none of the process's `fcntl` locks.
/// False unless the file is there, and the process could open it so.
inline descriptor locate_file(const std::string& path, bool writable) noexcept {
  // Any other error is a sandbox's, which forbids the question.
  const bool is_denied =
      faccessat(AT_FDCWD, path.c_str(), writable ? R_OK | W_OK : R_OK, AT_EACCESS) != 0 &&
      (errno == EACCES || errno == EROFS);
  if (is_denied || path.find('\0') != std::string::npos) return descriptor(-1);
  return descriptor(uninterrupted([&] { return open(path.c_str(), O_PATH | O_CLOEXEC); }));
}

inline std::error_code set_direct(int file, bool direct) noexcept {
  return fcntl(file, F_SETFL, direct ? O_DIRECT : 0) == 0 ? std::error_code() : last_error();
}

struct direct_alignment {
  std::size_t offset = 4096;  ///< 0 if the file has no direct I/O.
  std::size_t memory = 4096;
  bool is_assumed = true;
};

/// Linux tells since 6.1, on some file systems; elsewhere the largest usual sector is assumed. A C
/// library may lack `statx` or these fields of its answer, whatever the kernel's headers have. So
/// this makes the system call itself, and reads the answer as words.
inline direct_alignment alignment_for_direct([[maybe_unused]] int file) noexcept {
#if defined(SYS_statx)
  constexpr std::uint32_t statx_dioalign = 0x2000;
  constexpr std::size_t stx_mask = 0;
  constexpr std::size_t stx_dio_mem_align = 38;
  constexpr std::size_t stx_dio_offset_align = 39;
  alignas(std::uint64_t) std::array<std::uint32_t, 64> status{};
  if (syscall(SYS_statx, file, "", AT_EMPTY_PATH, statx_dioalign, status.data()) == 0 &&
      (status[stx_mask] & statx_dioalign) != 0) {
    return {status[stx_dio_offset_align], status[stx_dio_mem_align], false};
  }
#endif
  return {};
}

/// Seeking works for a block device too, and nothing here uses the position.
inline std::uint64_t size_of(const descriptor& file, const std::string& path) {
  const off_t end = lseek(file.get(), 0, SEEK_END);
  if (end < 0) raise_for_path(last_error(), "cannot find the size of", path);
  return static_cast<std::uint64_t>(end);
}

inline std::error_code set_size(int file, std::uint64_t size) noexcept {
  const auto length = static_cast<off_t>(size);
  return uninterrupted([&] { return ftruncate(file, length); }) == 0 ? std::error_code()
                                                                     : last_error();
}

/// Gives the bytes a place on the disk, and leaves the size as it is.
inline std::error_code allocate_space(int file, std::uint64_t offset,
                                      std::uint64_t length) noexcept {
  const auto call = [&] {
    return fallocate(file, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                     static_cast<off_t>(length));
  };
  return uninterrupted(call) == 0 ? std::error_code() : last_error();
}

/// Fails on another user's file. Root could change its mode, but its owner could still read it.
inline std::error_code make_private(int file) noexcept {
  struct stat status{};
  if (fstat(file, &status) != 0) return last_error();
  if (geteuid() == 0 && status.st_uid != 0) return errno_code(EPERM);
  return fchmod(file, S_IRUSR | S_IWUSR) == 0 ? std::error_code() : last_error();
}

/// As many of the buffers as one call takes.
inline std::span<const iovec> for_one_call(std::span<const iovec> buffers) noexcept {
  return buffers.first(std::min<std::size_t>(buffers.size(), IOV_MAX));
}

/// These two make one call, and give its bytes or minus its errno.
inline std::ptrdiff_t read_at(int file, std::span<const iovec> into,
                              std::uint64_t offset) noexcept {
  const auto count = static_cast<int>(for_one_call(into).size());
  const ssize_t bytes = preadv(file, into.data(), count, static_cast<off_t>(offset));
  return bytes < 0 ? -errno : bytes;
}

inline std::ptrdiff_t write_at(int file, std::span<const iovec> from,
                               std::uint64_t offset) noexcept {
  const auto count = static_cast<int>(for_one_call(from).size());
  const ssize_t bytes = pwritev(file, from.data(), count, static_cast<off_t>(offset));
  return bytes < 0 ? -errno : bytes;
}

inline std::error_code sync_data(int file) noexcept {
  return uninterrupted([&] { return fdatasync(file); }) == 0 ? std::error_code() : last_error();
}

/// Makes a file's name in `directory` durable. A process may make files in a directory that it may
/// not open, and then the only way is to sync the whole file system.
inline std::error_code sync_name(int file, const std::string& directory) noexcept {
  const descriptor opened(
      uninterrupted([&] { return open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }));
  if (!opened) return syncfs(file) == 0 ? std::error_code() : last_error();
  // A file system that cannot sync a directory says so with EINVAL, and needs no such thing.
  const bool synced = uninterrupted([&] { return fsync(opened.get()); }) == 0 || errno == EINVAL;
  return synced ? std::error_code() : last_error();
}

}  // namespace arcline::detail
