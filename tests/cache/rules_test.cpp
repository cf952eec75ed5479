#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache/replacement/exact/rules.hpp>
#include <arcline/cache/replacement/lazy/ghosts.hpp>
#include <arcline/cache/replacement/lazy/rules.hpp>
#include <arcline/cache/replacement/summary.hpp>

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

/// How many more passes an entry gets that is used so many times in each of its first passes, and
/// then never; and the list that it is evicted from.
std::pair<int, detail::arc_list> unused_passes_after(std::initializer_list<int> uses_by_pass) {
  lazy_rules::second_chance place{recent, {}};
  for (int uses : uses_by_pass) {
    for (; uses > 0 && !lazy_rules::is_referenced(place.anew); --uses) {
      place.anew = lazy_rules::after_use(place.anew);
    }
    if (!lazy_rules::is_spared(place.list, place.anew)) return {0, place.list};
    place = lazy_rules::second_chance_for(place.list, place.anew);
  }
  int passes = 1;
  for (; lazy_rules::is_spared(place.list, place.anew); ++passes) {
    place = lazy_rules::second_chance_for(place.list, place.anew);
  }
  return {passes, place.list};
}

TEST(LazyRules, RecentNeedsUsesInTwoPassesOrThreeInOne) {
  EXPECT_EQ(unused_passes_after({0}), std::pair(0, recent));
  EXPECT_EQ(unused_passes_after({1}), std::pair(1, recent));
  EXPECT_EQ(unused_passes_after({2}), std::pair(1, recent));
  EXPECT_EQ(unused_passes_after({1, 1}), std::pair(1, frequent));
  EXPECT_EQ(unused_passes_after({3}), std::pair(1, frequent));
}

TEST(LazyRules, FrequentGivesGraceForPassesAndNotForUses) {
  EXPECT_EQ(unused_passes_after({3, 100}), std::pair(1, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1}), std::pair(2, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1, 1}), std::pair(3, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1, 1, 1, 1}), std::pair(3, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1, 1, 0, 0, 1}), std::pair(3, frequent));
}

TEST(LazyRules, OnlyAFirstPassesPromotionAndAUsedLapOfFrequentAreEvidence) {
  using enum lazy_rules::evidence;
  const auto shown_by = [](detail::arc_list list, lazy_rules::usage oldest) {
    return lazy_rules::second_chance_for(list, oldest).shows;
  };
  EXPECT_EQ(shown_by(recent, {.uses_wanted = 0}), hot_entry);
  EXPECT_EQ(shown_by(recent, {.uses_wanted = 0, .used_passes = 1}), none);
  EXPECT_EQ(shown_by(frequent, {.uses_wanted = 0}), used_pass);
  EXPECT_EQ(shown_by(frequent, {.uses_wanted = 1, .grace = 1}), none);
}

TEST(LazyRules, AGhostRaisesTheTargetOnlyIfMoreRoomWouldHaveKeptIt) {
  const auto vote = [](double depth, bool outranks, bool idle) {
    return lazy_rules::vote_of({recent, depth, outranks, idle}, 0.25);
  };
  EXPECT_GT(vote(0.01, true, false), 0);
  EXPECT_EQ(vote(0.01, false, false), 0) << "a loop that is just too large";
  EXPECT_EQ(vote(0.5, true, false), 0);
  EXPECT_GT(vote(0.5, true, true), 0);
  EXPECT_EQ(vote(0.8, true, true), 0) << "all of frequent's room would not have been enough";
  EXPECT_LT(vote(0.5, false, false), 0);
  EXPECT_LT(vote(1.2, false, true), 0) << "or a loop could never win back a large recent list";
  EXPECT_LT(lazy_rules::vote_of({frequent, 0.01, false, false}, 0.25), 0);
  EXPECT_EQ(lazy_rules::vote_of({frequent, 0.4, false, false}, 0.25), 0);
}

TEST(LazyRules, AUsedEntryOnRecentsRoomWinsItBack) {
  EXPECT_EQ(lazy_rules::vote_of_a_used_pass(0.5, 0.5), -1.0 / 16);
  EXPECT_EQ(lazy_rules::vote_of_a_used_pass(0.5, 0.4), -1);
}

TEST(LazyRules, AHeavyEntryCannotMoveTheTargetFar) {
  EXPECT_EQ(lazy_rules::change_by(4, 0.001), 0.004);
  EXPECT_EQ(lazy_rules::change_by(4, 0.25), 0.02);
  EXPECT_EQ(lazy_rules::change_by(-1, 0.25), -0.02);
}

TEST(LazyRules, TheTargetStaysWithinItsBounds) {
  EXPECT_EQ(lazy_rules::moved_share(0.5, 0.25), 0.75);
  EXPECT_EQ(lazy_rules::moved_share(0.5, 5), 0.99);
  EXPECT_EQ(lazy_rules::moved_share(0.5, -5), 0.01);
}

TEST(BatchedClock, IsExactForOneSublistAndLagsByLessThanABatchForAnother) {
  detail::batched_clock clock;
  detail::batched_clock::pending_ticks own{0};
  const detail::batched_clock::pending_ticks other{0};
  for (std::uint32_t ticks = 1; ticks <= 200; ++ticks) {
    ASSERT_EQ(clock.tick(own, 64), ticks);
    ASSERT_EQ(clock.now(own), ticks);
    ASSERT_EQ(clock.now(other), ticks / 64 * 64);
  }
}

detail::hash_bits hash_of(std::uint32_t key) { return detail::with_tag(detail::mix_to_32(key)); }

TEST(LazyGhosts, RememberMostKeysForTheirLifetimeAndNoLonger) {
  constexpr std::uint32_t entries = 20'000;
  constexpr std::uint32_t evictions = 400'000;
  detail::lazy_ghosts ghosts;
  const std::size_t lifetime = lazy_rules::ghost_lifetime(recent, entries);
  for (std::uint32_t key = 0; key < evictions; ++key) {
    if (!ghosts.suits(entries)) ghosts.resize_towards(entries);
    ghosts.remember(hash_of(key), recent, key, key + 1);
  }
  EXPECT_NEAR(static_cast<double>(ghosts.estimate(recent, evictions, lifetime)), 30'000, 3'000);
  EXPECT_EQ(ghosts.estimate(frequent, evictions, lifetime), 0U);

  const auto recalled = [&](std::uint32_t least_age, std::uint32_t count) {
    std::uint32_t found = 0;
    for (std::uint32_t age = least_age; age < least_age + count; ++age) {
      const detail::hash_bits hash = hash_of(evictions - 1 - age);
      const auto ghost = detail::lazy_ghosts::recall(ghosts.prefetch(hash), hash);
      if (!ghost || ghost.age(evictions - 1) != age) continue;
      const std::size_t depth = ghosts.depth_of(ghost, evictions);
      EXPECT_NEAR(static_cast<double>(depth), age, entries / 1'000.0);
      if (depth >= lifetime) continue;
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
