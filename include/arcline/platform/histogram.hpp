#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace arcline {

/// Bucket n counts the times that were under 2^n nanoseconds and not in an earlier one. The last
/// takes all from 2^38 ns, which is over four minutes.
struct latency_histogram {
  static constexpr std::size_t size = 40;

  [[nodiscard]] std::uint64_t count() const noexcept {
    return std::accumulate(buckets.begin(), buckets.end(), std::uint64_t{0});
  }

  /// The upper edge of the bucket that this percentile, from 0 to 100, falls in; 0 if there are no
  /// samples.
  [[nodiscard]] std::chrono::nanoseconds percentile(double percent) const noexcept {
    const double wanted = static_cast<double>(count()) * std::clamp(percent, 0.0, 100.0) / 100;
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < size; ++bucket) {
      seen += buckets[bucket];
      if (seen != 0 && static_cast<double>(seen) >= wanted) {
        return std::chrono::nanoseconds(std::int64_t{1} << bucket);
      }
    }
    return {};
  }

  std::array<std::uint64_t, size> buckets{};
  /// The sum of the times themselves, not of their buckets' edges.
  std::chrono::nanoseconds total{};
};

namespace detail {

/// A `latency_histogram` that can be read while it is filled. All relaxed: a count orders nothing.
class live_histogram {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  void add(std::chrono::nanoseconds time) noexcept {
    const auto ticks = static_cast<std::uint64_t>(std::max<std::int64_t>(time.count(), 0));
    const auto bucket = static_cast<std::size_t>(std::bit_width(ticks));
    buckets_[std::min(bucket, buckets_.size() - 1)].fetch_add(1, relaxed);
    total_.fetch_add(ticks, relaxed);
  }

  void add_to(latency_histogram& sum) const noexcept {
    for (std::size_t at = 0; at < buckets_.size(); ++at) {
      sum.buckets[at] += buckets_[at].load(relaxed);
    }
    sum.total += std::chrono::nanoseconds(total_.load(relaxed));
  }

  void clear() noexcept {
    for (std::atomic<std::uint64_t>& bucket : buckets_) bucket.store(0, relaxed);
    total_.store(0, relaxed);
  }

 private:
  std::atomic<std::uint64_t> total_{0};
  std::array<std::atomic<std::uint64_t>, latency_histogram::size> buckets_{};
};

}  // namespace detail
}  // namespace arcline
