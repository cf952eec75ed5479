#pragma once

// The cache's tests are built once and run twice: the second time with ARCLINE_TEST_BACKGROUND set.

#include <cstdlib>

#include <arcline/cache/options.hpp>

namespace arcline::test {

inline bool in_background() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment
  static const bool chosen = std::getenv("ARCLINE_TEST_BACKGROUND") != nullptr;
  return chosen;
}

/// It also fixes the seed, so that a test on one thread takes the same course in every run.
template <class Key, class Value>
cache_options<Key, Value> in_this_mode(cache_options<Key, Value> options) {
  if (!options.hash_seed) options.hash_seed = 1;
  if (in_background() && options.reclaim == reclaim_mode::caller) {
    options.reclaim = reclaim_mode::background;
  }
  return options;
}

/// Waits for what a call in caller mode would have done by the time that it returned.
void settle(auto& cache) {
  if (in_background()) cache.reclaim();
}

}  // namespace arcline::test
