#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/dice.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

ARCLINE_SUITE_FOR_BOTH_FORMS(Operations);

TYPED_TEST(Operations, ReadsSeeWrites) {
  int_cache<TypeParam> cache(10);
  EXPECT_FALSE(cache.get(1));
  cache.put(1, 10);
  const auto old = cache.get(1);
  EXPECT_EQ(*cache.put(1, 11), 11);
  EXPECT_EQ(*cache.get(1), 11);
  EXPECT_EQ(*old, 10);
  EXPECT_EQ(old.key(), 1);
  EXPECT_FALSE(old.cached());
  EXPECT_TRUE(cache.erase(1));
  EXPECT_FALSE(cache.erase(1));
  EXPECT_FALSE(cache.contains(1));
  EXPECT_TRUE(cache.empty());
}

TYPED_TEST(Operations, GetManyIsAGetOfEachKeyInOrder) {
  using handle = typename int_cache<TypeParam>::handle;
  int_cache<TypeParam> cache(1'000);
  for (int key = 0; key < 300; key += 3) cache.put(key, -key);
  for (const int count : {0, 1, 31, 32, 33, 300}) {
    const cache_stats before = cache.stats();
    std::vector<int> keys(static_cast<std::size_t>(count));
    std::iota(keys.rbegin(), keys.rend(), 0);
    std::vector<int> visited;
    std::vector<handle> kept;
    const std::size_t hits = cache.get_many(keys, [&](int key, handle found) {
      visited.push_back(key);
      EXPECT_EQ(static_cast<bool>(found), key % 3 == 0);
      if (found) kept.push_back(std::move(found));
    });
    EXPECT_EQ(visited, keys);
    EXPECT_EQ(hits, (keys.size() + 2) / 3);
    for (const handle& each : kept) EXPECT_EQ(*each, -each.key());
    EXPECT_EQ(cache.stats().hits - before.hits, hits);
    EXPECT_EQ(cache.stats().misses - before.misses, keys.size() - hits);
  }
  EXPECT_TRUE(is_consistent(cache));
}

TYPED_TEST(Operations, GetManySeesWhatItsVisitorWrites) {
  int_cache<TypeParam> cache(1'000);
  cache.put(2, 20);
  std::vector<int> seen;
  cache.get_many(std::array{1, 1, 2, 1}, [&](int key, const auto& found) {
    seen.push_back(found ? *found : -1);
    cache.erase(2);
    for (int other = 100; other < 200; ++other) cache.put(other, 0);  // The index grows.
    cache.put(key, static_cast<int>(seen.size()));
  });
  EXPECT_EQ(seen, (std::vector{-1, 1, -1, 2}));
}

TYPED_TEST(Operations, InsertKeepsAnExistingValue) {
  int_cache<TypeParam> cache(10);
  EXPECT_TRUE(cache.insert(1, 10).second);
  const auto [kept, inserted] = cache.insert(1, 11);
  EXPECT_FALSE(inserted);
  EXPECT_EQ(*kept, 10);
}

TYPED_TEST(Operations, OneOfManyRacingInsertsWins) {
  int_cache<TypeParam> cache(10'000);
  std::atomic<int> wins{0};
  on_threads(4, [&](int thread) {
    for (int key = 0; key < 5'000; ++key) {
      const auto [value, inserted] = cache.insert(key, thread);
      wins += inserted ? 1 : 0;
      ASSERT_EQ(*value, *cache.peek(key));
    }
  });
  EXPECT_EQ(wins, 5'000);
}

TYPED_TEST(Operations, AHandleNamesOneVersion) {
  int_cache<TypeParam> cache(10);
  int_cache<TypeParam> other(10);
  const auto first = cache.put(1, 10);
  const auto second = cache.replace(first, 11);
  EXPECT_EQ(*second, 11);
  EXPECT_FALSE(cache.replace(first, 12));
  EXPECT_FALSE(cache.erase(first));
  EXPECT_FALSE(cache.replace({}, 12));
  EXPECT_FALSE(other.erase(second));
  EXPECT_EQ(*cache.get(1), 11);
  EXPECT_TRUE(cache.erase(second));
  EXPECT_FALSE(cache.contains(1));
}

TYPED_TEST(Operations, ReplaceBuildsAnAtomicCounterThatReadersNeverMiss) {
  int_cache<TypeParam> cache(100);
  cache.put(0, 0);
  on_threads(4, [&](int /*thread*/) {
    for (int added = 0; added < 3'000;) {
      const auto seen = cache.get(0);
      ASSERT_TRUE(seen);
      if (cache.replace(seen, *seen + 1)) ++added;
    }
  });
  EXPECT_EQ(*cache.get(0), 12'000);
}

TYPED_TEST(Operations, PeekAndContainsRecordNoUse) {
  if (in_background()) {
    GTEST_SKIP() << "two runs differ by the stripes that their threads are given";
  }
  const auto survivors = [](bool look) {
    int_cache<TypeParam> cache({.capacity = 50, .sublists = 1, .hash_seed = 1});
    dice random(1);
    for (int step = 0; step < 2'000; ++step) {
      touch(cache, random.below(200));
      if (look && cache.contains(step % 200)) {
        EXPECT_EQ(*cache.peek(step % 200), step % 200);
      }
    }
    EXPECT_EQ(cache.stats().hits + cache.stats().misses, 2'000U);
    std::map<int, int> contents;
    cache.for_each([&](int key, int value) { contents[key] = value; });
    return contents;
  };
  EXPECT_EQ(survivors(true), survivors(false));
}

TYPED_TEST(Operations, EraseIfTakesAPredicateOnTheEntryOrTheKey) {
  int_cache<TypeParam> cache(1'000);
  for (int key = 0; key < 600; ++key) cache.put(key, key % 3);
  EXPECT_EQ(cache.erase_if([](int /*key*/, int value) { return value == 0; }), 200U);
  EXPECT_EQ(cache.erase_if([](int key) { return key >= 300; }), 200U);
  for (int key = 0; key < 600; ++key) ASSERT_EQ(cache.contains(key), key < 300 && key % 3 != 0);
  EXPECT_TRUE(is_consistent(cache));
}

TYPED_TEST(Operations, EraseIfSparesAValueWrittenAfterItsPredicateRan) {
  int_cache<TypeParam> cache(10);
  cache.put(1, 0);
  EXPECT_EQ(cache.erase_if([&](int key, int /*value*/) { return cache.put(key, 1).cached(); }), 0U);
  EXPECT_EQ(*cache.get(1), 1);
}

TYPED_TEST(Operations, ForEachVisitsEachKeyOnceWhileItsFunctionGrowsTheCache) {
  int_cache<TypeParam> cache(100'000);
  for (int key = 0; key < 500; ++key) cache.put(key, 0);
  std::map<int, int> visits;
  int next = 500;
  cache.for_each([&](int key, int /*value*/) {
    ++visits[key];
    cache.put(key, 1);
    for (int added = 0; key < 500 && added < 10; ++added) cache.put(next++, 0);
  });
  for (int key = 0; key < 500; ++key) ASSERT_EQ(visits[key], 1);
  EXPECT_TRUE(std::ranges::all_of(visits, [](const auto& count) { return count.second == 1; }));
}

TYPED_TEST(Operations, AWalkThatThrowsLeavesNothingPinned) {
  int_cache<TypeParam> cache(100);
  for (int key = 0; key < 100; ++key) cache.put(key, key);
  const auto fail = [](int /*key*/, int /*value*/) -> bool { throw std::runtime_error("stop"); };
  EXPECT_THROW(cache.for_each(fail), std::runtime_error);
  EXPECT_THROW(cache.for_each_coldest(5, fail), std::runtime_error);
  EXPECT_THROW(cache.erase_if(fail), std::runtime_error);
  cache.set_capacity(0);
  EXPECT_TRUE(cache.empty());
}

TYPED_TEST(Operations, TheColdestWalkBeginsWithTheNextVictimAndEndsWithTheHotKeys) {
  int_cache<TypeParam> cache({.capacity = 250, .sublists = 1});
  for (int key = 0; key < 400; ++key) {
    touch(cache, 1'000 + (key % 10));
    touch(cache, key);
  }
  std::vector<int> order;
  cache.for_each_coldest(1'000, [&](int key, int /*value*/) { order.push_back(key); });
  ASSERT_EQ(order.size(), 250U);
  EXPECT_TRUE(std::all_of(order.end() - 10, order.end(), [](int key) { return key >= 1'000; }));

  int visited = 0;
  cache.for_each_coldest(3, [&](int /*key*/, int /*value*/) { ++visited; });
  EXPECT_EQ(visited, 3);
  for (int key = 500; key < 502; ++key) cache.put(key, key);
  for (std::size_t at = 0; at < 3; ++at) EXPECT_EQ(cache.contains(order[at]), at == 2);
}

TYPED_TEST(Operations, TheHottestWalkBeginsWithTheHotKeysAndPinsOnlyWhatItVisits) {
  int_cache<TypeParam> cache({.capacity = 250, .sublists = 1});
  for (int key = 0; key < 1'000; ++key) {
    touch(cache, 1'000 + (key % 10));
    touch(cache, key);
  }
  std::vector<int> order;
  cache.for_each_hottest(1'000, [&](int key, int /*value*/) { order.push_back(key); });
  ASSERT_EQ(order.size(), cache.size());
  EXPECT_TRUE(std::all_of(order.begin(), order.begin() + 10, [](int key) { return key >= 1'000; }));
  EXPECT_LT(std::ranges::find(order, 999), std::ranges::find(order, 998));

  int visited = 0;
  cache.for_each_hottest(3, [&](int /*key*/, int /*value*/) { ++visited; });
  EXPECT_EQ(visited, 3);
  cache.for_each_hottest(1'000, [&](int /*key*/, int /*value*/) {
    ++visited;
    cache.flush();
  });
  EXPECT_EQ(visited, 4);
}

TYPED_TEST(Operations, ASecondHandleOutlivesTheFirstAndACopyPinsNothing) {
  int_cache<TypeParam> cache(2);
  auto second = cache.put(1, 10).share();
  cache.put(2, 20);
  const auto copy = cache.get_copy(2);
  cache.flush();
  EXPECT_TRUE(second.cached());
  EXPECT_EQ(copy, 20);
  EXPECT_FALSE(cache.get_copy(2));
  cache.erase(1);
  second = second.share();
  cache.reclaim();
  EXPECT_EQ(*second, 10);
  EXPECT_FALSE(cache.get(1).share());
}

TYPED_TEST(Operations, TheColdestWalkMergesSublistsByAge) {
  int_cache<TypeParam> cache({.capacity = 10'000, .sublists = 8});
  for (int key = 0; key < 16; ++key) on_threads(1, [&](int /*thread*/) { cache.put(key, key); });
  std::vector<int> order;
  cache.for_each_coldest(16, [&](int key, int /*value*/) { order.push_back(key); });
  EXPECT_EQ(order.size(), 16U);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TYPED_TEST(Operations, StatsCountWhatHappened) {
  int_cache<TypeParam> cache({.capacity = 100, .sublists = 1, .hash_seed = 1});
  for (int key = 0; key < 100; ++key) touch(cache, key);
  for (int key = 25; key < 75; ++key) touch(cache, key);
  int victim = 0;
  cache.for_each_coldest(1, [&](int key, int /*value*/) { victim = key; });
  cache.get_or_load(100, [](int key) { return key; });
  const std::size_t target_before = cache.stats().target;
  EXPECT_EQ(cache.stats().recent.ghosts, 1U);
  EXPECT_FALSE(touch(cache, victim));

  const cache_stats stats = cache.stats();
  EXPECT_EQ(stats.hits, 50U);
  EXPECT_EQ(stats.misses, 102U);
  EXPECT_EQ(stats.loads, 1U);
  EXPECT_EQ(stats.evictions, 2U);
  EXPECT_EQ(stats.ghost_hits, 1U);
  EXPECT_EQ(stats.recent.ghost_hits, 1U);
  EXPECT_EQ(stats.target, target_before + (std::same_as<TypeParam, lazy> ? 20 : 1));
  EXPECT_EQ(stats.recent.entries + stats.frequent.entries, 100U);
  EXPECT_DOUBLE_EQ(stats.hit_ratio(), 50.0 / 152);
}

TYPED_TEST(Operations, StatsCountWhatEvictionPassedOverAndForgot) {
  int_cache<TypeParam> cache({.capacity = 2, .sublists = 1, .hash_seed = 1});
  cache.put(0, 0);
  cache.put(1, 1);
  auto first = cache.peek(0);
  auto second = cache.peek(1);
  EXPECT_FALSE(cache.put(2, 2).cached());
  EXPECT_EQ(cache.stats().evict_not_enough, 1U);
  EXPECT_GE(cache.stats().evict_skip, 2U);
  EXPECT_EQ(cache.stats().deleted, 0U);

  first.reset();
  second.reset();
  for (int key = 2; key < 1'002; ++key) cache.put(key, key);
  const cache_stats stats = cache.stats();
  EXPECT_EQ(stats.evictions, 1'000U);
  EXPECT_LE(stats.deleted + stats.ghost_hits, stats.evictions);
  EXPECT_GE(stats.deleted, 900U);
  EXPECT_EQ(stats.evict_not_enough, 1U);
  EXPECT_EQ(stats.mutex_miss, 0U);
  EXPECT_EQ(stats.entries + stats.weight + stats.capacity, 6U);
}

TEST(Operations, EvennessIsTheMeanSublistOverTheLongest) {
  cache<int, int> by_one_thread({.capacity = 10'000, .sublists = 8});
  multilist_arc<int, int> hashed({.capacity = 10'000, .sublists = 8, .hash_seed = 1});
  EXPECT_EQ(hashed.stats().recent.evenness, 1);
  for (int key = 0; key < 10'000; ++key) {
    by_one_thread.put(key, key);
    hashed.put(key, key);
  }
  EXPECT_EQ(by_one_thread.stats().recent.evenness, 1.0 / 8);
  EXPECT_EQ(by_one_thread.stats().frequent.evenness, 1.0 / 8);
  EXPECT_GT(hashed.stats().recent.evenness, 0.9);
  EXPECT_LT(hashed.stats().recent.evenness, 1);
}

TYPED_TEST(Operations, BadOptionsAreNamed) {
  using cache_type = int_cache<TypeParam>;
  const auto refuses = [](const char* field, const cache_options<int, int>& options) {
    EXPECT_THAT([&] { return cache_type(options).size(); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(field)));
  };
  refuses("sublists", {.sublists = max_sublists + 1});
  refuses("reclaim", {.reclaim = reclaim_mode{9}});
  refuses("evict_batch_limit", {.evict_batch_limit = 0});
  refuses("overflow_shift", {.overflow_shift = 64});
  refuses("backlog_limit", {.backlog_limit = 0});
}

}  // namespace
}  // namespace arcline::test
