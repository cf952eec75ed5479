#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/dice.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Handles);

template <class Form>
using handles = std::vector<typename witness_cache<Form>::handle>;

using some_handle = witness_cache<lazy>::handle;
static_assert(!std::is_copy_constructible_v<some_handle>);
static_assert(std::is_nothrow_move_constructible_v<some_handle>);
static_assert(std::is_same_v<decltype(*std::declval<some_handle>()), const witness&>);

TYPED_TEST(Handles, AValueOutlivesItsEntryAndGoesWithItsLastHandle) {
  witness_cache<TypeParam> cache(100);
  std::atomic<int> destroyed = 0;
  handles<TypeParam> held;
  // More handles than there are pin slots, so that both kinds of pin are in play.
  for (int key = 0; key < 30; ++key) {
    held.push_back(cache.emplace(key, key, [&] { ++destroyed; }));
    held.push_back(cache.get(key));
  }
  for (int key = 0; key < 10; ++key) cache.emplace(key, -1);
  for (int key = 10; key < 20; ++key) cache.erase(key);
  cache.clear();
  for (int key = 100; key < 1'000; ++key) cache.emplace(key, -1);

  for (int key = 29; key >= 0; --key) {
    for (int copy = 0; copy < 2; ++copy) {
      ASSERT_EQ(destroyed, 29 - key);
      ASSERT_EQ(held.back()->number, key);
      held.pop_back();
      cache.reclaim();
    }
  }
  EXPECT_EQ(destroyed, 30);
}

TYPED_TEST(Handles, MoveBetweenThreadsAndOutliveTheThreadThatGotThem) {
  witness_cache<TypeParam> cache(100);
  handles<TypeParam> held;
  for (int key = 0; key < 80; ++key) {
    on_threads(1, [&](int /*thread*/) { held.push_back(cache.emplace(key, key)); });
  }
  for (int key = 100; key < 1'000; ++key) cache.emplace(key, key);
  for (int key = 0; key < 80; ++key) ASSERT_EQ(cache.get(key)->number, key);
  on_threads(1, [&](int /*thread*/) { held.clear(); });
  cache.set_capacity(0);
  EXPECT_TRUE(cache.empty());
}

TYPED_TEST(Handles, AssignmentAndResetRelease) {
  witness_cache<TypeParam> cache(1);
  auto handle = cache.emplace(1, 1);
  auto& same = handle;
  handle = std::move(same);
  EXPECT_EQ(handle->number, 1);
  handle = cache.emplace(2, 2);
  EXPECT_FALSE(handle.cached());
  handle = cache.emplace(3, 3);
  EXPECT_TRUE(handle.cached());
  handle.reset();
  EXPECT_FALSE(handle);
  EXPECT_TRUE(cache.emplace(4, 4).cached());
}

TYPED_TEST(Handles, WhenAllIsPinnedALoadStillWorks) {
  witness_cache<TypeParam> cache(4);
  const auto load = [&](int key) {
    return cache.get_or_load(key, [](int k) { return witness(k); });
  };
  handles<TypeParam> held;
  for (int key = 0; key < 4; ++key) held.push_back(load(key));

  const auto fifth = load(4);
  EXPECT_EQ(fifth->number, 4);
  EXPECT_FALSE(fifth.cached());
  held[2].reset();
  EXPECT_TRUE(load(4).cached());
  for (int key = 0; key < 5; ++key) EXPECT_EQ(cache.contains(key), key != 2);
}

TYPED_TEST(Handles, APinTakenAfterThePinSlotsWereReadStillProtects) {
  witness_cache<TypeParam> cache({.capacity = 400, .sublists = 1});
  for (int key = 0; key < 401; ++key) cache.emplace(key, key);
  settle(cache);
  int next_victim = 0;
  cache.for_each_coldest(1, [&](int key, const witness& /*value*/) { next_victim = key; });
  const auto pin = cache.peek(next_victim);
  for (int key = 1'000; key < 3'000; ++key) cache.emplace(key, key);
  EXPECT_TRUE(cache.contains(next_victim));
}

TYPED_TEST(Handles, PinnedEntriesAreNotEvictedUnderConcurrentChurn) {
  witness_cache<TypeParam> cache(48);
  on_threads(4, [&](int thread) {
    dice random(thread);
    for (int step = 0; step < 30'000; ++step) {
      const int key = random.below(100);
      if (const auto pin = step % 2 == 0 ? cache.get(key) : cache.peek(key)) {
        cache.emplace(100 + random.below(10'000), 0);
        ASSERT_TRUE(pin.cached());
        ASSERT_EQ(pin->number, key);
      } else {
        cache.get_or_load(key, [](int k) { return witness(k); });
      }
    }
  });
  EXPECT_GT(cache.stats().hits, 1'000U);
  EXPECT_TRUE(is_consistent(cache));
}

TYPED_TEST(Handles, EvictionWorkDoesNotGrowWithThePins) {
  constexpr int inserts = 100'000;
  const auto examined_per_insert = [](int pins) {
    witness_cache<TypeParam> cache(static_cast<std::size_t>(pins) + 1'000);
    handles<TypeParam> held;
    for (int key = 0; key < pins; ++key) {
      cache.emplace(key, key);
      held.push_back(key % 2 == 0 ? cache.get(key) : cache.peek(key));
    }
    for (int key = pins; key < pins + inserts; ++key) cache.emplace(key, key);
    EXPECT_TRUE(std::ranges::all_of(held, [](const auto& pin) { return pin.cached(); }));
    EXPECT_EQ(cache.stats().rejections, 0U);
    const double examined = static_cast<double>(cache.stats().examined) / inserts;
    held.clear();
    cache.set_capacity(0);
    EXPECT_TRUE(cache.empty()) << "released entries can be evicted again";
    return examined;
  };
  // Each pinned entry is met once, and parked.
  const double without_pins = examined_per_insert(0);
  EXPECT_GE(without_pins, 0.9);
  EXPECT_LE(examined_per_insert(100'000), without_pins + 2);
}

TYPED_TEST(Handles, ArgumentsMayReferIntoTheCache) {
  typename TypeParam::template cache_of<std::string, std::string> cache(1);
  const std::string first(100, 'a');
  const std::string second(100, 'b');
  const auto key_in_cache = [&](const std::string& key) -> auto& { return cache.peek(key).key(); };
  const auto value_in_cache = [&](const std::string& key) -> auto& { return *cache.peek(key); };

  cache.put(first, second);
  cache.put(key_in_cache(first), value_in_cache(first));
  EXPECT_EQ(*cache.put(value_in_cache(first), key_in_cache(first)), first);
  EXPECT_EQ(*cache.get_or_load(value_in_cache(second), [](const auto& key) { return key; }), first);
  EXPECT_TRUE(cache.erase(key_in_cache(first)));
}

struct tree_node {
  cache<int, tree_node>::handle parent;
};

TEST(Handles, AValueMayHoldAHandleOfItsOwnCache) {
  cache<int, tree_node> nodes(2);
  nodes.put(1, tree_node{});
  nodes.put(2, tree_node{nodes.get(1)});
  nodes.erase(1);
  EXPECT_EQ(nodes.get(2)->parent.key(), 1);
}

TEST(Handles, ATrimFollowsAChainOfValuesThatEachPinTheNext) {
  constexpr int length = 4'000;
  cache<int, tree_node> nodes(length);
  for (int key = 0; key < length; ++key) nodes.put(key, tree_node{nodes.peek(key - 1)});
  nodes.set_capacity(length / 2);
  EXPECT_EQ(nodes.size(), length / 2);
  nodes.set_capacity(0);
  EXPECT_TRUE(nodes.empty());
}

TEST(Handles, MoveOnlyAndOverAlignedValuesWork) {
  struct alignas(256) wide {
    std::unique_ptr<int> number;
  };
  cache<int, wide> wides({.capacity = 50, .weigher = [](int, const wide&) { return 5U; }});
  for (int key = 0; key < 50; ++key) {
    const auto stored = wides.put(key, wide{std::make_unique<int>(key)});
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(&*stored) % 256, 0U);
    ASSERT_EQ(*stored->number, key);
  }
  EXPECT_EQ(wides.size(), 10U);
}

}  // namespace
}  // namespace arcline::test
