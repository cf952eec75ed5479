#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/forms.hpp"
#include "support/threads.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;

ARCLINE_SUITE_FOR_BOTH_FORMS(BatchLoads);

using rows = std::vector<std::pair<int, int>>;
using batch_loader = std::function<rows(std::span<const int>)>;

rows tenfold(std::span<const int> keys) {
  rows made;
  for (const int key : keys) made.emplace_back(key, 10 * key);
  return made;
}

/// -1 for an empty handle.
std::vector<int> values_of(auto& cache, const std::vector<int>& keys, const batch_loader& loader) {
  std::vector<int> values;
  cache.get_or_load_many(keys, loader, [&](int key, auto found) {
    EXPECT_EQ(key, keys.at(values.size()));
    values.push_back(found ? *found : -1);
  });
  return values;
}

TYPED_TEST(BatchLoads, OneCallLoadsEachMissingKeyOnce) {
  int_cache<TypeParam> cache(10);
  cache.put(2, 21);
  std::vector<std::vector<int>> calls;
  const auto loader = [&](std::span<const int> missing) {
    calls.emplace_back(missing.begin(), missing.end());
    return tenfold(missing);
  };
  EXPECT_EQ(values_of(cache, {3, 2, 1, 3}, loader), (std::vector{30, 21, 10, 30}));
  EXPECT_EQ(values_of(cache, {1, 3}, loader), (std::vector{10, 30}));
  EXPECT_TRUE(values_of(cache, {}, loader).empty());
  EXPECT_EQ(calls, (std::vector<std::vector<int>>{{3, 1}}));
}

TYPED_TEST(BatchLoads, KeysThatAreLeftOutAreEmptyAndThoseThatAreAddedAreDropped) {
  int_cache<TypeParam> cache(10);
  cache.put(4, 41);
  const auto loader = [](auto) { return rows{{4, 40}, {2, 20}, {5, 50}, {2, 21}}; };
  EXPECT_EQ(values_of(cache, {1, 2, 1, 4}, loader), (std::vector{-1, 20, -1, 41}));
  EXPECT_EQ(cache.size(), 2U);
  EXPECT_EQ(cache.loads_in_flight(), 0U);
}

TYPED_TEST(BatchLoads, AnErrorReachesEveryWaiterAndTheNextCallLoadsAgain) {
  int_cache<TypeParam> cache(10);
  typename int_cache<TypeParam>::load_step joined;
  const auto loader = [&](auto) {
    joined = cache.begin_load(2);
    return rows{{1, failing_load(1)}};
  };
  EXPECT_THROW(values_of(cache, {1, 2}, loader), std::runtime_error);
  EXPECT_THAT([&] { return joined.pending.get(); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("origin")));
  EXPECT_EQ(values_of(cache, {1, 2}, tenfold), (std::vector{10, 20}));
}

TYPED_TEST(BatchLoads, ALateBatchOverwritesNothingNewer) {
  int_cache<TypeParam> cache(10);
  const auto loader = [&](std::span<const int> missing) {
    cache.put(1, 11);
    cache.erase(2);
    EXPECT_THROW(cache.get_or_load(3, must_not_load), load_cycle);
    return tenfold(missing);
  };
  EXPECT_EQ(values_of(cache, {1, 2, 3}, loader), (std::vector{10, 20, 30}));
  EXPECT_EQ(cache.get_copy(1), 11);
  EXPECT_FALSE(cache.contains(2));
}

TYPED_TEST(BatchLoads, AValueThatCannotBeStoredFailsTheCallWhereverItComes) {
  for (const int bad : {1, 2}) {
    int_cache<TypeParam> cache({.capacity = 10, .weigher = [&](int key, int /*value*/) {
                                  return key == bad ? static_cast<unsigned>(failing_load(key)) : 1U;
                                }});
    EXPECT_THROW(values_of(cache, {1, 2}, tenfold), std::runtime_error);
    EXPECT_EQ(cache.loads_in_flight(), 0U);
  }
}

TYPED_TEST(BatchLoads, ACallbackOfOneKeyFindsTheOthersLoaded) {
  int_cache<TypeParam> cache(10);
  load_waiter waiter;
  int seen = 0;
  const auto loader = [&](std::span<const int> missing) {
    waiter =
        cache.begin_load(1).pending.on_ready([&] { seen = *cache.get_or_load(2, must_not_load); });
    return tenfold(missing);
  };
  values_of(cache, {1, 2}, loader);
  EXPECT_EQ(seen, 20);
}

/// Two batches meet halfway, so each owns a key that the other wants.
TYPED_TEST(BatchLoads, TwoInOppositeOrdersDoNotWaitForEachOther) {
  int_cache<TypeParam> cache(10);
  latch halfway(2);
  std::atomic<int> loaded = 0;
  struct pausing_key {
    operator int() const {
      if (pause != nullptr) std::exchange(pause, nullptr)->arrive_and_wait();
      return key;
    }

    int key;
    mutable latch* pause = nullptr;
  };
  on_threads(2, [&](int thread) {
    const std::vector<pausing_key> keys{{1 + thread}, {2 - thread, &halfway}};
    const auto loader = [&](std::span<const int> missing) {
      loaded += static_cast<int>(missing.size());
      return tenfold(missing);
    };
    cache.get_or_load_many(keys, loader, [](int key, auto found) { EXPECT_EQ(*found, 10 * key); });
  });
  EXPECT_EQ(loaded, 2);
}

TYPED_TEST(BatchLoads, OneThatIsLargerThanTheCacheStillAnswersEachKey) {
  int_cache<TypeParam> cache(2);
  EXPECT_EQ(values_of(cache, {1, 2, 3, 4}, tenfold), (std::vector{10, 20, 30, 40}));
  EXPECT_EQ(cache.size(), 2U);
}

TYPED_TEST(BatchLoads, RefreshesAreInTheBatchAndSurviveItsFailure) {
  timed_cache<TypeParam> cache({.refresh_after = 1s});
  const auto failing = [](auto) { return rows{{1, failing_load(1)}}; };
  cache->put(1, 11);
  cache.advance(1s);
  EXPECT_EQ(values_of(*cache, {1}, failing), std::vector{11});
  cache.advance(1s);
  EXPECT_THROW(values_of(*cache, {1, 2}, failing), std::runtime_error);
  cache.advance(1s);
  EXPECT_EQ(values_of(*cache, {1, 2}, tenfold), (std::vector{10, 20}));
  cache.advance(1s);
  EXPECT_EQ(values_of(*cache, {1}, [](auto) { return rows(); }), std::vector{-1});
}

TEST(BatchLoadsOfText, ValuesAreMovedOnlyFromARangeThatTheLoaderGivesAway) {
  cache<std::string, std::string> names(10);
  const std::string long_name(100, 'n');
  std::map<std::string, std::string> table{{"a", long_name}};
  const auto expect_name = [&](std::string_view /*key*/, auto found) {
    EXPECT_EQ(*found, long_name);
  };
  names.get_or_load_many(
      std::vector<std::string_view>{"a"}, [&](auto) -> auto& { return table; }, expect_name);
  EXPECT_EQ(table.at("a"), long_name);

  const char* bytes = nullptr;
  const auto giving_away = [&](auto) {
    std::map<std::string, std::string> own{{"b", long_name}};
    bytes = own.at("b").data();
    return own;
  };
  names.get_or_load_many({"b"}, giving_away, expect_name);
  EXPECT_EQ(names.get("b")->data(), static_cast<const void*>(bytes));
}

}  // namespace
}  // namespace arcline::test
