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
std::pair<int, detail::arc_list> unused_passes_after(std::initializer_list<int> uses_by_pass,
                                                     double pass = 1, double worth = 1) {
  lazy_rules::placement place{recent, {}};
  const auto survives_a_pass = [&] {
    const bool is_spared = lazy_rules::is_spared(place.list, place.anew, 0.1);
    if (place.list == recent ? !lazy_rules::is_spared_in_recent_at(worth, is_spared) : !is_spared)
      return false;
    if (place.list == recent) {
      place = lazy_rules::second_chance_in_recent(place.anew, worth);
    } else {
      place.anew = lazy_rules::second_chance_in_frequent(place.anew, pass, worth);
    }
    return true;
  };
  for (int uses : uses_by_pass) {
    for (; uses > 0; --uses) place.anew = lazy_rules::after_use(place.anew);
    if (!survives_a_pass()) return {0, place.list};
  }
  int passes = 1;
  while (survives_a_pass()) ++passes;
  return {passes, place.list};
}

TEST(LazyRules, RecentNeedsUsesInTwoPassesOrThreeInOne) {
  EXPECT_EQ(unused_passes_after({0}), std::pair(0, recent));
  EXPECT_EQ(unused_passes_after({1}), std::pair(1, recent));
  EXPECT_EQ(unused_passes_after({2}), std::pair(1, recent));
  EXPECT_EQ(unused_passes_after({1, 1}), std::pair(1, frequent));
  EXPECT_EQ(unused_passes_after({3}), std::pair(1, frequent));
}

TEST(LazyRules, ALargeRecentListGivesNoSecondPass) {
  EXPECT_FALSE(lazy_rules::is_spared(recent, {.uses_wanted = 2}, 0.9));
  EXPECT_TRUE(lazy_rules::is_spared(recent, {.uses_wanted = 0}, 0.9));
}

TEST(LazyRules, FrequentGivesGraceForLongPassesAndNotForUses) {
  EXPECT_EQ(unused_passes_after({3, 100}), std::pair(1, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1}), std::pair(2, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1, 1}), std::pair(4, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1, 1, 1, 1}), std::pair(4, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1, 1, 0, 0, 1}), std::pair(4, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1, 1}, 0.1), std::pair(1, frequent));
}

TEST(LazyRules, WorthMultipliesThePassesWithinBounds) {
  EXPECT_EQ(unused_passes_after({3, 1, 1}, 1, 3), std::pair(6, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1}, 1, 1e18), std::pair(16, frequent));
  EXPECT_EQ(unused_passes_after({3, 1, 1, 1}, 1, 0.05), std::pair(1, frequent));
  EXPECT_EQ(unused_passes_after({3}, 1, 0.01), std::pair(0, recent));
  EXPECT_EQ(unused_passes_after({0}, 1, 1.25), std::pair(0, recent));
  EXPECT_EQ(unused_passes_after({0}, 1, 4), std::pair(3, frequent));
}

TEST(LazyRules, AGhostRaisesTheTargetOnlyIfMoreRoomWouldHaveKeptIt) {
  const auto vote = [](double depth, double age, double frequent_age) {
    return lazy_rules::vote_of({recent, depth, age, frequent_age}, 0.25, 0.001);
  };
  EXPECT_GT(vote(0.01, 0.3, 2), vote(0.5, 0.8, 2));
  EXPECT_GT(vote(0.5, 0.8, 2), 0);
  EXPECT_EQ(vote(0.8, 1.1, 2), 0) << "all of frequent's room would not have been enough";
  EXPECT_EQ(vote(0.01, 0.3, 0.2), 0) << "a loop that is just too large";
  EXPECT_LT(vote(1.2, 1.5, 1), 0) << "or a loop could never win back a large recent list";
  EXPECT_LT(lazy_rules::vote_of({frequent, 0.01, 0.3, 2}, 0.25, 0.001), 0);
}

