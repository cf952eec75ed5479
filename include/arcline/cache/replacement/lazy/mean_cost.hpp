#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <arcline/cache/entry/cost.hpp>
#include <arcline/platform/mix.hpp>

namespace arcline::detail {

/// The usual `miss_cost` for a unit of weight, among the latest new keys. It is a geometric mean,
/// so the unit does not matter and one huge cost does not swamp the rest. Costs come as logarithms
/// to base 2. The atomics are relaxed: a race loses one sample.
class mean_cost {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  /// Every eviction reads the mean, so once the window is full only some keys write it. They are
  /// chosen by `time`, the count of new keys. A cost of 0 has no place in a geometric mean.
  void add(float log_cost, std::uint32_t time) noexcept {
    const std::uint32_t before = samples_.load(relaxed);
    if (log_cost == log_of_zero || (before == window && mix_to_32(time) % sampled_one_in != 0))
      return;
    const std::uint32_t samples = std::min(before + 1, window);
    samples_.store(samples, relaxed);
    const float mean = mean_.load(relaxed);
    mean_.store(mean + ((log_cost - mean) / static_cast<float>(samples)), relaxed);
  }

  /// How many times the mean a cost is.
  [[nodiscard]] double worth_of(float log_cost) const noexcept {
    return __builtin_exp2f(std::min(log_cost - mean_.load(relaxed), 64.0F));
  }

  void clear() noexcept { samples_.store(0, relaxed); }

 private:
  static constexpr std::uint32_t window = 256;
  static constexpr std::uint32_t sampled_one_in = 8;

  std::atomic<float> mean_{0};
  std::atomic<std::uint32_t> samples_{0};
};

}  // namespace arcline::detail
