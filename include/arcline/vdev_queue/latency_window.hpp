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
///
/// That is enough if the device serves requests in turn. But a kernel that has a backlog may let
/// later writes pass a read. So when a sync request is both late and overtaken, the window aims
/// for a shorter time, and returns to the goal only slowly.
class latency_window {
 public:
  /// Smaller requests would cost a device more than they save. It is a multiple of any page.
  static constexpr std::size_t min_request = std::size_t{16} << 10U;

  /// With a goal of 0 it holds nothing back.
  explicit latency_window(std::chrono::nanoseconds goal) noexcept : goal_(goal), aim_(goal) {}

  [[nodiscard]] bool governs(io_class kind) const noexcept {
    return goal_.count() != 0 && is_background(kind);
  }

  /// In bytes; 0 if there is no goal.
  [[nodiscard]] std::size_t size() const noexcept { return goal_.count() == 0 ? 0 : size_; }

  /// Half the window, so that the device has a second request when it ends the first.
  [[nodiscard]] std::size_t largest_request(io_class kind) const noexcept {
    return governs(kind) ? std::max(min_request, size_ / 2) : SIZE_MAX;
  }

  /// `in_flight` is the oldest first. Beside a sync request that is late there is room for just
  /// one, so that the device has no other to prefer to it.
  [[nodiscard]] bool has_room(io_class kind, const request_list& in_flight,
                              io_time now) const noexcept {
    if (!governs(kind) || in_flight_ == 0) return true;
    for (const merged_jobs& each : in_flight) {
      if (now - each.issued <= goal_) break;
      if (!is_background(each.kind)) return false;
    }
    return in_flight_ + largest_request(kind) <= size_;
  }

  void issued(merged_jobs& request) noexcept {
    if (goal_.count() == 0) return;
    request.delivered_before = delivered_;
    request.background_before = background_ended_ + in_flight_;
    if (is_background(request.kind)) in_flight_ += request.size;
  }

  void finished(const merged_jobs& request) noexcept {
    if (goal_.count() == 0) return;
    const time took = std::max<time>(request.ended - request.issued, std::chrono::nanoseconds(1));
    delivered_ += request.moved;
    if (is_background(request.kind)) {
      in_flight_ -= request.size;
      background_ended_ += request.size;
      aim_ = std::min<time>(goal_, aim_ * recovery);
      learn(delivered_ - request.delivered_before, took);
    } else if (took > goal_ && background_ended_ > request.background_before &&
               request.size <= largest_request(io_class::async_write)) {
      aim_ = std::max(aim_ * (goal_ / took), time(goal_) / 4);
    }
  }

 private:
  using time = std::chrono::duration<double, std::nano>;

  static constexpr double max_size = 1U << 30U;
  /// For each background request. The aim doubles in about 2,800 of them.
  static constexpr double recovery = 1 + (1.0 / 4096);

  /// A device that is given little seems slower than it is, so a sample that was in time can only
  /// raise the window. It rises by steps, in case of luck, but falls at once.
  void learn(std::uint64_t bytes, time took) noexcept {
    const double in_time = static_cast<double>(bytes) * (aim_ / took);
    const auto sample = static_cast<std::size_t>(std::min(in_time, max_size));
    if (took > aim_) {
      size_ = std::min(size_, sample);
    } else if (sample > size_) {
      size_ += (sample - size_) / 4;
    }
  }

  std::chrono::nanoseconds goal_;
  time aim_;
  std::size_t size_ = 2 * min_request;
  std::size_t in_flight_ = 0;
  std::uint64_t background_ended_ = 0;
  std::uint64_t delivered_ = 0;  ///< Bytes, of all classes.
};

}  // namespace arcline::detail