TEST(LazyRules, AReturningKeyEntersFrequentOnlyIfItCanStayThere) {
  const lazy_rules::ghost_hit newer{recent, 0.1, 0.5, 1};
  const lazy_rules::ghost_hit older{recent, 0.1, 1.5, 1};
  EXPECT_EQ(lazy_rules::return_of(newer, 0, 1).list, frequent);
  EXPECT_EQ(lazy_rules::return_of(newer, 0.5, 1).list, recent);
  EXPECT_EQ(lazy_rules::return_of(older, 0, 1).list, recent);
  EXPECT_EQ(lazy_rules::return_of(older, -0.9, 1).list, frequent);
  EXPECT_EQ(lazy_rules::return_of(older, 0, 2).list, frequent);
}

TEST(LazyRules, AUsedPassVotesStronglyOnlyIfTheEntryWasAboutToLoseItsRoom) {
  EXPECT_LT(lazy_rules::vote_of_a_used_pass(0.5, false), 0);
  EXPECT_LT(lazy_rules::vote_of_a_used_pass(0.5, true),
            10 * lazy_rules::vote_of_a_used_pass(0.5, false));
}

TEST(LazyRules, ALargeShareOfTheCacheVotesAsASmallOne) {
  EXPECT_EQ(lazy_rules::change_for(2, 1.0 / 1024), 1.0 / 512);
  EXPECT_EQ(lazy_rules::change_for(2, 0.25), 1.0 / 32);
  EXPECT_EQ(lazy_rules::change_for(-2, 0.25), -1.0 / 64);
}

TEST(LazyRules, TheTallyStaysWithinItsBounds) {
  EXPECT_EQ(lazy_rules::tally_after(0.5, 0.25), 0.75);
  EXPECT_EQ(lazy_rules::tally_after(0.5, 5), 2);
  EXPECT_EQ(lazy_rules::tally_after(0.5, -5), 0.005);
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

TEST(LazyGhosts, RememberAboutTwoKeysForEachEntry) {
  constexpr std::uint32_t entries = 20'000;
  constexpr std::uint32_t evictions = 400'000;
  detail::lazy_ghosts ghosts;
  for (std::uint32_t key = 0; key < evictions; ++key) {
    if (!ghosts.suits(entries)) ghosts.resize_towards(entries);
    ghosts.remember(hash_of(key), recent, key, key + 1);
  }
  EXPECT_NEAR(static_cast<double>(ghosts.estimate(recent)), 40'000, 8'000);
  EXPECT_EQ(ghosts.estimate(frequent), 0U);

  const auto recalled = [&](std::uint32_t least_age, std::uint32_t count) {
    std::uint32_t found = 0;
    for (std::uint32_t age = least_age; age < least_age + count; ++age) {
      const detail::hash_bits hash = hash_of(evictions - 1 - age);
      const auto ghost = detail::lazy_ghosts::recall(ghosts.prefetch(hash), hash);
      if (!ghost || ghost.age(evictions - 1) != age) continue;
      EXPECT_NEAR(static_cast<double>(ghosts.depth_of(ghost, evictions)), age, entries / 1'000.0);
      ++found;
    }
    return found;
  };
  EXPECT_GE(recalled(0, 20'000), 19'800U);
  EXPECT_LE(recalled(0, 20'000), 20U) << "a recalled ghost is removed, unless a twin went instead";
  EXPECT_EQ(recalled(160'000, 100'000), 0U);
}

TEST(LazyGhosts, VoteOnceAndStay) {
  detail::lazy_ghosts ghosts;
  EXPECT_FALSE(ghosts.call_to_vote(hash_of(1))) << "there is no table yet";
  ghosts.resize_towards(10);
  ghosts.remember(hash_of(1), frequent, 5, 1);
  EXPECT_FALSE(ghosts.call_to_vote(hash_of(2)));
  EXPECT_TRUE(ghosts.call_to_vote(hash_of(1)));
  EXPECT_FALSE(ghosts.call_to_vote(hash_of(1)));
  const auto ghost = detail::lazy_ghosts::recall(ghosts.prefetch(hash_of(1)), hash_of(1));
  EXPECT_TRUE(ghost.has_voted());
  EXPECT_EQ(ghost.list(), frequent);
  EXPECT_EQ(ghost.age(12), 7U);
}

}  // namespace
}  // namespace arcline::test
