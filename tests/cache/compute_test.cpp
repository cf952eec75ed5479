#include <chrono>
#include <optional>
#include <stdexcept>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Compute);

std::optional<int> plus_one(const int* old) { return 1 + (old != nullptr ? *old : 0); }
std::optional<int> nothing(const int* /*old*/) { return std::nullopt; }

TYPED_TEST(Compute, NoUpdateOfAnAbsentKeyIsLost) {
  int_cache<TypeParam> cache(110);  // Each thread makes room before it knows who is first.
  on_threads(10, [&](int /*thread*/) {
    for (int key = 0; key < 100; ++key) cache.compute(key, plus_one);
  });
  for (int key = 0; key < 100; ++key) EXPECT_EQ(cache.get_copy(key), 10);
}

TYPED_TEST(Compute, AFunctionThatThrowsLeavesNothingBehind) {
  int_cache<TypeParam> cache(10);
  cache.put(1, 10);
  for (const int key : {1, 2}) {
    EXPECT_THROW(cache.compute(key, [](const int*) { return failing_load(0); }),
                 std::runtime_error);
  }
  EXPECT_EQ(cache.get_copy(1), 10);
  EXPECT_EQ(*cache.get_or_load(2, giving(20)), 20);
  cache.flush();
  EXPECT_TRUE(cache.empty()) << "no pin is left";
}

TYPED_TEST(Compute, ItRunsAgainOnWhatWasWrittenMeanwhile) {
  for (const auto update : {plus_one, nothing}) {
    int_cache<TypeParam> cache(10);
    std::vector<int> seen;
    cache.compute(1, [&](const int* old) {
      seen.push_back(old != nullptr ? *old : 0);
      if (seen.size() < 3) cache.put(1, 10 * static_cast<int>(seen.size()));
      return update(old);
    });
    EXPECT_EQ(seen, (std::vector{0, 10, 20}));
    EXPECT_EQ(cache.get_copy(1), update(&seen.back()));
  }
}

TYPED_TEST(Compute, ItWinsOverALoadAsAnyWriteDoes) {
  for (const auto update : {plus_one, nothing}) {
    int_cache<TypeParam> cache(10);
    auto ticket = cache.begin_load(1).ticket;
    cache.compute(1, update);
    EXPECT_FALSE(ticket.complete(10).cached());
    EXPECT_EQ(cache.get_copy(1), update(nullptr));
  }
}

TYPED_TEST(Compute, ItStartsALifetimeAnewUnlessToldToKeepTheDeadline) {
  using namespace std::chrono_literals;
  for (const auto idle : {std::optional<cache_duration>(), std::optional<cache_duration>(40s)}) {
    timed_cache<TypeParam> cache({.expire_after_write = 60s, .expire_after_access = idle});
    std::vector<int> counts;
    for (int request = 0; request < 5; ++request, cache.advance(30s)) {
      counts.push_back(*cache->compute(
          1, [&](const int* old) { return old != nullptr ? *old + 1 : 10 * request; },
          keep_deadline));
      EXPECT_EQ(*cache->compute(2, [](const int* old) { return old != nullptr ? *old - 1 : -1; }),
                -1 - request);
    }
    EXPECT_EQ(counts, (std::vector{0, 1, 20, 21, 40}));
  }
}

TYPED_TEST(Compute, ItRunsAgainIfTheValueExpiresBeforeTheNewOneIsStored) {
  manual_clock clock;
  const auto slow_for_11 = [&](int /*key*/, int value) {
    if (value == 11) clock.advance(std::chrono::seconds(1));
    return std::chrono::seconds(1);
  };
  // The other keys keep this write from reaching the timer of its own.
  int_cache<TypeParam> cache({.capacity = 200, .lifetime = slow_for_11, .clock = clock.reader()});
  for (int key = 100; key > 0; --key) cache.put(key, 10);
  EXPECT_EQ(*cache.compute(1, plus_one), 1);
}

TYPED_TEST(Compute, AValueThatCannotBeKeptIsComputedOnce) {
  int_cache<TypeParam> cache(0);
  const auto result = cache.compute(1, plus_one);
  EXPECT_EQ(*result, 1);
  EXPECT_FALSE(result.cached());
  EXPECT_TRUE(is_consistent(cache));
}

}  // namespace
}  // namespace arcline::test
