#pragma once

// The caches of the scenarios. The seed also picks the reclaim mode, and where the keys fall.

#include <algorithm>
#include <cstddef>

#include <arcline/cache.hpp>

#include "schedules/explorer.hpp"
#include "support/audit.hpp"
#include "support/history.hpp"

namespace arcline::test {

/// Keys from 1,000 on collide, and so make a chain of overflow buckets.
struct crowding_hash {
  std::size_t operator()(int key) const { return static_cast<std::size_t>(std::min(key, 1'000)); }
};

template <class Form>
using record_cache =
    cache<int, record, typename Form::policy_type, typename Form::replacement, crowding_hash>;

inline cache_options<int, record> options_for(std::size_t capacity, int seed) {
  return {.capacity = capacity,
          .sublists = 2,
          .reclaim = seed % 4 == 0 ? reclaim_mode::background : reclaim_mode::caller,
          .overflow_shift = 1,
          .backlog_limit = 2,
          .hash_seed = seed};
}

void audit(auto& cache) { expect(is_consistent(cache), "the books balance"); }

}  // namespace arcline::test
