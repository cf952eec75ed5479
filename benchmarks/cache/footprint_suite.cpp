// The resident memory of a full cache of 8-byte keys and values.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <arcline/platform/mix.hpp>

#include "cache/entries.hpp"
#include "cache/expiring_caches.hpp"
#include "cache/field.hpp"
#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/memory.hpp"

namespace arcline::bench {
namespace {

/// Four times as many keys as fit. Every other one is used again while it is cached, so that both
/// of ARC's lists evict and have ghosts.
template <fillable_cache Cache>
void churn_through(Cache& cache, std::size_t capacity) {
  const auto fetch = [&](std::uint64_t number) {
    const std::uint64_t key = detail::mix(number);
    cache.fetch(plain_item(key), [&](std::uint64_t value) { check_value(key, value); });
  };
  const std::size_t lag = capacity / 8;
  for (std::uint64_t number = 0; number < 4 * capacity; ++number) {
    fetch(number);
    if (number % 2 == 0 && number >= lag) fetch(number - lag);
  }
}

template <fillable_cache Cache>
figures footprint(std::size_t capacity) {
  // A small cache pages the code in, so that it is not counted. It stays, so that the measured one
  // does not inherit its memory.
  constexpr std::size_t small = 1024;
  Cache rehearsal(small);
  churn_through(rehearsal, small);

  const auto before = static_cast<double>(resident_bytes());
  Cache full(capacity);
  churn_through(full, capacity);
  const double grown = static_cast<double>(resident_bytes()) - before;
  const auto held = static_cast<double>(full.weight());
  return {{"bytes/entry", grown / held}, {"entries", held}, {"MiB", grown / (1U << 20U)}};
}

}  // namespace

void add_footprint_suite() {
  const std::size_t entries = entries_or(1'000'000);
  add_filling_experiments(
      [=]<class Cache>(std::type_identity<Cache>) { return footprint<Cache>(entries); });
  add_experiment_in_child("arcline_after_write",
                          [=] { return footprint<cache_expiring_after_write>(entries); });
  add_experiment_in_child("arcline_after_access",
                          [=] { return footprint<cache_expiring_after_access>(entries); });
}

}  // namespace arcline::bench
