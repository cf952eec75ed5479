#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/simulated_file.hpp>

namespace arcline {

/// The defaults are those of a spinning disk.
struct simulated_disk_options {
  /// For a transfer that does not begin where the last one ended.
  std::chrono::nanoseconds seek_time = std::chrono::milliseconds(8);
  std::uint64_t bytes_per_second = 150'000'000;  ///< Once the head is in place.
  /// For each sync, however much is unsynced.
  std::chrono::nanoseconds sync_time = std::chrono::milliseconds(10);

  /// Serves a request that needs no seek before any other. Otherwise it is first in, first out.
  bool prefers_sequential = false;

  /// Without this, writes only extend a file and reads give zeros, so a flood takes no memory.
  bool keeps_data = true;

  std::uint64_t file_size = 0;  ///< Of each new file.
  file_traits traits{};         ///< Likewise.
};

/// What a `disk_command` asks for.
enum class disk_operation : std::uint8_t { read, write, sync, truncate };

/// What a script is shown. After a short transfer, it is shown the rest.
struct disk_command {
  disk_operation operation;
  const simulated_file* file;
  std::uint64_t offset;  ///< For `truncate`, the new size.
  std::size_t size;      ///< In bytes; 0 for `sync` and `truncate`.
};

/// What a script answers. As it stands, it is no fault.
struct disk_fault {
  std::errc
      error{};  ///< Nothing is transferred. A sync that fails loses the file's unsynced writes.
  /// Cuts a transfer short. With 0, a read meets the end of the file, and a write fails with EIO.
  std::size_t most_bytes = std::numeric_limits<std::size_t>::max();
};

/// A model of a disk with one head, for tests. Its clock is virtual, and it has no thread: it moves
/// when it is stepped, by you or by a queue that would otherwise wait, and callbacks run there.
///
/// Locking: one mutex, held around the script and not around `finish`.
class simulated_disk : detail::immovable {
 public:
  using file = simulated_file;
  using options = simulated_disk_options;
  using script = std::function<disk_fault(const disk_command&)>;

  /// Throws `std::invalid_argument` for a bad option.
  explicit simulated_disk(const options& chosen = {}) : options_(chosen), default_(create_file()) {
    detail::require(chosen.seek_time.count() >= 0, "seek_time is negative");
    detail::require(chosen.sync_time.count() >= 0, "sync_time is negative");
    detail::require_within("bytes_per_second", chosen.bytes_per_second, 1);
    detail::require(std::has_single_bit(chosen.traits.offset_alignment) &&
                        std::has_single_bit(chosen.traits.memory_alignment),
                    "traits has an alignment that is not a power of two");
  }

  [[nodiscard]] const std::shared_ptr<file>& default_file() const noexcept { return default_; }

  /// The disk keeps it too.
  std::shared_ptr<file> create_file() {
    const detail::guard lock(mutex_, lock_name);
    files_.push_back(std::make_shared<file>(options_.traits));
    files_.back()->durable_.size = options_.file_size;
    return files_.back();
  }

  /// The script sees every command as it is served. It must not call the disk or its queue; if it
  /// throws, the command fails with EIO.
  void set_script(script next) {
    const detail::guard lock(mutex_, lock_name);
    script_.swap(next);
  }

  /// Even the request that the head is on takes the new speed. Throws `std::invalid_argument` for
  /// 0.
  void set_bytes_per_second(std::uint64_t speed) {
    detail::require_within("bytes_per_second", speed, 1);
    const detail::guard lock(mutex_, lock_name);
    options_.bytes_per_second = speed;
  }

  /// While the disk is held, no request finishes.
  void hold(bool held = true) noexcept {
    const detail::guard lock(mutex_, lock_name);
    held_ = held;
  }

  /// Drops every write that has not been synced, and fails the requests inside the disk with EIO.
  /// The power is back at once. The next sync of a file that lost writes fails too.
  void cut_power() noexcept {
    line lost;
    {
      const detail::guard lock(mutex_, lock_name);
      for (const std::shared_ptr<file>& each : files_) {
        each->has_lost_writes_ |= each->unsynced_.size != 0;
        each->drop_unsynced();
      }
      while (device_request* const each = line_.pop_front()) lost.push_back(*each);
      free_since_ = now();
    }
    while (device_request* const each = lost.pop_front()) {
      each->result = {0, detail::errno_code(EIO)};
      each->finish();
    }
  }

  /// Forgets the file's errors, as opening a real one again does. A queue keeps its own.
  void reopen(file& recovered) noexcept {
    const detail::guard lock(mutex_, lock_name);
    recovered.has_lost_writes_ = false;
    detail::file_access::failure(recovered).clear();
  }

  /// Relaxed: it is written under the mutex, and orders nothing.
  [[nodiscard]] io_time now() const noexcept { return now_.load(std::memory_order_relaxed); }

  /// Finishes one request. False if there is none, or the disk is held.
  bool step() noexcept { return step_within(io_time::max()); }

  /// Finishes the requests that end by then, and moves the clock on to it.
  void run_until(io_time time) noexcept {
    while (step_within(time)) {
    }
    const detail::guard lock(mutex_, lock_name);
    move_clock_to(time);
  }
  void run_for(std::chrono::nanoseconds length) noexcept { run_until(now() + length); }

