#include "replay/patterns.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string_view>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace arcline::replay {
namespace {

constexpr std::size_t capacity = 500;

double lru(std::string_view name, std::size_t entries = capacity, std::size_t threads = 1) {
  return percent_hits({&pattern_named(name), 1}, entries, threads).back();
}

TEST(Patterns, LruDoesAsTheoryHasIt) {
  EXPECT_DOUBLE_EQ(lru("loop_0.9"), 100 - (90.0 * capacity / phase_reads(capacity)));
  EXPECT_EQ(lru("loop_1.1"), 0);
  EXPECT_NEAR(lru("sweeps_1.5"), 100 / 1.5, 2);
  EXPECT_NEAR(lru("echo"), 50, 1);
  EXPECT_NEAR(lru("window"), 75, 2);
  EXPECT_NEAR(lru("slide_0.9"), 100 - (100.0 / 9), 2);
}

TEST(Patterns, LruServesEveryReadOfWhatWasJustWritten) {
  for (const auto* name : {"batch_0.9", "batch_rereads", "log_tail"}) {
    EXPECT_EQ(lru(name), 100) << name;
    EXPECT_EQ(lru(name, least_pattern_capacity), 100) << name;
  }
  EXPECT_EQ(lru("sessions"), 100);
  // The reader's first half a capacity of keys were never written.
  EXPECT_DOUBLE_EQ(lru("queue_erases"), 100 - (50.0 * capacity / phase_reads(capacity)));
}

TEST(Patterns, ThreadsServeTheRequestsInTheSameOrder) {
  for (const auto* name : {"queue", "zipf_erases"}) {
    EXPECT_EQ(lru(name, least_pattern_capacity, 8), lru(name, least_pattern_capacity)) << name;
  }
}

TEST(Patterns, EachOperationLeavesWhatItShould) {
  using enum operation;
  const auto is_present_after = [](std::initializer_list<operation> operations) {
    simulation served({&capacity, 1});
    for (const operation each : operations) served.serve({.wanted = each});
    const auto before = served.finish().front().hits;
    served.serve({.wanted = get});
    std::array<std::uint64_t, plain_algorithms> found{};
    std::ranges::transform(served.finish().front().hits, before, found.begin(), std::minus(),
                           &tally::requests, &tally::requests);
    return found;
  };
  EXPECT_THAT(is_present_after({fetch}), testing::Each(1));
  EXPECT_THAT(is_present_after({put}), testing::Each(1));
  EXPECT_THAT(is_present_after({put, update}), testing::Each(1));
  EXPECT_THAT(is_present_after({get}), testing::Each(0));
  EXPECT_THAT(is_present_after({update}), testing::Each(0));
  EXPECT_THAT(is_present_after({put, erase}), testing::Each(0));
}

TEST(Patterns, LazyArcIsWithinFivePointsOfTheBetterOfTheOthers) {
  for (const pattern& each : patterns()) {
    // docs/hit_ratios.md gives these two as the exceptions, and their cause.
    const bool is_slow_to_learn = each.name == "batch_rereads" || each.name == "conversations";
    EXPECT_GE(lead_of_lazy_arc(percent_hits({&each, 1}, capacity)), is_slow_to_learn ? -8 : -5)
        << each.name;
  }
}

TEST(Patterns, LazyArcIsWithinFivePointsInATinyCache) {
  for (const pattern& each : patterns()) {
    EXPECT_GE(lead_of_lazy_arc(percent_hits({&each, 1}, 12)), -5) << each.name;
  }
}

// A thread's turn then fills much of the cache, so the sublists differ widely in age.
TEST(Patterns, LazyArcIsWithinFivePointsFromEightThreads) {
  for (const auto* name : {"echo_0.9", "batch_0.5", "batch_fills", "log_tail"}) {
    EXPECT_GE(lead_of_lazy_arc(percent_hits({&pattern_named(name), 1}, 300, 8)), -5) << name;
  }
}

TEST(Patterns, AndAfterAPhaseOfFrequencyOrOfRecency) {
  for (const std::string_view first : {"zipf", "window"}) {
    for (const pattern& second : patterns()) {
      EXPECT_GE(lead_of_lazy_arc(percent_hits(std::array{pattern_named(first), second}, capacity)),
                -5)
          << first << " and then " << second.name;
    }
  }
}

TEST(Patterns, LazyArcTakesUpALoopAfterAPhaseOfRecency) {
  // It trails on the first phase, and the others have no hit in the second.
  EXPECT_GT(lead_of_lazy_arc(
                percent_hits(std::array{pattern_named("echo"), pattern_named("loop_2")}, capacity)),
            2);
}

}  // namespace
}  // namespace arcline::replay
