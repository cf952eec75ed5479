#include "support/history.hpp"

#include <initializer_list>
#include <optional>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/random_calls.hpp"
#include "support/settings.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

history::event write(int version, int began, int ended) {
  return {{0, version}, true, began, ended};
}
history::event read(int version, int began, int ended) {
  return {{0, version}, false, began, ended};
}

bool is_explained(std::initializer_list<history::event> events) {
  history log(1);
  for (const history::event& each : events) log.add(0, each);
  return !log.fault();
}

TEST(History, AHitGivesTheLatestFinishedWriteOrOneThatOverlaps) {
  EXPECT_TRUE(is_explained({write(1, 1, 2), write(2, 3, 6), read(1, 4, 5)}));
  EXPECT_TRUE(is_explained({write(1, 1, 2), write(2, 3, 6), read(2, 4, 5)}));
  EXPECT_TRUE(is_explained({write(1, 1, 4), write(2, 2, 3), read(1, 5, 6)}));
  EXPECT_FALSE(is_explained({write(1, 1, 2), write(2, 3, 4), read(1, 5, 6)}));
  EXPECT_FALSE(is_explained({read(1, 1, 2), write(1, 3, 4)}));
  EXPECT_FALSE(is_explained({read(1, 1, 2)}));
}

TEST(History, HitsMayNotGoBackEvenWhileAWriteIsUnfinished) {
  EXPECT_FALSE(is_explained({write(1, 1, 2), write(2, 3, 9), read(2, 4, 5), read(1, 6, 7)}));
}

TEST(History, NoHitMayBeginAtTheDeadline) {
  history log(1);
  log.set_lifetime(5);
  log.add(0, write(1, 1, 2));
  log.add(0, read(1, 6, 9));
  EXPECT_FALSE(log.fault());
  log.add(0, read(1, 7, 8));
  EXPECT_TRUE(log.fault());
}

ARCLINE_SUITE_FOR_BOTH_FORMS(Histories);

TYPED_TEST(Histories, SomeOrderExplainsEveryHitOfATinyCache) {
  constexpr int threads = 4;
  constexpr int keys = 5;
  const int first = test_seed();
  for (int seed = first; seed < first + setting("ARCLINE_TEST_ROUNDS", 10); ++seed) {
    history log(threads);
    cache_options<int, record> options{.capacity = 3, .hash_seed = seed};
    if (seed % 2 == 0) use_deadlines(options, log, 30);
    typename TypeParam::template cache_of<int, record> cache(std::move(options));
    on_threads(threads, [&](int thread) {
      random_caller caller(cache, log, keys, thread, seed);
      for (int step = 0; step < 500; ++step) caller.call();
    });
    ASSERT_EQ(log.fault(), std::nullopt) << "seed " << seed;
    ASSERT_GT(cache.stats().hits, 50U) << "a cache that always missed would pass";
    ASSERT_TRUE(is_consistent(cache));
  }
}

}  // namespace
}  // namespace arcline::test
