#pragma once

// What a queue asks of a device.

#include <sys/uio.h>

#include <atomic>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <system_error>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>
#include <arcline/vdev_queue/group_commit.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline {
namespace detail {

/// Keeps the first error that it is given.
class first_error {
 public:
  void note(std::error_code error) noexcept {
    const guard lock(lock_, lock_name);
    if (!error_) error_ = error;
  }

  void clear() noexcept {
    const guard lock(lock_, lock_name);
    error_.clear();
  }

  [[nodiscard]] std::error_code get() noexcept {
    const guard lock(lock_, lock_name);
    return error_;
  }

 private:
  static constexpr const char* lock_name = "vdev.error";

  spinlock lock_;
  std::error_code error_;
};

struct file_access;
class sync_ledger;

}  // namespace detail

/// What a queue checks each request against. Alignments are in bytes.
struct file_traits {
  bool writable = true;
  std::size_t offset_alignment = 1;  ///< Of lengths too. These two are powers of two.
  std::size_t memory_alignment = 1;
};

/// The base of a device's files, each of which a `std::shared_ptr` owns.
class device_file : public std::enable_shared_from_this<device_file>, detail::immovable {
 public:
  explicit device_file(file_traits traits = {}) noexcept : traits_(traits) {}

  [[nodiscard]] const file_traits& traits() const noexcept { return traits_; }

 private:
  friend detail::file_access;

  file_traits traits_;
  std::atomic<const detail::sync_ledger*> ledger_{nullptr};
  detail::group_commit commits_;
  detail::first_error failure_;
};

namespace detail {

/// The part of a file that is the library's own business.
struct file_access {
  /// Only before the file is shared.
  static file_traits& traits(device_file& file) noexcept { return file.traits_; }

  /// The first write or sync of it that failed.
  static first_error& failure(device_file& file) noexcept { return file.failure_; }

  static group_commit& commits(device_file& file) noexcept { return file.commits_; }

  /// One of the ledgers that list it, or null.
  static std::atomic<const sync_ledger*>& ledger(device_file& file) noexcept {
    return file.ledger_;
  }
};

}  // namespace detail

/// One vectored transfer. `offset` and `buffers` describe what is still to be done. The hook is for
/// the device's own queue.
struct device_request : multilist_hook<tailq> {
  /// Records one attempt, given as a system call would: its bytes, or minus its errno. False if the
  /// device must try again with what is left. While the outcome stays EAGAIN it pauses first, for
  /// longer each time, up to a millisecond.
  [[nodiscard]] bool advance(std::ptrdiff_t outcome) noexcept {
    if (outcome == -EAGAIN) retries.sleep();
    if (outcome == -EINTR || outcome == -EAGAIN) return false;
    retries = {};
    if (outcome == 0 && direction == io_direction::write) outcome = -EIO;  // Or it might never end.
    if (outcome < 0) result.error = detail::errno_code(static_cast<int>(-outcome));
    if (outcome <= 0) return true;

    auto bytes = static_cast<std::size_t>(outcome);
    result.bytes += bytes;
    offset += bytes;
    for (; !buffers.empty() && bytes >= buffers.front().iov_len; buffers = buffers.subspan(1)) {
      bytes -= buffers.front().iov_len;
    }
    if (buffers.empty()) return true;
    buffers.front() = {static_cast<std::byte*>(buffers.front().iov_base) + bytes,
                       buffers.front().iov_len - bytes};
    // A direct read stops inside a sector only at the end of the file, and cannot go on from there.
    return direction == io_direction::read && offset % file->traits().offset_alignment != 0;
  }

  /// Call it once, from any thread, with no lock held. The request is then no longer the device's.
  void finish() noexcept { on_finish(*this); }

  /// What `buffers` still hold to transfer.
  [[nodiscard]] std::size_t bytes_left() const noexcept {
    std::size_t bytes = 0;
    for (const iovec& each : buffers) bytes += each.iov_len;
    return bytes;
  }

  io_direction direction = io_direction::read;
  device_file* file = nullptr;
  std::uint64_t offset = 0;
  std::span<iovec> buffers;
  io_result result;  ///< So far; `advance` keeps it.
  /// What `finish` calls. Set it only in a request that you make, as for a device under your own.
  void (*on_finish)(device_request&) noexcept = nullptr;
  detail::backoff retries{};  ///< For `advance` alone.
};

/// `start` may finish the request before it returns. `sync` waits, and makes the file's finished
/// writes durable. Any thread may call either.
template <class Device>
concept io_device = std::derived_from<typename Device::file, device_file> &&
                    requires(Device& device, device_request& request, typename Device::file& file) {
                      {
                        device.default_file()
                      } -> std::convertible_to<std::shared_ptr<typename Device::file>>;
                      { device.start(request) } noexcept;
                      { device.sync(file) } noexcept -> std::same_as<std::error_code>;
                    };

/// `perform` does a whole request on the calling thread, without `finish`. A caller that would only
/// wait is thus spared two switches of thread.
template <class Device>
concept blocking_device = io_device<Device> && requires(Device& device, device_request& request) {
  { device.perform(request) } noexcept;
};

/// It also knows how long a file is, and can change that. `size` may throw.
template <class Device>
concept storage_device =
    io_device<Device> && requires(Device& device, typename Device::file& file, std::uint64_t size) {
      { device.size(file) } -> std::same_as<std::uint64_t>;
      { device.truncate(file, size) } noexcept -> std::same_as<std::error_code>;
    };

/// It has a clock of its own, and moves only when it is stepped; so a queue steps it in place of
/// waiting. `step` finishes one request, and is false if it cannot.
template <class Device>
concept stepped_device = io_device<Device> && requires(Device& device, io_time time) {
  { device.now() } noexcept -> std::same_as<io_time>;
  { device.step() } noexcept -> std::same_as<bool>;
  { device.run_until(time) } noexcept;
};

}  // namespace arcline
