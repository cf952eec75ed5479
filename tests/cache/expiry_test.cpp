#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;

ARCLINE_SUITE_FOR_BOTH_FORMS(Expiry);

using enum removal_cause;

cache_duration seconds_of_value(int /*key*/, int value) { return std::chrono::seconds(value); }

TYPED_TEST(Expiry, AValueIsServedUntilItsDeadlineAndNotThen) {
  using std::chrono::nanoseconds;
  for (const nanoseconds lifetime :
       {nanoseconds(2ms), nanoseconds(100ms), nanoseconds(1h) + 1ns,
        nanoseconds(std::chrono::years(1)) + 3ns, nanoseconds(std::chrono::years(200))}) {
    SCOPED_TRACE(lifetime.count());
    timed_cache<TypeParam> cache({.expire_after_write = lifetime});
    cache->put(1, 10);
    cache.advance(lifetime - 1ms);
    EXPECT_EQ(cache.heard(), causes());
    EXPECT_EQ(cache->get_copy(1), 10);
    cache.advance(1ms);
    EXPECT_FALSE(cache->contains(1));
    EXPECT_EQ(cache.heard(), (causes{{10, expired}}));
    EXPECT_EQ(cache->stats().expirations, 1U);
    EXPECT_EQ(cache->stats().evictions, 0U);
  }
}

TYPED_TEST(Expiry, TheLargestDurationsNeverEnd) {
  timed_cache<TypeParam> cache({.expire_after_write = std::chrono::hours::max(),
                                .expire_after_access = std::chrono::nanoseconds::max(),
                                .lifetime = [](int, int) { return std::chrono::seconds::max(); }});
  cache->put(1, 10);
  cache->put(2, 20, cache_duration(std::numeric_limits<double>::infinity()));
  cache.advance(std::chrono::years(290));
  EXPECT_EQ(cache.heard(), causes());
  EXPECT_EQ(cache->get(1).expires_in(), std::chrono::nanoseconds::max());
  EXPECT_TRUE(cache->get(2).cached());
}

TYPED_TEST(Expiry, AValueWithNoLifetimeIsHandedOutAndTheOldOneGoes) {
  for (const cache_duration none :
       {cache_duration(0s), cache_duration(-1s), cache_duration(std::chrono::hours::min()),
        cache_duration(std::numeric_limits<double>::quiet_NaN())}) {
    timed_cache<TypeParam> cache({.capacity = 2, .expire_after_write = 1h});
    cache->put(1, 10);
    cache->put(2, 20);
    EXPECT_FALSE(cache->put(3, 30, none).cached());
    const auto handed_out = cache->put(1, 11, none);
    EXPECT_EQ(*handed_out, 11);
    EXPECT_EQ(handed_out.expires_in(), 0s);
    EXPECT_FALSE(cache->contains(1));
    EXPECT_EQ(cache.heard(), (causes{{10, removal_cause::replaced}}));
    EXPECT_EQ(cache->stats().rejections, 0U);
  }
}

TYPED_TEST(Expiry, ALoadedValueWithNoLifetimeReachesEachCallerOnce) {
  timed_cache<TypeParam> cache({.lifetime = seconds_of_value});
  typename int_cache<TypeParam>::load_step joined;
  const auto loader = [&](int key) {
    joined = cache->begin_load(key);
    return 0;
  };
  EXPECT_EQ(*cache->get_or_load(1, loader), 0);
  EXPECT_EQ(*joined.pending.get(), 0);
  EXPECT_EQ(cache->stats().loads, 1U);
  EXPECT_TRUE(cache->empty());
}

