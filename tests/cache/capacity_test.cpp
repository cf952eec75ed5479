#include <algorithm>
#include <cstddef>
#include <limits>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/dice.hpp"
#include "support/forms.hpp"
#include "support/sizes.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Capacity);

TYPED_TEST(Capacity, HoldsExactlyThatManyWhateverTheSublists) {
  for (const std::size_t capacity : {0U, 1U, 2U, 7U}) {
    sized_cache<TypeParam> cache({.capacity = capacity, .sublists = 16});
    for (std::size_t loaded = 1; loaded <= 20; ++loaded) {
      const auto value = cache.get_or_load(static_cast<int>(loaded), [&](int) { return loaded; });
      ASSERT_EQ(*value, loaded);
      ASSERT_EQ(value.cached(), capacity > 0);
      ASSERT_EQ(cache.size(), std::min(loaded, capacity));
    }
    EXPECT_TRUE(is_consistent(cache));
  }
}

TYPED_TEST(Capacity, IsSharedByThreadsThatEachFillTheirOwnSublist) {
  sized_cache<TypeParam> cache({.capacity = 1'000, .sublists = 8});
  on_threads(8, [&](int thread) {
    for (int key = 0; key < 125; ++key) cache.put((thread * 125) + key, 1U);
  });
  EXPECT_EQ(cache.size(), 1'000U);
  EXPECT_EQ(cache.stats().evictions, 0U);
}

TYPED_TEST(Capacity, ReplacingAValueEvictsNothing) {
  sized_cache<TypeParam> cache(3);
  for (int round = 0; round < 30; ++round) cache.put(round % 3, 1U);
  EXPECT_EQ(cache.size(), 3U);
  EXPECT_EQ(cache.stats().evictions, 0U);
}

TYPED_TEST(Capacity, AHeavierValueEvictsOthersButNotItsOwnKey) {
  sized_cache<TypeParam> cache(weighed_by_value(10, 1));
  for (int key = 0; key < 10; ++key) cache.put(key, 1U);
  for (int key = 0; key < 10; ++key) {
    if (!cache.contains(key)) continue;
    const std::size_t others = cache.size() - 1;
    const auto evictions = cache.stats().evictions;
    EXPECT_TRUE(cache.put(key, 10U).cached());
    EXPECT_EQ(cache.stats().evictions - evictions, others);
  }
  EXPECT_EQ(cache.weight(), 10U);
}

TYPED_TEST(Capacity, AWeightOfZeroCountsAsOne) {
  sized_cache<TypeParam> cache(weighed_by_value(5));
  for (int key = 0; key < 50; ++key) cache.put(key, 0U);
  EXPECT_EQ(cache.size(), 5U);
  EXPECT_EQ(cache.weight(), 5U);
}

TYPED_TEST(Capacity, KeepsWhatFitsTheWholeAndHandsBackWhatDoesNot) {
  sized_cache<TypeParam> cache(weighed_by_value(64 * mib, 64));
  for (int key = 0; key < 100; ++key) cache.put(key, 1'000U);
  EXPECT_TRUE(cache.put(100, 8 * mib).cached());

  const auto too_heavy = cache.put(101, 65 * mib);
  EXPECT_EQ(*too_heavy, 65 * mib);
  EXPECT_FALSE(too_heavy.cached());
  EXPECT_EQ(cache.size(), 101U);

  EXPECT_FALSE(cache.put(0, 65 * mib).cached());
  EXPECT_FALSE(cache.get(0));
  EXPECT_EQ(cache.size(), 100U);
  EXPECT_EQ(cache.stats().rejections, 2U);
  EXPECT_TRUE(is_consistent(cache));
}

TYPED_TEST(Capacity, PinnedEntriesLeaveALoweredCapacityAsTheyAreReleased) {
  sized_cache<TypeParam> cache(40);
  std::vector<typename sized_cache<TypeParam>::handle> pins;
  for (int key = 0; key < 40; ++key) {
    auto handle = cache.put(key, 1U);
    if (key % 2 == 0) pins.push_back(std::move(handle));
  }
  cache.set_capacity(3);
  for (; !pins.empty(); pins.pop_back()) {
    const auto is_trimmed = [&] { return cache.size() == std::max<std::size_t>(pins.size(), 3); };
    if (in_background()) yield_until(is_trimmed);
    ASSERT_TRUE(is_trimmed());
    ASSERT_TRUE(std::ranges::all_of(pins, [](const auto& pin) { return pin.cached(); }));
  }
  cache.set_capacity(50);
  for (int key = 100; key < 200; ++key) cache.put(key, 1U);
  EXPECT_EQ(cache.size(), 50U);
}

TYPED_TEST(Capacity, OfTwoLastPinsThatGoTogetherOneTrims) {
  for (int round = 0; round < 200; ++round) {
    sized_cache<TypeParam> cache(1);
    cache.put(0, 1U);
    // The first six have slots; the last two count in the entry.
    std::vector<typename sized_cache<TypeParam>::handle> pins(8);
    for (auto& pin : pins) pin = cache.peek(0);
    pins.erase(pins.begin(), pins.begin() + 6);
    cache.set_capacity(0);
    on_threads(2, [&](int thread) { pins[static_cast<std::size_t>(thread)].reset(); });
    if (in_background()) yield_until([&] { return cache.empty(); });
    ASSERT_TRUE(cache.empty());
  }
}

TYPED_TEST(Capacity, CountersMatchTheListsAtEveryStep) {
  sized_cache<TypeParam> cache(weighed_by_value(400, 4));
  dice random(1);
  const auto weight = [&] { return 1 + static_cast<std::size_t>(random.below(7)); };
  const auto has_all_four_lists = [&] {
    settle(cache);
    const cache_stats now = cache.stats();
    return std::min({now.recent.entries, now.frequent.entries, now.recent.ghosts,
                     now.frequent.ghosts}) > 0;
  };
  for (int step = 0; step < 5'000 || !has_all_four_lists(); ++step) {
    ASSERT_LT(step, 50'000);
    const int key = random.below(1 + random.below(400));
    if (!cache.get(key)) cache.put(key, weight());
  }
  ASSERT_TRUE(is_consistent(cache));

  std::vector<typename sized_cache<TypeParam>::handle> pins;
  pins.reserve(60);
  for (int key = 0; key < 60; ++key)
    pins.push_back(key % 2 == 0 ? cache.get(key) : cache.peek(key));
  ASSERT_TRUE(is_consistent(cache));
  cache.set_capacity(50);
  ASSERT_TRUE(is_consistent(cache));
  for (int key = 120; key >= 30; --key) {
    cache.put(key, weight());
    ASSERT_TRUE(is_consistent(cache));
  }
  cache.clear();
  ASSERT_TRUE(is_consistent(cache));
  for (; !pins.empty(); pins.pop_back()) ASSERT_TRUE(is_consistent(cache));
  EXPECT_EQ(cache.weight(), 0U);
  EXPECT_EQ(cache.stats().recent.ghosts + cache.stats().frequent.ghosts, 0U);
}

TYPED_TEST(Capacity, NothingWrapsAtTheLargestCapacity) {
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
  constexpr std::size_t over_half = (most / 2) + 2;
  sized_cache<TypeParam> cache(weighed_by_value(most));
  for (int step = 0; step < 20; ++step) {
    EXPECT_TRUE(cache.put(step % 3, over_half).cached());
    ASSERT_EQ(cache.weight(), over_half);
    ASSERT_TRUE(is_consistent(cache));
  }
  const auto whole = cache.put(0, most);
  EXPECT_TRUE(whole.cached());
  EXPECT_FALSE(cache.put(1, over_half).cached());
  EXPECT_EQ(cache.weight(), most);
  EXPECT_TRUE(is_consistent(cache));
}

TYPED_TEST(Capacity, IsNeverPassedByMoreThanTheOverflow) {
  auto options = weighed_by_value(200);
  options.overflow_shift = 3;
  sized_cache<TypeParam> cache(options);
  on_threads(6, [&](int thread) {
    dice random(thread);
    for (int step = 0; step < 10'000; ++step) {
      cache.put(random.below(300), static_cast<std::size_t>(random.below(30)));
      ASSERT_LE(cache.weight(), in_background() ? 225U : 200U);
    }
  });
  EXPECT_TRUE(is_consistent(cache));
  EXPECT_LE(cache.weight(), 200U);
  EXPECT_FALSE(cache.empty());
}

}  // namespace
}  // namespace arcline::test
