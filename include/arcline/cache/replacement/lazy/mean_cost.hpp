#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <arcline/cache/entry/cost.hpp>
#include <arcline/platform/logarithm.hpp>
#include <arcline/platform/mix.hpp>

namespace arcline::detail {

/// The geometric mean of `miss_cost` for a unit of weight, among the latest new keys. Each key
/// counts only within bounds of the mean. Otherwise one huge cost would swamp the rest, and many
/// tiny ones would make all others look costly. Costs come as logarithms to base 2. The atomics are
/// relaxed: a race loses one sample.
class mean_cost {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  /// Every eviction reads the mean, so once the window is full only some keys write it. They are
  /// chosen by `time`, the count of new keys. A cost of 0 says nothing of the scale.
  void add(float log_cost, std::uint32_t time) noexcept {
    if (log_cost == log_of_zero) return;
    const std::uint32_t samples = samples_.load(relaxed);
    const float mean = mean_.load(relaxed);
    if (samples < window) {
      // With no bounds, it finds the scale at once, whatever the unit.
      mean_.store(mean + ((log_cost - mean) / static_cast<float>(samples + 1)), relaxed);
      samples_.store(samples + 1, relaxed);
    } else if (mix_to_32(time) % sampled_one_in == 0) {
      const float excess = std::clamp(log_cost - mean, least_excess, most_excess);
      mean_.store(mean + (excess / static_cast<float>(window)), relaxed);
    }
  }

  /// How many times the mean a cost is. While all costs have been 0, they are all alike.
  [[nodiscard]] float worth_of(float log_cost) const noexcept {
    if (samples_.load(relaxed) == 0) return 1;
    return exp2_of(std::min(log_cost - mean_.load(relaxed), 64.0F));
  }

  void clear() noexcept { samples_.store(0, relaxed); }

 private:
  static constexpr std::uint32_t window = 128;
  static constexpr std::uint32_t sampled_one_in = 4;
  static constexpr float least_excess = -1;
  static constexpr float most_excess = 8;

  std::atomic<float> mean_{0};
  std::atomic<std::uint32_t> samples_{0};
};

}  // namespace arcline::detail