TYPED_TEST(Expiry, NoCallSeesAnEntryThatHasExpiredAndIsStillThere) {
  timed_cache<TypeParam> cache({.capacity = 1'000, .expire_after_write = 1s});
  for (int key = 0; key < 1'000; ++key) cache->put(key, key);
  const auto held = cache->get(999);
  cache.advance(1s);
  const auto unexpected = [](int key, int /*value*/) {
    ADD_FAILURE() << key;
    return true;
  };
  cache->for_each(unexpected);
  cache->for_each_coldest(10, unexpected);
  cache->for_each_hottest(10, unexpected);
  EXPECT_FALSE(cache->peek(999));
  EXPECT_FALSE(held.cached());
  EXPECT_FALSE(cache->replace(held, 1));
  EXPECT_FALSE(cache->get(998));
  EXPECT_EQ(cache->get_many(std::array{997, 996}, [](int, auto found) { EXPECT_FALSE(found); }),
            0U);
  EXPECT_FALSE(cache->erase(995));
  EXPECT_FALSE(cache->erase(held));
  EXPECT_TRUE(cache->begin_load(994).ticket);
  EXPECT_FALSE(cache->compute(993, [](const int* old) {
    EXPECT_EQ(old, nullptr);
    return std::optional<int>();
  }));
  EXPECT_EQ(cache->erase_if(unexpected), 0U);
  EXPECT_EQ(*held, 999);
  EXPECT_EQ(cache->stats().hits, 1U);
  EXPECT_EQ(cache->stats().misses, 4U);
  EXPECT_THAT(cache.heard(), testing::AllOf(testing::SizeIs(1'000),
                                            testing::Each(testing::Pair(testing::_, expired))));
}

TYPED_TEST(Expiry, AnOverwriteShortensOrLengthensALifetime) {
  timed_cache<TypeParam> cache({.lifetime = seconds_of_value});
  cache->put(1, 100);
  cache->put(2, 1);
  cache->put(1, 2);
  cache->put(2, 200);
  EXPECT_EQ(cache.heard().size(), 2U);
  cache.advance(150s);
  EXPECT_EQ(cache.heard(), (causes{{2, expired}}));
  EXPECT_EQ(cache->peek(2).expires_in(), 50s);
}

TYPED_TEST(Expiry, AWriteOverAnExpiredEntryFindsNoValue) {
  // So many that these writes do not reach the timers of their own keys.
  timed_cache<TypeParam> cache({.capacity = 1'000, .expire_after_write = 1s});
  for (int key = 0; key < 900; ++key) cache->put(key, key);
  cache.advance(1s);
  cache->put(899, -1);
  EXPECT_TRUE(cache->insert(898, -2).second);
  EXPECT_EQ(*cache->get_or_load(897, giving(-3)), -3);
  EXPECT_EQ(*cache->compute(896, [](const int* old) { return old != nullptr ? *old : -4; }), -4);
  EXPECT_THAT(cache.heard(), testing::AllOf(testing::SizeIs(900),
                                            testing::Each(testing::Pair(testing::_, expired))));
  for (const int key : {899, 898, 897, 896}) EXPECT_EQ(cache->peek(key).expires_in(), 1s);
  EXPECT_EQ(cache->stats().refreshes, 0U);
  EXPECT_TRUE(is_consistent(*cache));
}

TYPED_TEST(Expiry, TheEarliestDeadlineWinsButThatOfOnePutReplacesTheWrites) {
  timed_cache<TypeParam> cache(
      {.expire_after_write = 10s, .expire_after_access = 30s, .lifetime = seconds_of_value});
  EXPECT_EQ(cache->put(1, 5).expires_in(), 5s);
  EXPECT_EQ(cache->put(2, 50).expires_in(), 10s);
  EXPECT_EQ(cache->put(3, 5, 20s).expires_in(), 20s);
  EXPECT_EQ(cache->put(4, 6, 40s).expires_in(), 30s);
  cache.advance(15s);
  EXPECT_EQ(cache->get(4).expires_in(), 25s) << "a read cannot take it past the write's deadline";
}

TYPED_TEST(Expiry, ReadsKeepAnEntryAliveAndLooksDoNot) {
  timed_cache<TypeParam> cache({.expire_after_access = 16s});
  for (const int key : {1, 2, 3}) cache->put(key, key);
  for (int round = 0; round < 100; ++round) {
    cache.advance(round % 2 == 0 ? 15s : 100ms);
    EXPECT_GE(cache->get(1).expires_in(), 15s);
    EXPECT_LE(cache->get_or_load(2, must_not_load).expires_in(), 16s);
    EXPECT_EQ(cache->contains(3), round < 2);
  }
  EXPECT_EQ(cache.heard(), (causes{{3, expired}}));
  cache.advance(16s);
  EXPECT_EQ(cache.heard(), (causes{{1, expired}, {2, expired}}));
}

TYPED_TEST(Expiry, AReadSoonAfterAnotherWritesNoDeadline) {
  timed_cache<TypeParam> cache({.expire_after_access = 64s});
  cache->put(1, 1);
  cache.advance(1s);
  EXPECT_EQ(cache->get(1).expires_in(), 63s);
}

TYPED_TEST(Expiry, AHitTakesNoLock) {
  timed_cache<TypeParam> cache({.expire_after_access = 16s, .refresh_after = 1h});
  cache->put(1, 1);
  cache.advance(10s);
  const std::size_t before = detail::lock_count::taken;
  EXPECT_TRUE(cache->contains(1));
  if (std::same_as<TypeParam, lazy>) {
    EXPECT_EQ(cache->get_or_load(1, must_not_load).expires_in(), 16s);
  }
  EXPECT_EQ(detail::lock_count::taken, before);
}

TYPED_TEST(Expiry, AJumpOfTheClockTakesAllThatIsDueAndNoMore) {
  timed_cache<TypeParam> cache({.capacity = 1'000, .lifetime = seconds_of_value});
  causes due;
  for (int key = 1; key <= 1'000; ++key) {
    cache->put(key, key * key * key);
    if (key <= 700) due[key * key * key] = expired;
  }
  cache.advance(std::chrono::seconds(700 * 700 * 700));
  EXPECT_EQ(cache.heard(), due);
  EXPECT_TRUE(is_consistent(*cache));
}

TYPED_TEST(Expiry, TimersGoWithTheirEntries) {
  timed_cache<TypeParam> cache({.capacity = 50, .expire_after_write = 24h});
  for (int key = 0; key < 5'000; ++key) cache->put(key % 3 == 0 ? 0 : key, key);
  cache->erase(4'999);
  cache->flush();
  for (int key = -1; key > -20; --key) cache->put(key, key);
  cache->clear();
  EXPECT_EQ(cache.heard().size(), 5'019U);
  cache.advance(23h);
  for (int key = 0; key < 50; ++key) cache->put(key, key);  // In the memory of those.
  cache.advance(2h);
  EXPECT_EQ(cache.heard(), causes());
  EXPECT_EQ(cache->size(), 50U);
}

TYPED_TEST(Expiry, ExpiredEntriesMakeRoomBeforeAnyThatIsAlive) {
  for (const std::size_t weight : {1U, 500U}) {
    timed_cache<TypeParam> cache(
        {.capacity = 2'000,
         .weigher = [&](int key, int /*value*/) { return key < 2'000 ? 1 : weight; },
         .lifetime = [](int key, int /*value*/) { return key < 1'000 ? 10'001ms : 10s; }});
    for (int key = 0; key < 2'000; ++key) cache->put(key, key);
    for (int use = 0; use < 4'000; ++use) ASSERT_TRUE(cache->get(1'000 + (use % 1'000)));
    cache.advance(10s);
    for (int key = 2'000; key < 2'000 + static_cast<int>(1'000 / weight); ++key) {
      ASSERT_TRUE(cache->put(key, key).cached());
    }
    EXPECT_EQ(cache.heard().size(), 1'000U);
    EXPECT_EQ(cache->stats().evictions, 0U);
  }
}

TYPED_TEST(Expiry, SoTheyDoWhenTheCapacityIsCutAndOnAFlush) {
  timed_cache<TypeParam> cache({.lifetime = seconds_of_value});
  for (const int value : {100, 1, 2, 3}) cache->put(value, value);
  cache.advance(2s);
  cache->set_capacity(2);
  EXPECT_EQ(cache.heard(), (causes{{1, expired}, {2, expired}}));
  cache.advance(1s);
  cache->flush();
  EXPECT_EQ(cache.heard(), (causes{{3, expired}, {100, removal_cause::evicted}}));
}

TYPED_TEST(Expiry, APinnedEntryExpiresAndItsHandleStaysValid) {
  timed_cache<TypeParam> cache({.capacity = 1, .expire_after_write = 1s});
  const auto first = cache->put(1, 10);
  const auto second = first.share();
  cache.advance(1s);
  EXPECT_TRUE(cache->put(2, 20).cached());
  EXPECT_EQ(cache.heard(), (causes{{10, expired}}));
  EXPECT_EQ(*first + *second, 20);
}

TEST(ExpiryUpkeep, MissesAndErasesEachRemoveAFewEntries) {
  timed_cache<lazy> cache({.capacity = 1'000, .expire_after_write = 1s});
  for (int key = 0; key < 1'000; ++key) cache->put(key, key);
  cache.advance(1s);
  for (int call = 0; !cache->empty(); ++call) {
    call % 2 == 0 ? void(cache->get(-1)) : void(cache->erase(-1));
    ASSERT_THAT(cache.heard_so_far().size(), testing::AllOf(testing::Gt(0U), testing::Le(64U)));
  }
}

TEST(ExpiryUpkeep, AListenerThatCallsTheCacheDoesNotNest) {
  manual_clock clock;
  int depth = 0;
  int_cache<lazy>* self = nullptr;
  const auto put_back = [&](int key, int value, removal_cause /*cause*/) {
    EXPECT_LE(++depth, 1);
    EXPECT_FALSE(self->get(key));
    self->put(key, value + 1);
    --depth;
  };
  int_cache<lazy> cache({.capacity = 1'000,
                         .on_removal = put_back,
                         .expire_after_write = 1s,
                         .clock = clock.reader()});
  self = &cache;
  for (int key = 0; key < 1'000; ++key) cache.put(key, 0);
  clock.advance(1s);
  EXPECT_FALSE(cache.get(-1));
  cache.reclaim();
  for (int key = 0; key < 1'000; ++key) ASSERT_EQ(cache.get_copy(key), 1);
}

TEST(ExpiryUpkeep, NorDoesItNestWithoutEndWhenANewKeyNeedsRoom) {
  manual_clock clock;
  int heard = 0;
  int_cache<lazy>* self = nullptr;
  const auto put_back = [&](int key, int value, removal_cause cause) {
    ++heard;
    if (cause == expired) self->put(key, value);
  };
  int_cache<lazy> cache({.capacity = 1'000,
                         .on_removal = put_back,
                         .expire_after_write = 1s,
                         .clock = clock.reader()});
  self = &cache;
  for (int key = 0; key < 1'000; ++key) cache.put(key, 0);
  clock.advance(1s);
  cache.put(-1, 0);
  EXPECT_LE(heard, 64);
}

TEST(ExpiryUpkeep, AReadThatWouldExtendADeadlinePastTheEndOfTimeKeepsItsTimer) {
  auto now = std::chrono::steady_clock::time_point::max() - 3s;
  int_cache<lazy> cache({.capacity = 1, .expire_after_access = 2s, .clock = [&] { return now; }});
  cache.put(1, 1);
  now += 1'500ms;
  EXPECT_LE(cache.get(1).expires_in(), 2s);
}

TEST(ExpiryUpkeep, InBackgroundModeTheListenerHearsWithNoFurtherCall) {
  std::atomic<int> heard = 0;
  int_cache<lazy> cache(
      {.capacity = 2'000,
       .on_removal = [&](int, int, removal_cause why) { heard += why == expired ? 1 : 0; },
       .reclaim = reclaim_mode::background,
       .expire_after_write = 1h});
  cache.put(-1, 0);
  cache.reclaim();  // The thread now sleeps for most of an hour.
  for (int key = 0; key < 1'000; ++key) cache.put(key, key, 20ms);
  yield_until([&] { return heard == 1'000; });
  EXPECT_EQ(cache.size(), 1U);
}

TEST(ExpiryUpkeep, SoItDoesWhenTheUsersClockJumps) {
  timed_cache<lazy> cache({.reclaim = reclaim_mode::background, .expire_after_write = 1h});
  cache->put(1, 1);
  cache->reclaim();
  cache.advance(1h);
  yield_until([&] { return cache.heard_so_far() == causes{{1, expired}}; });
}

TEST(ExpiryOnTheSystemsClock, NoValueIsServedLate) {
  int_cache<lazy> cache({.capacity = 10, .expire_after_write = 2ms});
  for (int round = 0; round < 20; ++round) {
    cache.put(1, 1);
    const auto latest = std::chrono::steady_clock::now() + 2ms;
    for (auto asked = latest - 1ms; cache.contains(1); asked = std::chrono::steady_clock::now()) {
      ASSERT_LT(asked, latest);
    }
  }
}

TEST(ExpiryOptions, WhatIsWrongIsRefusedByName) {
  const auto refuses = [](cache_options<int, int> options, const char* name) {
    EXPECT_THAT([&] { int_cache<lazy>(options).put(1, 1, 1s); },
                testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(name)));
  };
  refuses({.expire_after_write = -1ns}, "expire_after_write must");
  refuses({.expire_after_access = -1h}, "expire_after_access must");
  refuses({.refresh_after = cache_duration(std::numeric_limits<double>::quiet_NaN())},
          "refresh_after must");
  refuses({.capacity = 1}, "needs the option expire_after_write or lifetime");
  refuses({.expire_after_access = 1s}, "needs the option expire_after_write or lifetime");
}

TEST(ExpiryOptions, ACacheWithNoneReadsNoClockOutsideLoads) {
  int_cache<lazy> cache({.capacity = 2, .clock = [] {
                           ADD_FAILURE();
                           return std::chrono::steady_clock::time_point();
                         }});
  for (int key = 0; key < 9; ++key) touch(cache, key % 3);
  EXPECT_EQ(cache.put(1, 1).expires_in(), std::chrono::nanoseconds::max());
  cache.erase(1);
  cache.clear();
}

TEST(ExpiryOptions, EveryPrefixFitsBeforeAnAlignedValue) {
  struct alignas(32) aligned {
    int number;
  };
  manual_clock clock;
  cache<int, aligned> all({.capacity = 100,
                           .weigher = [](int, aligned) { return 3U; },
                           .miss_cost = [](int, aligned) { return 2; },
                           .expire_after_write = 9s,
                           .expire_after_access = 5s,
                           .refresh_after = 1s,
                           .clock = clock.reader()});
  for (int key = 0; key < 50; ++key) {
    const auto stored = all.put(key, aligned{key});
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&*stored) % alignof(aligned), 0U);
  }
  clock.advance(4s);
  EXPECT_EQ(all.get(49).expires_in(), 5s);
  EXPECT_EQ(all.weight(), 99U);
}

}  // namespace
}  // namespace arcline::test
