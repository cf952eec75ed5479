#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/job.hpp>

namespace arcline::detail {

/// How many bytes of background work may be in flight: as many as the device moves in the time of
/// the latency goal. Each background request gives a sample of that, as a packet does in TCP's BBR:
/// the bytes that the device completed while it had the request, over the time that it had it.
class latency_window {
 public:
  /// Smaller requests would cost a device more than they save. It is a multiple of any page.
  static constexpr std::size_t min_request = std::size_t{16} << 10U;

  /// With a goal of 0 it holds nothing back.
  explicit latency_window(std::chrono::nanoseconds goal) noexcept : goal_(goal) {}

  [[nodiscard]] bool governs(io_class kind) const noexcept {
    return goal_.count() != 0 && is_background(kind);
  }

  /// In bytes; 0 if there is no goal.
  [[nodiscard]] std::size_t size() const noexcept { return goal_.count() == 0 ? 0 : size_; }

  /// Half the window, so that the device has a second request when it ends the first.
  [[nodiscard]] std::size_t largest_request(io_class kind) const noexcept {
    return governs(kind) ? std::max(min_request, size_ / 2) : SIZE_MAX;
  }

  [[nodiscard]] bool has_room(io_class kind) const noexcept {
    return !governs(kind) || in_flight_ == 0 || in_flight_ + largest_request(kind) <= size_;
  }

  void issued(merged_jobs& request) noexcept {
    if (!governs(request.kind)) return;
    in_flight_ += request.size;
    request.delivered_before = delivered_;
  }

  void finished(const merged_jobs& request) noexcept {
    delivered_ += request.moved;
    if (!governs(request.kind)) return;
    in_flight_ -= request.size;
    learn(delivered_ - request.delivered_before, request.ended - request.issued);
  }

 private:
  static constexpr std::size_t max_size = std::size_t{1} << 30U;

  /// A device that is given little seems slower than it is, so a sample within the goal can only
  /// raise the window. It rises by steps, in case of luck, but falls at once.
  void learn(std::uint64_t bytes, std::chrono::nanoseconds took) noexcept {
    const double in_goal = static_cast<double>(bytes) * static_cast<double>(goal_.count()) /
                           static_cast<double>(std::max<std::int64_t>(took.count(), 1));
    const auto sample = static_cast<std::size_t>(std::min(in_goal, double{max_size}));
    if (took > goal_) {
      size_ = std::min(size_, sample);
    } else if (sample > size_) {
      size_ += (sample - size_) / 4;
    }
  }

  std::chrono::nanoseconds goal_;
  std::size_t size_ = 2 * min_request;
  std::size_t in_flight_ = 0;
  std::uint64_t delivered_ = 0;  ///< Bytes, of all classes.
};

}  // namespace arcline::detail
