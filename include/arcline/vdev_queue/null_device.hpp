#pragma once

#include <cstddef>
#include <memory>
#include <system_error>

#include <arcline/vdev_queue/device.hpp>

namespace arcline {

/// A device that takes no time, for measuring a queue by itself. Every request succeeds in full
/// inside `start`, and no byte moves: a read leaves its buffer as it was.
class null_device {
 public:
  using file = device_file;

  [[nodiscard]] const std::shared_ptr<file>& default_file() const noexcept { return default_; }

  /// For a queue: see `io_device`.
  static void start(device_request& request) noexcept {
    request.result.bytes = request.bytes_left();
    request.finish();
  }

  static std::error_code sync(file& /*written*/) noexcept { return {}; }

 private:
  std::shared_ptr<file> default_ = std::make_shared<file>();
};

}  // namespace arcline
