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
  int_cache<TypeParam> cache(100);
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

TYPED_TEST(Compute, AValueThatCannotBeKeptIsComputedOnce) {
  int_cache<TypeParam> cache(0);
  const auto result = cache.compute(1, plus_one);
  EXPECT_EQ(*result, 1);
  EXPECT_FALSE(result.cached());
  EXPECT_TRUE(is_consistent(cache));
}

}  // namespace
}  // namespace arcline::test
