#pragma once

// A device for `vdev_queue` on Linux's io_uring. Link with -luring. See docs/devices.md.

#include <arcline/platform/standard.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <system_error>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/uring_device/ring_thread.hpp>
#include <arcline/vdev_queue.hpp>

namespace arcline {

/// For `uring_device`.
struct uring_device_options {
  io_mode caching = io_mode::buffered;  ///< Of the default file.

  /// At least 2. One is the device's own, and the rest hold requests; more wait their turn.
  std::size_t ring_entries = 128;

  /// The most threads, if the kernel refuses a ring.
  std::size_t fallback_threads = 64;
};

/// Files and block devices, through one ring and the one thread that owns it. Where the kernel
/// refuses a ring, as container sandboxes often do, it works as `file_device` does.
class uring_device {
 public:
  using file = disk_file;
  using options = uring_device_options;

  /// With no default file: each request names its own.
  explicit uring_device(const options& chosen = {}) {
    detail::require_within("ring_entries", chosen.ring_entries, 2,
                           std::numeric_limits<unsigned>::max());
    detail::require_within("fallback_threads", chosen.fallback_threads, 1, 4096);
    if (const std::error_code refusal = ring_->open(static_cast<unsigned>(chosen.ring_entries))) {
      fallback_reason_ = "io_uring is not available: " + refusal.message();
      threads_.emplace(chosen.fallback_threads, &perform);
    }
  }

  /// Opens the default file. Throws `std::system_error`, which names the path.
  explicit uring_device(const std::filesystem::path& path, open_mode mode = open_mode::read_only,
                        const options& chosen = {})
      : uring_device(chosen) {
    default_ = file::open(path, mode, chosen.caching);
  }

  /// Empty if the ring is in use.
  [[nodiscard]] const std::string& fallback_reason() const noexcept { return fallback_reason_; }

  /// The file of the requests that name none. Null if it was made without a path.
  [[nodiscard]] const std::shared_ptr<file>& default_file() const noexcept { return default_; }

  /// For a queue: see `io_device`, `blocking_device` and `storage_device`.
  void start(device_request& request) noexcept {
    if (threads_) {
      (*threads_)->start(request);
    } else {
      ring_->start(request);
    }
  }

  static void perform(device_request& request) noexcept { file_device::perform(request); }
  static std::error_code sync(file& written) noexcept { return file_device::sync(written); }
  static std::uint64_t size(const file& measured) { return file_device::size(measured); }
  static std::error_code truncate(file& changed, std::uint64_t size) noexcept {
    return file_device::truncate(changed, size);
  }

 private:
  std::shared_ptr<file> default_;
  std::string fallback_reason_;
  detail::process_owned<detail::ring_thread> ring_;
  std::optional<detail::process_owned<detail::io_threads>> threads_;
};

}  // namespace arcline
