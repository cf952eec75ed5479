#include "replay/patterns.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <stdexcept>
#include <string_view>

#include <gtest/gtest.h>

namespace arcline::replay {
namespace {

constexpr std::size_t capacity = 500;

const pattern& named(std::string_view name) {
  const auto found = std::ranges::find(patterns(), name, &pattern::name);
  if (found == patterns().end()) throw std::invalid_argument("there is no such pattern");
  return *found;
}

TEST(Patterns, LruDoesAsTheoryHasIt) {
  const auto lru = [](std::string_view name) {
    return percent_hits({&named(name), 1}, capacity).back();
  };
  EXPECT_DOUBLE_EQ(lru("loop_0.9"), 100 - (90.0 / phase_length));
  EXPECT_EQ(lru("loop_1.1"), 0);
  EXPECT_NEAR(lru("sweeps_1.5"), 100 / 1.5, 2);
  EXPECT_NEAR(lru("echo"), 50, 1);
  EXPECT_NEAR(lru("window"), 75, 2);
}

TEST(Patterns, LazyArcIsWithinFivePointsOnEach) {
  for (const pattern& each : patterns()) {
    EXPECT_GE(lead_of_lazy_arc(percent_hits({&each, 1}, capacity)), -5) << each.name;
  }
}

TEST(Patterns, AndAfterAPhaseOfFrequencyOrOfRecency) {
  for (const std::string_view first : {"zipf", "window"}) {
    for (const pattern& second : patterns()) {
      EXPECT_GE(lead_of_lazy_arc(percent_hits(std::array{named(first), second}, capacity)), -5)
          << first << " and then " << second.name;
    }
  }
}

TEST(Patterns, LazyArcTakesUpALoopAfterAPhaseOfRecency) {
  // It trails on the first phase, and the others have no hit in the second.
  EXPECT_GT(lead_of_lazy_arc(percent_hits(std::array{named("echo"), named("loop_2")}, capacity)),
            2);
}

}  // namespace
}  // namespace arcline::replay