  /// For a queue: see `io_device`. The request waits until the disk is stepped.
  void start(device_request& request) noexcept {
    const detail::guard lock(mutex_, lock_name);
    if (line_.front() == nullptr) free_since_ = std::max(free_since_, now());
    line_.push_back(request);
  }

  /// Needs no step, even while the disk is held, and moves the clock by `sync_time`.
  std::error_code sync(file& written) noexcept {
    const detail::guard lock(mutex_, lock_name);
    disk_fault fault = consult_script({disk_operation::sync, &written, 0, 0});
    if (std::exchange(written.has_lost_writes_, false)) fault.error = std::errc::io_error;
    move_clock_to(free_since_ = now() + options_.sync_time);
    if (fault.error != std::errc{}) {
      written.drop_unsynced();
      return std::make_error_code(fault.error);
    }
    written.make_durable();
    return {};
  }

  [[nodiscard]] std::uint64_t size(const file& measured) noexcept {
    const detail::guard lock(mutex_, lock_name);
    return measured.size();
  }

  /// It takes no time, and is durable at once. The script sees the new size as the offset.
  std::error_code truncate(file& changed, std::uint64_t size) noexcept {
    const detail::guard lock(mutex_, lock_name);
    const disk_fault fault = consult_script({disk_operation::truncate, &changed, size, 0});
    if (fault.error != std::errc{}) return std::make_error_code(fault.error);
    changed.truncate(size);
    return {};
  }

 private:
  using line = detail::typed_list<device_request, tailq>;

  static constexpr const char* lock_name = "vdev.simulation";

  void move_clock_to(io_time time) noexcept {
    now_.store(std::max(now(), time), std::memory_order_relaxed);
  }

  [[nodiscard]] bool is_under_head(const device_request& request) const noexcept {
    return request.file == head_file_ && request.offset == head_offset_;
  }

  /// The front of the line is the request that the head is working on.
  void choose_next() noexcept {
    if (!options_.prefers_sequential) return;
    for (device_request* each = line_.front(); each != nullptr; each = line_.next(*each)) {
      if (!is_under_head(*each)) continue;
      line_.erase(*each);
      line_.push_front(*each);
      return;
    }
  }

  [[nodiscard]] io_time end_of(const device_request& request) const noexcept {
    const std::chrono::duration<double> moving(static_cast<double>(request.bytes_left()) /
                                               static_cast<double>(options_.bytes_per_second));
    return free_since_ + std::chrono::ceil<std::chrono::nanoseconds>(moving) +
           (is_under_head(request) ? std::chrono::nanoseconds() : options_.seek_time);
  }

  bool step_within(io_time limit) noexcept {
    device_request* served = nullptr;
    {
      const detail::guard lock(mutex_, lock_name);
      if (held_ || line_.front() == nullptr || end_of(*line_.front()) > limit) return false;
      served = line_.pop_front();
      move_clock_to(free_since_ = end_of(*served));
      while (!served->advance(attempt(*served))) {
      }
      head_file_ = served->file;
      head_offset_ = served->offset;
      choose_next();
    }
    served->finish();
    return true;
  }

  disk_fault consult_script(const disk_command& command) noexcept {
    disk_fault fault;
    if (script_ && !detail::succeeds([&] { fault = script_(command); })) {
      return {std::errc::io_error};
    }
    return fault;
  }

  /// As one system call would.
  std::ptrdiff_t attempt(const device_request& request) noexcept {
    file& target = *static_cast<file*>(request.file);
    const bool reads = request.direction == io_direction::read;
    const disk_fault fault = consult_script({reads ? disk_operation::read : disk_operation::write,
                                             &target, request.offset, request.bytes_left()});
    if (fault.error != std::errc{}) return -static_cast<std::ptrdiff_t>(fault.error);

    std::uint64_t end = request.offset + std::min(request.bytes_left(), fault.most_bytes);
    if (reads) end = std::clamp(target.size(), request.offset, end);
    std::uint64_t at = request.offset;
    for (const iovec& each : request.buffers) {
      const std::span piece(
          static_cast<std::byte*>(each.iov_base),
          static_cast<std::size_t>(std::min<std::uint64_t>(each.iov_len, end - at)));
      if (reads) {
        target.read(at, piece);
      } else if (options_.keeps_data && !detail::succeeds([&] { target.write(at, piece); })) {
        return -ENOMEM;
      }
      at += piece.size();
    }
    if (!reads && end != request.offset) {
      target.unsynced_.size = std::max(target.unsynced_.size, end);
    }
    return static_cast<std::ptrdiff_t>(end - request.offset);
  }

  options options_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<file>> files_;
  std::shared_ptr<file> default_;
  script script_;
  line line_;
  bool held_ = false;
  std::atomic<io_time> now_{io_time()};
  io_time free_since_;  ///< When the head could begin the request at the front.
  const device_file* head_file_ = nullptr;
  std::uint64_t head_offset_ = 0;
};

}  // namespace arcline
