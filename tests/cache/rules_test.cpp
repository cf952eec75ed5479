#include <cstddef>
#include <cstdint>

#include <gtest/gtest.h>

#include <arcline/cache/exact_rules.hpp>
#include <arcline/cache/lazy_ghosts.hpp>
#include <arcline/cache/lazy_rules.hpp>

namespace arcline::test {
namespace {

using enum detail::arc_list;
namespace exact_rules = detail::exact_rules;
namespace lazy_rules = detail::lazy_rules;

TEST(ExactRules, TheTargetMovesFurtherForTheShorterGhostList) {
  EXPECT_EQ(exact_rules::adapted_target(10, recent, {2, 5}, 1, 100), 12.5);
  EXPECT_EQ(exact_rules::adapted_target(10, frequent, {2, 5}, 3, 100), 7);
  EXPECT_EQ(exact_rules::adapted_target(99, recent, {1, 50}, 1, 100), 100);
  EXPECT_EQ(exact_rules::adapted_target(1, frequent, {50, 1}, 1, 100), 0);
}

TEST(ExactRules, ATieGoesAgainstRecentOnlyForAFrequentGhost) {
  EXPECT_EQ(exact_rules::victim_list(10, 10, frequent), recent);
  EXPECT_EQ(exact_rules::victim_list(10, 10, none), frequent);
  EXPECT_EQ(exact_rules::victim_list(11, 10, none), recent);
}

TEST(LazyRules, RecentNeedsTwoUsesAndFrequentSpendsOneALap) {
  EXPECT_FALSE(lazy_rules::is_spared(recent, 1));
  EXPECT_TRUE(lazy_rules::is_spared(recent, 2));
  EXPECT_EQ(lazy_rules::uses_after_sparing(recent, 3), 0);
  EXPECT_FALSE(lazy_rules::is_spared(frequent, 0));
  EXPECT_TRUE(lazy_rules::is_spared(frequent, 1));
  EXPECT_EQ(lazy_rules::uses_after_sparing(frequent, 3), 2);
}

TEST(LazyRules, TheTargetStaysWithinItsBounds) {
  EXPECT_EQ(lazy_rules::adapted_share(0.5, recent, 0.125), 0.625);
  EXPECT_EQ(lazy_rules::adapted_share(0.5, recent, 0.5), 0.9);
  EXPECT_EQ(lazy_rules::adapted_share(0.5, frequent, 0.5), 0.01);
}

detail::hash_bits hash_of(std::uint32_t key) {
  return static_cast<detail::hash_bits>(detail::mix(key));
}

TEST(LazyGhosts, RememberMostKeysForTheirLifetimeAndNoLonger) {
  constexpr std::uint32_t entries = 20'000;
  constexpr std::uint32_t evictions = 400'000;
  detail::lazy_ghosts ghosts;
  for (std::uint32_t key = 0; key < evictions; ++key) {
    ghosts.remember(hash_of(key), recent, key, entries, 1);
  }
  EXPECT_NEAR(static_cast<double>(ghosts.estimate(recent, entries)), 30'000, 3'000);
  EXPECT_EQ(ghosts.estimate(frequent, entries), 0U);

  const auto recalled = [&](std::uint32_t least_age, std::uint32_t count) {
    std::uint32_t found = 0;
    for (std::uint32_t age = least_age; age < least_age + count; ++age) {
      const std::uint32_t key = evictions - 1 - age;
      const auto ghost = ghosts.recall(hash_of(key), entries);
      if (!ghost || ghost->stamp != key) continue;
      EXPECT_NEAR(static_cast<double>(ghost->evictions_since), age, entries / 1'000.0);
      ++found;
    }
    return found;
  };
  EXPECT_GE(recalled(0, 20'000), 19'800U);
  EXPECT_LE(recalled(0, 20'000), 20U) << "a recalled ghost is removed, unless a twin went instead";
  EXPECT_EQ(recalled(30'100, 100'000), 0U);
}

}  // namespace
}  // namespace arcline::test
