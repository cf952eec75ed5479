#include <cstddef>
#include <functional>
#include <limits>
#include <stdexcept>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/dice.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(MissCost);

using cost_of_key = std::function<double(int, int)>;

/// The keys that missed, of skewed reads.
template <class Cache>
std::vector<int> misses_of(Cache& cache) {
  std::vector<int> missed;
  dice random(1);
  for (int step = 0; step < 30'000; ++step) {
    const int key = random.below(1 + random.below(2'000));
    if (!touch(cache, key)) missed.push_back(key);
  }
  return missed;
}

std::size_t tenth_are_heavy(int key, int /*value*/) { return key % 10 == 0 ? 50 : 1; }
double tenth_are_costly(int key, int /*value*/) { return key % 10 == 0 ? 100 : 1; }

std::vector<int> weighed_misses(cost_of_key cost) {
  int_cache<lazy> cache({.capacity = 2'000,
                         .weigher = tenth_are_heavy,
                         .hash_seed = 1,
                         .miss_cost = std::move(cost)});
  return misses_of(cache);
}

TEST(MissCosts, ACostOfOneKeepsLightEntriesAndSoMissesLessOften) {
  EXPECT_LT(weighed_misses([](int, int) { return 1; }).size(),
            weighed_misses(nullptr).size() * 2 / 3);
}

TEST(MissCosts, ACostInProportionToTheWeightChangesNothing) {
  for (const double unit : {1.0, 0x1p-40, 0x1p40}) {
    const auto cost = [&](int key, int value) {
      return unit * static_cast<double>(tenth_are_heavy(key, value));
    };
    EXPECT_EQ(weighed_misses(cost), weighed_misses(nullptr)) << unit;
  }
}

double cost_of_misses(cost_of_key told) {
  int_cache<lazy> cache({.capacity = 300, .hash_seed = 1, .miss_cost = std::move(told)});
  double sum = 0;
  for (const int key : misses_of(cache)) sum += tenth_are_costly(key, 0);
  EXPECT_EQ(cache.weight(), 300U) << "without a weigher, an entry still weighs 1";
  return sum;
}

TEST(MissCosts, CostlyEntriesStay) {
  EXPECT_LT(cost_of_misses(tenth_are_costly), cost_of_misses(nullptr) / 2);
}

TEST(MissCosts, CostsOfZeroAndHugeCostsDoNotHideTheOthers) {
  const auto with_extremes = [](int key, int value) {
    if (key == 1) return std::numeric_limits<double>::max();
    return key % 10 == 3 ? 0 : tenth_are_costly(key, value);
  };
  EXPECT_LT(cost_of_misses(with_extremes), cost_of_misses(nullptr) * 2 / 3);
}

TEST(MissCosts, NorDoManyThatAreTiny) {
  const auto half_are_tiny = [](int key, int value) {
    return key % 2 == 1 ? 1e-3 : tenth_are_costly(key, value);
  };
  EXPECT_LT(cost_of_misses(half_are_tiny), cost_of_misses(nullptr) / 2);
}

TEST(MissCosts, CostsThatAreAllZeroChangeNothing) {
  EXPECT_EQ(weighed_misses([](int, int) { return 0; }), weighed_misses(nullptr));
}

TEST(MissCosts, CostlyEntriesThatAreNoLongerReadGiveWay) {
  int_cache<lazy> cache({.capacity = 300, .hash_seed = 1, .miss_cost = [](int key, int) {
                           return key < 0 ? 1e9 : 1;
                         }});
  for (int step = 0; step < 3'000; ++step) touch(cache, -1 - (step % 300));
  for (int step = 0; step < 20'000; ++step) touch(cache, step % 250);
  for (int key = 0; key < 250; ++key) EXPECT_TRUE(cache.contains(key)) << key;
}

TEST(MissCosts, ExactArcIgnoresThem) {
  int_cache<exact> told({.capacity = 300, .hash_seed = 1, .miss_cost = tenth_are_costly});
  int_cache<exact> plain({.capacity = 300, .hash_seed = 1});
  EXPECT_EQ(misses_of(told), misses_of(plain));
}

TYPED_TEST(MissCost, ABadCostIsRefusedAndTheOldValueStays) {
  using limits = std::numeric_limits<double>;
  for (const double bad : {-1.0, limits::infinity(), limits::quiet_NaN()}) {
    int_cache<TypeParam> cache(
        {.capacity = 10, .miss_cost = [&](int, int value) { return value == 0 ? bad : 1; }});
    cache.put(1, 1);
    EXPECT_THAT([&] { cache.put(1, 0); },
                testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("miss_cost")));
    EXPECT_THROW(cache.get_or_load(2, [](int) { return 0; }), std::invalid_argument);
    EXPECT_EQ(*cache.get(1), 1);
    EXPECT_EQ(*cache.get_or_load(2, [](int) { return 2; }), 2);
    EXPECT_EQ(cache.size(), 2U);
  }
}

TYPED_TEST(MissCost, ThreadsThatFillAndThreadsThatOnlyReadSeeTheRightValues) {
  int_cache<TypeParam> cache(
      {.capacity = 500, .weigher = tenth_are_heavy, .miss_cost = tenth_are_costly});
  on_threads(4, [&](int thread) {
    dice random(thread);
    for (int step = 0; step < 5'000; ++step) {
      const int key = random.below(400);
      if (const auto found = cache.get(key)) {
        ASSERT_EQ(*found, key);
      } else if (thread % 2 == 0) {
        cache.put(key, key);
      }
    }
  });
  EXPECT_GT(cache.stats().ghost_hits, 0U);
}

}  // namespace
}  // namespace arcline::test
