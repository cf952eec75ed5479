#include <algorithm>
#include <atomic>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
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

using enum removal_cause;
using ::testing::_;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Pair;
using ::testing::SizeIs;

ARCLINE_SUITE_FOR_BOTH_FORMS(Removals);

using notices = std::vector<std::pair<int, removal_cause>>;

cache_options<int, witness> recording(std::size_t capacity, notices& heard) {
  return {.capacity = capacity,
          .weigher =
              [](int /*key*/, const witness& value) {
                EXPECT_EQ(detail::lock_count::held, 0);
                return value.number < 0 ? std::size_t{1'000} : 1;
              },
          .on_removal =
              [&heard](int /*key*/, const witness& value, removal_cause cause) {
                EXPECT_EQ(detail::lock_count::held, 0);
                heard.emplace_back(value.number, cause);
              }};
}

TYPED_TEST(Removals, EachIsAnnouncedOnceWithItsTrueCause) {
  notices heard;
  {
    witness_cache<TypeParam> cache(recording(1, heard));
    cache.emplace(0, 1);
    cache.emplace(0, 2);
    cache.emplace(9, 3);
    cache.erase(9);
    cache.emplace(0, 4);
    cache.emplace(0, -1);  // Too heavy: it displaces 4, but never enters, so it never leaves.
    const auto pinned = cache.emplace(0, 5);
    cache.clear();
    cache.emplace(0, 6);
    cache.erase_if([](int /*key*/) { return true; });
    cache.emplace(0, 7);
    cache.set_capacity(0);
    cache.set_capacity(1);
    cache.emplace(0, 8);
  }
  EXPECT_THAT(heard,
              ElementsAre(Pair(1, replaced), Pair(2, evicted), Pair(3, erased), Pair(4, replaced),
                          Pair(5, erased), Pair(6, erased), Pair(7, evicted)));
}

TYPED_TEST(Removals, TheListenerOrADestructorMayCallTheCache) {
  for (const bool from_listener : {true, false}) {
    notices heard;
    std::unique_ptr<witness_cache<TypeParam>> cache;
    const auto reenter = [&] {
      EXPECT_EQ(detail::lock_count::held, 0);
      EXPECT_FALSE(cache->get(1));
      EXPECT_EQ(cache->get(2)->number, 20);
      cache->emplace(2, 21);
      EXPECT_TRUE(cache->erase(2));
      cache->reclaim();
    };
    auto options = recording(1, heard);
    options.on_removal = [&, record = options.on_removal](int key, const witness& value,
                                                          removal_cause cause) {
      record(key, value, cause);
      if (from_listener && key == 1) reenter();
    };
    cache = std::make_unique<witness_cache<TypeParam>>(options);

    cache->emplace(1, 10, from_listener ? std::function<void()>() : reenter);
    EXPECT_EQ(cache->emplace(2, 20)->number, 20);
    cache->reclaim();
    EXPECT_THAT(heard, ElementsAre(Pair(10, evicted), Pair(20, replaced), Pair(21, erased)));
    EXPECT_TRUE(is_consistent(*cache));
  }
}

TYPED_TEST(Removals, AListenerThatThrowsLosesNoOtherNotice) {
  witness_cache<TypeParam> cache(
      {.capacity = 10, .on_removal = [](int, const witness&, removal_cause) {
         throw std::runtime_error("listener");
       }});
  for (int key = 0; key < 15; ++key) cache.emplace(key, key);
  cache.clear();
  settle(cache);
  EXPECT_EQ(cache.stats().listener_errors, 15U);
}

TYPED_TEST(Removals, TheBacklogIsBoundedInCountAndInWeight) {
  // Light values reach the bound on the count, and heavy ones that on the weight.
  for (const auto& [weight, most_waiting] : {std::pair(1, 63), std::pair(1'000, 12)}) {
    std::atomic<int> alive = 0;
    witness_cache<TypeParam> cache(
        {.capacity = 100'000,
         .weigher = [](int,
                       const witness& value) { return static_cast<std::size_t>(value.number); },
         .backlog_limit = 100});
    // The second thread's bounds: the limit, and a quarter of the capacity.
    const int most_posted = in_background() ? std::min(100, 25'000 / weight) : 0;
    for (int step = 0; step < 2'000; ++step) {
      ++alive;
      cache.emplace(step % 150, weight, [&] { --alive; });
      ASSERT_LE(alive - static_cast<int>(cache.size()), most_waiting + most_posted);
    }
    cache.reclaim();
    EXPECT_EQ(alive, static_cast<int>(cache.size()));
  }
}

TYPED_TEST(Removals, AnErasedValueDoesNotWaitForABatch) {
  std::atomic<bool> destroyed = false;
  const auto is_destroyed = [&] {
    if (in_background()) yield_until([&] { return destroyed.load(); });
    return destroyed.exchange(false);
  };
  witness_cache<TypeParam> cache(100'000);
  cache.emplace(1, 1, [&] { destroyed = true; });
  cache.erase(1);
  EXPECT_TRUE(is_destroyed());
  cache.emplace(1, 1, [&] { destroyed = true; });
  cache.erase_if([](int /*key*/) { return true; });
  EXPECT_TRUE(is_destroyed());
}

TYPED_TEST(Removals, AListenerThatShrinksOrClearsTheCacheDoesNotNestDeeply) {
  for (const bool clearing : {false, true}) {
    int depth = 0;
    int deepest = 0;
    std::function<void()> empty_it;
    witness_cache<TypeParam> cache(
        {.capacity = 1'000, .on_removal = [&](int, const witness&, removal_cause) {
           deepest = std::max(deepest, ++depth);
           empty_it();
           --depth;
         }});
    empty_it = [&] { clearing ? cache.clear() : cache.set_capacity(0); };
    for (int key = 0; key < 1'000; ++key) cache.emplace(key, key);
    empty_it();
    settle(cache);
    EXPECT_TRUE(cache.empty());
    EXPECT_EQ(deepest, in_background() ? 1 : 2);
  }
}

TYPED_TEST(Removals, ReclaimEndsThoughValuesKeepDeparting) {
  witness_cache<TypeParam> cache(100'000);
  std::atomic<int> destroyed = 0;
  std::atomic<bool> displacing = true;
  std::function<void()> displace_another = [&] {
    ++destroyed;
    if (displacing) cache.emplace(1, 1, displace_another);
  };
  cache.emplace(1, 1, displace_another);
  cache.emplace(1, 1, displace_another);
  cache.reclaim();
  EXPECT_GE(destroyed, 1);
  EXPECT_TRUE(in_background() || destroyed <= 2);
  displacing = false;
  settle(cache);
  cache.clear();
  settle(cache);
}

TYPED_TEST(Removals, HitsStayCheapWhilePinsHoldTheCacheOverItsCapacity) {
  witness_cache<TypeParam> cache(20);
  std::vector<typename witness_cache<TypeParam>::handle> pins(20);
  for (int key = 0; auto& pin : pins) pin = cache.emplace(key++, 0);
  cache.set_capacity(1);
  const std::size_t before = detail::lock_count::taken;
  EXPECT_TRUE(cache.peek(19));
  EXPECT_EQ(detail::lock_count::taken, before);
}

TYPED_TEST(Removals, TheDestructorDestroysValuesThatPinEachOtherAndUseTheCache) {
  int destroyed = 0;
  {
    witness_cache<TypeParam> cache(100);
    for (int key = 0; key < 20; ++key) {
      auto parent = std::make_shared<typename witness_cache<TypeParam>::handle>(cache.get(key - 1));
      cache.emplace(key, key, [&, parent] {
        ++destroyed;
        cache.emplace(100, 0, [&] { ++destroyed; });
      });
    }
  }
  EXPECT_EQ(destroyed, 40);
}

TYPED_TEST(Removals, FlushEvictsAllThatIsNotPinned) {
  notices heard;
  witness_cache<TypeParam> cache(recording(1'000, heard));
  std::vector<typename witness_cache<TypeParam>::handle> pins;
  for (int key = 0; key < 1'000; ++key) {
    cache.emplace(key, key);
    for (int use = 0; use < key % 4; ++use) EXPECT_TRUE(cache.get(key));
    if (key % 50 == 0) pins.push_back(key % 100 == 0 ? cache.get(key) : cache.peek(key));
  }
  auto loading = cache.begin_load(-1);

  cache.flush();
  for (int key = 0; key < 1'000; ++key) ASSERT_EQ(cache.contains(key), key % 50 == 0);
  EXPECT_TRUE(is_consistent(cache));
  EXPECT_THAT(heard, AllOf(SizeIs(980), Each(Pair(_, evicted))));
  EXPECT_EQ(cache.stats().evictions, 980U);
  EXPECT_TRUE(loading.ticket.complete_with([] { return witness(1); }).cached());

  pins.clear();
  cache.flush();
  EXPECT_TRUE(cache.empty());
}

TYPED_TEST(Removals, FlushFindsEntriesThatAreMovedBehindNewOnes) {
  if (in_background()) GTEST_SKIP() << "the listener must run between two batches of the flush";
  std::function<void()> interfere;
  witness_cache<TypeParam> cache(
      {.capacity = 1'000, .sublists = 1, .on_removal = [&](int, const witness&, removal_cause) {
         if (interfere) std::exchange(interfere, nullptr)();
       }});
  for (int key = 0; key < 1'000; ++key) cache.emplace(key, key);
  for (int step = 0; step < 3'000; ++step) EXPECT_TRUE(cache.get(step % 1'000));
  // A hit moves an entry of exact_arc. Those of lazy_arc go round as others are evicted.
  interfere = [&] {
    for (int key = 1'000; key < 1'200; ++key) {
      for (int use = 0; use < 4; ++use) cache.get_or_load(key, [](int k) { return witness(k); });
      static_cast<void>(cache.get(1'999 - key));
    }
  };
  cache.flush();
  for (int key = 0; key < 1'000; ++key) ASSERT_FALSE(cache.contains(key)) << key;
}

TYPED_TEST(Removals, FlushIsSafeUnderFullLoad) {
  std::atomic<std::uint64_t> heard = 0;
  witness_cache<TypeParam> cache(
      {.capacity = 512,
       .on_removal = [&](int, const witness&, auto cause) { heard += cause == evicted ? 1 : 0; }});
  // A lookup pins, for a moment, any entry in its bucket that has its tag.
  std::bitset<256> flushers_tags;
  for (int key = 0; key < 20; ++key)
    flushers_tags.set(tag_in(cache, key - 100)).set(tag_in(cache, key - 200));

  std::atomic<int> flushers = 2;
  on_threads(5, [&](int thread) {
    for (int round = 0; thread < 2 && round < 100; ++round) {
      const int first = -100 * (thread + 1);
      const auto pin = cache.emplace(first, first);
      for (int key = first + 1; key < first + 20; ++key) cache.emplace(key, key);
      cache.flush();
      EXPECT_TRUE(pin.cached());
      for (int key = first + 1; key < first + 20; ++key) EXPECT_FALSE(cache.contains(key));
    }
    if (thread < 2) --flushers;
    for (dice random(thread); flushers > 0;) {
      const int key = random.below(2'000);
      if (flushers_tags[tag_in(cache, key)]) continue;
      ASSERT_EQ(cache.get_or_load(key, [](int k) { return witness(k); })->number, key);
    }
  });
  EXPECT_TRUE(is_consistent(cache));
  EXPECT_EQ(heard, cache.stats().evictions);
}

TEST(Removals, AHitTakesNoLockUnderLazyArcAndTwoUnderExactArc) {
  const auto locks_for_a_hit = []<class Form>(Form /*form*/) {
    witness_cache<Form> cache(10);
    cache.emplace(1, 1);
    EXPECT_TRUE(cache.get(1));
    const std::size_t before = detail::lock_count::taken;
    EXPECT_TRUE(cache.get(1));
    return detail::lock_count::taken - before;
  };
  EXPECT_EQ(locks_for_a_hit(lazy{}), 0U);
  EXPECT_EQ(locks_for_a_hit(exact{}), 2U);
}

}  // namespace
}  // namespace arcline::test
