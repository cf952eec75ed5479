#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <arcline/cache/stats.hpp>
#include <arcline/l2_store/status.hpp>
#include <arcline/platform/metric.hpp>

namespace arcline {

/// `hits` and `misses` are of both levels, so RAM's hits are `hits - l2_hits`. Loads are those of
/// loaders. The other fields of a cache are RAM's, in bytes, and `weight` includes L2's index.
struct hybrid_cache_stats : cache_stats, l2_stats {
  std::size_t l2_queued_size = 0;   ///< The memory of evicted values that await the feed.
  std::uint64_t l2_rejections = 0;  ///< Those that L2 did not take: too large, or too many at once.
};

namespace detail {

template <>
struct metrics_of<hybrid_cache_stats> {
  static constexpr std::string_view subject = "hybrid_cache";

  static std::vector<metric> list(const hybrid_cache_stats& s) {
    std::vector<metric> all{
        {metric::gauge, "l2_queued_size", s.l2_queued_size, "Evicted values that await the feed."},
        {metric::counter, "l2_rejections", s.l2_rejections, "Evicted values that L2 did not take."},
    };
    const auto of_cache = metrics_of<cache_stats>::list(s);
    const auto of_l2 = l2_metrics(s);
    all.insert(all.begin(), of_l2.begin(), of_l2.end());
    all.insert(all.begin(), of_cache.begin(), of_cache.end());
    return all;
  }
};

}  // namespace detail
}  // namespace arcline
