// What each insert costs while an empty cache fills, and its index grows.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <arcline/platform/mix.hpp>

#include "cache/entries.hpp"
#include "cache/field.hpp"
#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"

namespace arcline::bench {
namespace {

/// HyperClockCache and `mutex_lru` allocate their tables up front, so construction is timed too.
template <fillable_cache Cache>
figures grow(std::size_t keys) {
  latencies times(keys);
  const stopwatch::time_point start = stopwatch::now();
  Cache growing(keys + (keys / 8));  // A little over, so that uneven shards evict nothing.
  const stopwatch::time_point built = stopwatch::now();
  for (std::uint64_t number = 0; number < keys; ++number) {
    // Keys in order would walk an identity hash's table, or a tree's edge, in the CPU's cache.
    const plain_item item(detail::mix(number));
    times.time([&] { growing.insert(item); });
  }
  const std::chrono::duration<double, std::micro> filling = stopwatch::now() - built;
  return {{"build ms", std::chrono::duration<double, std::milli>(built - start).count()},
          {"M inserts/s", static_cast<double>(keys) / filling.count()},
          {"p50 us", times.percentile(50)},
          {"p99 us", times.percentile(99)},
          {"p99.9 us", times.percentile(99.9)},
          {"max us", times.percentile(100)}};
}

}  // namespace

void add_growth_suite() {
  add_filling_experiments(
      []<class Cache>(std::type_identity<Cache>) { return grow<Cache>(entries_or(4'000'000)); });
}

}  // namespace arcline::bench
