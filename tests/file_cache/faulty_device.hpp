#pragma once

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <system_error>

#include <arcline/platform/mix.hpp>
#include <arcline/vdev_queue.hpp>

namespace arcline::test {

/// A real device on which about one request in `odds` goes wrong: it fails before or after it is
/// performed, or, if the device also lies, gives a wrong byte.
template <storage_device Inner>
class faulty_device : public Inner {
 public:
  faulty_device(int seed, bool lies) : state_(static_cast<std::uint64_t>(seed)), lies_(lies) {}

  void start(device_request& request) noexcept {
    if (goes_wrong(request)) {
      request.finish();
    } else {
      Inner::start(request);
    }
  }

  void perform(device_request& request) noexcept {
    if (!goes_wrong(request)) Inner::perform(request);
  }

  std::atomic<std::uint64_t> odds = 0;  ///< With 0 none does.
  std::atomic<std::uint64_t> lies_told = 0;

 private:
  bool goes_wrong(device_request& request) noexcept {
    const std::uint64_t roll = detail::mix(state_ += detail::golden_step);
    const std::uint64_t one_in = odds;
    if (one_in == 0 || roll % one_in != 0) return false;
    const iovec first = request.buffers.front();
    const std::uint64_t manner = (roll >> 32U) % 3;
    if (manner != 0) Inner::perform(request);
    if (manner == 2 && lies_ && request.direction == io_direction::read) {
      static_cast<std::byte*>(first.iov_base)[(roll >> 40U) % first.iov_len] ^= std::byte{1};
      ++lies_told;
    } else {
      request.result = {0, detail::errno_code(EIO)};
    }
    return true;
  }

  std::atomic<std::uint64_t> state_;
  bool lies_;
};

}  // namespace arcline::test
