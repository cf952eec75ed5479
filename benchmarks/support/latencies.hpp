#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <vector>

namespace arcline::bench {

using stopwatch = std::chrono::steady_clock;

/// Every sample is kept, so the percentiles are exact. Each includes one reading of the clock.
class latencies {
 public:
  /// The room is touched beforehand, so that recording takes no page fault.
  explicit latencies(std::size_t expected) : samples_(expected) { samples_.clear(); }

  /// Returns when the work ended.
  stopwatch::time_point time(std::invocable auto work) {
    const stopwatch::time_point start = stopwatch::now();
    work();
    const stopwatch::time_point end = stopwatch::now();
    add(end - start);
    return end;
  }

  void add(std::chrono::duration<float, std::micro> length) { samples_.push_back(length.count()); }

  void absorb(const latencies& other);
  [[nodiscard]] std::size_t count() const { return samples_.size(); }

  /// In microseconds; 0 with no samples.
  [[nodiscard]] double percentile(double percent);

 private:
  std::vector<float> samples_;
};

}  // namespace arcline::bench
