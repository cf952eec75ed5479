// What must hold however large the cache is or was, and however its calls overlap.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <thread>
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

ARCLINE_SUITE_FOR_BOTH_FORMS(Bounds);

TYPED_TEST(Bounds, ShrinksThatOverlapEvictTheExcessOnce) {
  int_cache<TypeParam> cache(0);
  for (int round = 0; round < 5; ++round) {
    cache.set_capacity(20'000);
    for (int key = 0; key < 20'000; ++key) cache.put(key, key);
    cache.reclaim();
    on_threads(4, [&](int thread) {
      if (thread < 2) cache.set_capacity(10'000);
      yield_until([&] { return cache.capacity() == 10'000; });
      cache.reclaim();
    });
    ASSERT_EQ(cache.size(), 10'000U);
  }
}

TYPED_TEST(Bounds, APutBesideAClearIsNeverRejected) {
  int_cache<TypeParam> cache(32);
  std::atomic<int> writers = 2;
  on_threads(4, [&](int thread) {
    for (int key = 0; thread < 2 && key < 20'000; ++key) cache.put(key, key);
    if (thread < 2) --writers;
    while (writers > 0) thread == 2 ? cache.clear() : cache.flush();
  });
  EXPECT_EQ(cache.stats().rejections, 0U);
  EXPECT_TRUE(is_consistent(cache));
}

/// Each needs more than half of the capacity, so each may hold weight that another is waiting for.
TYPED_TEST(Bounds, HeavyWritersDoNotWaitForEachOtherForEver) {
  sized_cache<TypeParam> cache(weighed_by_value(100));
  on_threads(4, [&](int thread) {
    for (int key = 0; key < 2'000; ++key) cache.put((4 * key) + thread, key % 8 == 0 ? 60U : 5U);
  });
  EXPECT_TRUE(is_consistent(cache));
  EXPECT_FALSE(cache.empty());
}

/// Loads make the index grow, and it shrinks when they end.
TYPED_TEST(Bounds, AnOverwriteNeedsNoRoomHoweverTheIndexIsResized) {
  int_cache<TypeParam> cache(64);
  for (int key = 0; key < 64; ++key) cache.put(key, key);
  std::atomic<bool> is_resizing = true;
  on_threads(2, [&](int thread) {
    for (int round = 0; thread == 0 && round < 40; ++round) {
      std::vector<typename int_cache<TypeParam>::load_step> loads(500);
      for (int key = 0; auto& load : loads) load = cache.begin_load(--key);
      loads.clear();
      cache.reclaim();
    }
    if (thread == 0) is_resizing = false;
    for (int step = 0; is_resizing; ++step) cache.put(step % 64, step);
  });
  EXPECT_EQ(cache.stats().evictions, 0U);
}

/// Notes how deep its destructors are nested.
struct nesting {
  std::function<void()> around(std::function<void()> work) {
    return [this, work = std::move(work)] {
      deepest = std::max(deepest, ++depth);
      work();
      --depth;
    };
  }

  int depth = 0;
  int deepest = 0;
};

TEST(Bounds, AShrinkDoesNotNestThroughValuesThatHoldHandles) {
  using chained = cache<int, witness, default_policy, lazy_arc>;
  nesting destructors;
  chained links(200);
  for (int key = 0; key < 200; ++key) {
    const auto before = std::make_shared<chained::handle>(links.peek(key - 1));
    links.emplace(key, key, destructors.around([before] { *before = {}; }));
  }
  links.set_capacity(0);
  EXPECT_TRUE(links.empty());
  EXPECT_LE(destructors.deepest, 2);
}

TEST(Bounds, DestructorsThatWriteDoNotNestThroughTheRestOfTheirBatch) {
  nesting destructors;
  cache<int, witness> values({.capacity = 2'001, .weigher = [](int key, const witness& /*value*/) {
                                return key == -2 ? std::size_t{2'000} : 1;
                              }});
  for (int key = 0; key < 2'000; ++key)
    values.emplace(key, key, destructors.around([&] { values.emplace(-1, 0); }));
  const auto kept = values.emplace(-1, 0);
  values.emplace(-2, 0);
  EXPECT_EQ(destructors.deepest, 1);
}

TEST(Bounds, InBackgroundModeAHeavierValueLeavesItsPredecessorToTheSecondThread) {
  std::thread::id destroyer;
  cache<int, witness> values(
      {.capacity = 10,
       .weigher = [](int /*key*/,
                     const witness& value) { return static_cast<std::size_t>(value.number); },
       .reclaim = reclaim_mode::background,
       .backlog_limit = 1});
  values.emplace(1, 5, [&] { destroyer = std::this_thread::get_id(); });
  values.emplace(2, 5);
  EXPECT_TRUE(values.emplace(1, 8).cached());
  values.reclaim();
  EXPECT_NE(destroyer, std::thread::id());
  EXPECT_NE(destroyer, std::this_thread::get_id());
}

TEST(Bounds, AListenerThatOwnsAHandleGoesBeforeTheValues) {
  bool is_destroyed = false;
  {
    auto owned = std::make_shared<cache<int, witness>::handle>();
    cache<int, witness> values(
        {.capacity = 1, .on_removal = [owned](int, const witness&, removal_cause) {}});
    *owned = values.emplace(1, 1, [&] { is_destroyed = true; });
    owned = nullptr;
  }
  EXPECT_TRUE(is_destroyed);
}

/// In percent, of skewed requests.
double hit_ratio_of(auto& cache) {
  dice random(1);
  int hits = 0;
  for (int step = 0; step < 60'000; ++step) {
    const int key = -random.below(1 + random.below(1 + random.below(10'000)));
    hits += touch(cache, key) && step >= 20'000 ? 1 : 0;
  }
  return hits / 400.0;
}

TYPED_TEST(Bounds, ACacheThatWasLargeHitsAsOftenAsANewOne) {
  for (const std::size_t small : {100U, 1'000U}) {
    int_cache<TypeParam> fresh(small);
    int_cache<TypeParam> shrunk(100'000);
    for (int key = 1; key <= 110'000; ++key) shrunk.put(key, key);
    shrunk.set_capacity(small);
    shrunk.clear();
    EXPECT_NEAR(hit_ratio_of(shrunk), hit_ratio_of(fresh), 0.5);
    EXPECT_LT(inside::index(shrunk).bucket_count(), small);
  }
}

struct one_hash {
  std::size_t operator()(int /*key*/) const { return 0; }
};

struct stalling_equal {
  bool operator()(int held, int sought) const {
    if (sought == *stalled_key && held == 5) std::exchange(*meanwhile, [] {})();
    return held == sought;
  }

  const int* stalled_key;
  std::function<void()>* meanwhile;
};

/// The chain's version has 15 bits.
TEST(Bounds, AReaderThatSleepsThroughAWholeRoundOfVersionsStillHits) {
  int stalled_key = -1;
  std::function<void()> meanwhile = [] {};
  cache<int, int, default_policy, lazy_arc, one_hash, stalling_equal> keys(
      {.capacity = 100}, {}, {&stalled_key, &meanwhile});
  for (int key = 0; key <= 7; ++key) keys.put(key, key);
  const auto version = [&] {
    return inside::index(keys).home_of(inside::hash(keys, 0)).control /
           detail::control_word::one_version;
  };
  const auto before = version();
  // The reader is at the end of the first bucket when key 7 moves from the second into slot 1.
  meanwhile = [&] {
    on_threads(1, [&](int /*thread*/) {
      keys.erase(0);
      keys.erase(1);
      while (version() != before) {
        keys.put(8, 8);
        keys.erase(8);
      }
    });
  };
  stalled_key = 7;
  EXPECT_TRUE(keys.get(7));
  EXPECT_FALSE(keys.contains(0));
}

TEST(BoundsDeathTest, ACacheThatIsDestroyedTooSoonNamesWhatIsOutstanding) {
  using ints = cache<int, int>;
  const auto outlive = [](auto keep) {
    auto doomed = std::make_unique<ints>(10);
    [[maybe_unused]] const auto kept = keep(*doomed);
    doomed.reset();
    std::_Exit(EXIT_SUCCESS);  // It has survived. `kept` must not touch it now.
  };
  EXPECT_DEATH(outlive([](ints& own) { return own.put(1, 1); }), "a handle has outlived");
  EXPECT_DEATH(outlive([](ints& own) {
                 own.set_capacity(0);
                 return own.put(1, 1);
               }),
               "a handle has outlived");
  EXPECT_DEATH(outlive([](ints& own) { return own.begin_load(1); }), "a load_ticket has outlived");
  EXPECT_DEATH(outlive([](ints& own) {
                 auto first = own.begin_load(1);
                 auto second = own.begin_load(1);
                 first.ticket.complete(1);
                 return second;
               }),
               "a pending_load has outlived");
}

}  // namespace
}  // namespace arcline::test
