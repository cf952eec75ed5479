#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline {

/// Except with `create`, the file must exist.
enum class open_mode : std::uint8_t {
  read_only,
  read_write,
  create,  ///< Read and write, and make the file if there is none. It truncates nothing.
};

/// Whether transfers go through the kernel's page cache.
enum class io_mode : std::uint8_t {
  buffered,
  direct,              ///< Past the page cache. Requests must be aligned: see `traits()`.
  direct_if_possible,  ///< Buffered where the file system does not allow that.
};

namespace detail {
inline void check(open_mode mode) {
  require(mode <= open_mode::create, "mode is not an open_mode");
}
inline void check(io_mode caching) {
  require(caching <= io_mode::direct_if_possible, "caching is not an io_mode");
}

/// Chooses the constructor that takes only the first step of `disk_file::open`.
struct first_step {
  bool is_exclusive = false;
  mode_t permissions = 0666;

  [[nodiscard]] int flags_for(open_mode mode) const noexcept {
    return mode != open_mode::create ? 0 : O_CREAT | (is_exclusive ? O_EXCL : 0);
  }
};
}  // namespace detail

/// An open file or block device.
class disk_file : public device_file {
 public:
  /// Throws `std::system_error`, which names the path.
  [[nodiscard]] static std::shared_ptr<disk_file> open(const std::filesystem::path& path,
                                                       open_mode mode = open_mode::read_only,
                                                       io_mode caching = io_mode::buffered);

  /// For the library alone. The file is buffered, and nothing can fail once it is open.
  disk_file(detail::first_step creation, std::filesystem::path path, open_mode mode)
      : device_file({.writable = mode != open_mode::read_only}),
        path_(std::move(path)),
        handle_(detail::open_file(path_.native(), traits().writable, creation.flags_for(mode),
                                  creation.permissions)) {}

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  /// Still this object's, which closes it.
  [[nodiscard]] int descriptor() const noexcept { return handle_.get(); }
  [[nodiscard]] bool is_direct() const noexcept { return traits().offset_alignment > 1; }

  /// Throws `std::system_error`.
  [[nodiscard]] std::uint64_t size() const { return detail::size_of(handle_, path_.native()); }

 private:
  std::filesystem::path path_;
  detail::descriptor handle_;
};

// The other steps of opening. They are for a file that is not yet shared, and keep its descriptor:
// to close that would drop the process's `fcntl` locks on the file.
namespace detail {

inline void make_buffered(disk_file& file) {
  if (const std::error_code error = set_direct(file.descriptor(), false)) {
    raise_for_path(error, "cannot turn off direct I/O on", file.path().native());
  }
  file_access::traits(file) = {.writable = file.traits().writable};
}

/// Some file systems accept the flag and then refuse the transfers, so one is tried.
inline bool can_read_direct(const disk_file& file, std::size_t size) {
  const page_mapping sector(std::max(size, page_size()));
  const iovec buffer{sector.bytes().data(), size};
  return read_at(file.descriptor(), {&buffer, 1}, 0) != -EINVAL;
}

/// After a refusal the file is still buffered.
inline std::error_code make_direct(disk_file& file) {
  if (const std::error_code refusal = set_direct(file.descriptor(), true)) return refusal;
  const direct_alignment needed = alignment_for_direct(file.descriptor());
  if (needed.offset == 0 || (needed.is_assumed && !can_read_direct(file, needed.offset))) {
    make_buffered(file);
    return errno_code(EINVAL);
  }
  file_access::traits(file) = {file.traits().writable, needed.offset, needed.memory};
  return {};
}

inline void set_caching(disk_file& file, io_mode caching) {
  if (caching == io_mode::buffered) return;
  const std::error_code refusal = make_direct(file);
  if (refusal && caching == io_mode::direct) {
    raise_for_path(refusal, "direct I/O is not possible on", file.path().native());
  }
}

/// Now, and not at the first sync, by when the directory may have moved.
inline void make_name_durable(const disk_file& file, const std::filesystem::path& path) {
  std::error_code unresolved;  // The directory is then empty, and so cannot be opened.
  const std::filesystem::path directory =
      std::filesystem::canonical(path, unresolved).parent_path();
  if (const std::error_code error = sync_name(file.descriptor(), directory.native())) {
    raise_for_path(error, "cannot sync the directory of", path.native());
  }
}

}  // namespace detail

inline std::shared_ptr<disk_file> disk_file::open(const std::filesystem::path& path, open_mode mode,
                                                  io_mode caching) {
  detail::check(mode);
  detail::check(caching);
  auto opened = std::make_shared<disk_file>(detail::first_step{}, path, mode);
  detail::set_caching(*opened, caching);
  if (mode == open_mode::create) detail::make_name_durable(*opened, path);
  return opened;
}

}  // namespace arcline
