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
}  // namespace detail

/// An open file or block device.
class disk_file : public device_file {
  struct opened {
    detail::descriptor handle;
    file_traits traits;
  };

 public:
  /// Throws `std::system_error`, which names the path.
  [[nodiscard]] static std::shared_ptr<disk_file> open(const std::filesystem::path& path,
                                                       open_mode mode = open_mode::read_only,
                                                       io_mode caching = io_mode::buffered) {
    detail::check(mode);
    detail::check(caching);
    opened made{
        detail::open_file(path.native(), mode != open_mode::read_only, mode == open_mode::create),
        {.writable = mode != open_mode::read_only}};
    if (caching != io_mode::buffered) {
      const std::error_code refusal = make_direct(made);
      if (refusal && caching == io_mode::direct) {
        detail::raise_for_path(refusal, "direct I/O is not possible on", path.native());
      }
    }
    if (mode == open_mode::create) make_name_durable(path);
    return std::make_shared<disk_file>(std::move(made), path);
  }

  /// For `open` alone, which is the only source of the first argument.
  disk_file(opened made, std::filesystem::path path)
      : device_file(made.traits), handle_(std::move(made.handle)), path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  /// Still this object's, which closes it.
  [[nodiscard]] int descriptor() const noexcept { return handle_.get(); }
  [[nodiscard]] bool is_direct() const noexcept { return traits().offset_alignment > 1; }

  /// Throws `std::system_error`.
  [[nodiscard]] std::uint64_t size() const { return detail::size_of(handle_, path_.native()); }

 private:
  /// Some file systems accept the flag and then refuse the transfers, so one is tried.
  static bool can_read(const opened& made, std::size_t size) {
    const detail::page_mapping sector(std::max(size, detail::page_size()));
    const iovec buffer{sector.bytes().data(), size};
    return detail::read_at(made.handle.get(), {&buffer, 1}, 0) != -EINVAL;
  }

  static std::error_code make_direct(opened& made) {
    if (const std::error_code refusal = detail::set_direct(made.handle, true)) return refusal;
    const detail::direct_alignment needed = detail::alignment_for_direct(made.handle);
    if (needed.offset == 0 || (needed.is_assumed && !can_read(made, needed.offset))) {
      const std::error_code stuck = detail::set_direct(made.handle, false);
      return stuck ? stuck : detail::errno_code(EINVAL);
    }
    made.traits.offset_alignment = needed.offset;
    made.traits.memory_alignment = needed.memory;
    return {};
  }

  /// Now, and not at the first sync, by when the directory may have moved.
  static void make_name_durable(const std::filesystem::path& path) {
    std::error_code error;
    const std::filesystem::path directory = std::filesystem::canonical(path, error).parent_path();
    if (!error) error = detail::sync_directory(directory.native());
    if (error) detail::raise_for_path(error, "cannot sync the directory of", path.native());
  }

  detail::descriptor handle_;
  std::filesystem::path path_;
};

}  // namespace arcline
