#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace arcline::detail {

/// How many bytes may be written now, to keep to a rate. It starts full, and saves up a fifth of a
/// second's worth. A write may overdraw it, so that none is too large. It has no lock or clock.
class write_allowance {
 public:
  using time = std::chrono::steady_clock::time_point;

  write_allowance(std::uint64_t bytes_per_second, time now) noexcept
      : rate_(static_cast<double>(bytes_per_second)),
        most_(std::clamp(rate_ / 5, 1.0, 1e15)),
        saved_(most_),
        updated_(now) {}

  [[nodiscard]] std::uint64_t available(time now) noexcept {
    const std::chrono::duration<double> elapsed = now - updated_;
    saved_ = std::min(most_, saved_ + (elapsed.count() * rate_));
    updated_ = now;
    return static_cast<std::uint64_t>(std::max(saved_, 0.0));
  }

  void spend(std::uint64_t bytes) noexcept { saved_ -= static_cast<double>(bytes); }

 private:
  double rate_;
  double most_;
  double saved_;
  time updated_;
};

}  // namespace arcline::detail
