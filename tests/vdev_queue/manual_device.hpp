#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <system_error>

#include <arcline/vdev_queue/device.hpp>

namespace arcline::test {

/// The least that a device can be. It moves no data, and finishes requests only when it is told
/// to, or else at once.
class manual_device {
 public:
  using file = device_file;

  explicit manual_device(bool at_once = false) : at_once_(at_once) {}

  [[nodiscard]] std::shared_ptr<file> default_file() const { return file_; }
  static std::error_code sync(file& /*written*/) noexcept { return {}; }

  void start(device_request& request) noexcept {
    if (at_once_) {
      finish(request);
      return;
    }
    const std::lock_guard lock(mutex_);
    started_.push_back(&request);
  }

  void finish_all() {
    for (std::unique_lock lock(mutex_); !started_.empty(); lock.lock()) {
      device_request& first = *started_.front();
      started_.pop_front();
      lock.unlock();
      finish(first);
    }
  }

 private:
  static void finish(device_request& request) noexcept {
    if (request.advance(static_cast<std::ptrdiff_t>(request.bytes_left()))) request.finish();
  }

  bool at_once_;
  std::shared_ptr<file> file_ = std::make_shared<file>();
  std::mutex mutex_;
  std::deque<device_request*> started_;
};

}  // namespace arcline::test
