#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <system_error>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/disk_file.hpp>
#include <arcline/vdev_queue/io_threads.hpp>

namespace arcline {

/// For `file_device`.
struct file_device_options {
  io_mode caching = io_mode::buffered;  ///< Of the default file.

  /// The most threads, and so the most requests at once. They are started as they are needed.
  std::size_t threads = 64;
};

/// Files and block devices, through `preadv` and `pwritev` on threads of its own.
class file_device {
 public:
  using file = disk_file;
  using options = file_device_options;

  /// With no default file: each request names its own.
  explicit file_device(const options& chosen = {}) : threads_(thread_limit(chosen), &perform) {}

  /// Opens the default file. Throws `std::system_error`, which names the path.
  explicit file_device(const std::filesystem::path& path, open_mode mode = open_mode::read_only,
                       const options& chosen = {})
      : threads_(thread_limit(chosen), &perform),
        default_(file::open(path, mode, chosen.caching)) {}

  /// The file of the requests that name none. Null if it was made without a path.
  [[nodiscard]] const std::shared_ptr<file>& default_file() const noexcept { return default_; }

  /// For a queue: see `io_device`, `blocking_device` and `storage_device`.
  void start(device_request& request) noexcept { threads_->start(request); }

  static void perform(device_request& request) noexcept {
    const int target = static_cast<file*>(request.file)->descriptor();
    const auto call = request.direction == io_direction::read ? detail::read_at : detail::write_at;
    while (!request.advance(call(target, request.buffers, request.offset))) {
    }
  }

  static std::error_code sync(file& written) noexcept {
    return detail::sync_data(written.descriptor());
  }

  static std::uint64_t size(const file& measured) { return measured.size(); }
  static std::error_code truncate(file& changed, std::uint64_t size) noexcept {
    return detail::set_size(changed.descriptor(), size);
  }

 private:
  static std::size_t thread_limit(const options& chosen) {
    detail::require_within("threads", chosen.threads, 1, 4096);
    return chosen.threads;
  }

  detail::process_owned<detail::io_threads> threads_;
  std::shared_ptr<file> default_;
};

}  // namespace arcline
