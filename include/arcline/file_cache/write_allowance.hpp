#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace arcline::detail {

/// How many blocks may be written now, to keep to a rate. It starts full, and saves up a fifth of
/// a second's worth, or one block if that is more. It has no lock or clock.
class write_allowance {
 public:
  using time = std::chrono::steady_clock::time_point;

  write_allowance(std::uint64_t bytes_per_second, std::size_t block_size, time now) noexcept
      : blocks_per_second_(static_cast<double>(bytes_per_second) / static_cast<double>(block_size)),
        most_(std::clamp(blocks_per_second_ / 5, 1.0, 1e9)),
        saved_(most_),
        updated_(now) {}

  [[nodiscard]] std::size_t available(time now) noexcept {
    const std::chrono::duration<double> elapsed = now - updated_;
    saved_ = std::min(most_, saved_ + (elapsed.count() * blocks_per_second_));
    updated_ = now;
    return static_cast<std::size_t>(saved_);
  }

  /// No more than is available.
  void spend(std::size_t blocks) noexcept { saved_ -= static_cast<double>(blocks); }

 private:
  double blocks_per_second_;
  double most_;
  double saved_;
  time updated_;
};

}  // namespace arcline::detail
