#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <system_error>

#include <arcline/vdev_queue.hpp>

#include "support/threads.hpp"

namespace arcline::test {

/// A simulated disk that can keep one request back while it serves the others.
class gated_disk : public simulated_disk {
 public:
  using simulated_disk::simulated_disk;

  void start(device_request& request) noexcept {
    if (request.direction == awaited_ && is_armed_.exchange(false)) {
      caught_ = &request;
    } else {
      simulated_disk::start(request);
    }
  }

  void catch_next(io_direction direction) {
    awaited_ = direction;
    is_armed_ = true;
  }
  void await_catch() const {
    yield_until([&] { return caught_ != nullptr; });
  }
  void release() { simulated_disk::start(*caught_.exchange(nullptr)); }

  /// Fails every command of this kind that reaches `from` or beyond.
  void fail(disk_operation operation, std::uint64_t from = 0,
            std::errc error = std::errc::io_error) {
    set_script([=](const disk_command& command) {
      if (command.operation != operation || command.offset + command.size < from) {
        return disk_fault{};
      }
      if (command.offset >= from) return disk_fault{.error = error};
      return disk_fault{.most_bytes = static_cast<std::size_t>(from - command.offset)};
    });
  }

 private:
  std::atomic<io_direction> awaited_ = io_direction::read;
  std::atomic<bool> is_armed_ = false;
  std::atomic<device_request*> caught_ = nullptr;
};

}  // namespace arcline::test
