// The arithmetic under every timed figure. No test here judges a speed.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "support/measure.hpp"
#include "support/table.hpp"

namespace arcline::bench {
namespace {

TEST(Slices, MakeOneStepThoughNoThreadRunsInTime) {
  const step work = [](std::size_t /*thread*/) { return tally{.operations = 5, .misses = 2}; };
  const slice measured = run_for(work, 4, std::chrono::milliseconds(0));
  EXPECT_EQ(measured.done.operations, 5U);
  EXPECT_EQ(measured.done.misses, 2U);
}

TEST(Slices, AddUpTheStepsOfEveryThread) {
  std::vector<std::uint64_t> steps(3);
  const step work = [&](std::size_t thread) {
    ++steps[thread];
    return tally{.operations = 5, .misses = 2};
  };
  const slice measured = run_for(work, steps.size(), std::chrono::milliseconds(20));
  const std::uint64_t all_steps = std::reduce(steps.begin(), steps.end());
  EXPECT_EQ(measured.done.operations, 5 * all_steps);
  EXPECT_EQ(measured.done.misses, 2 * all_steps);
}

TEST(Rounds, GiveTheirMiddleValueOrTheMeanOfTheMiddleTwo) {
  EXPECT_EQ(median({7}), 7);
  EXPECT_EQ(median({90, 1, 3}), 3);
  EXPECT_EQ(median({90, 4, 1, 2}), 3);
}

TEST(Rounds, SpreadByHalfOfTheirInterquartileRange) {
  EXPECT_EQ(spread({7}), "  ~0%");
  EXPECT_EQ(spread({0, 0, 0}), "  ~0%");
  EXPECT_EQ(spread({5'000, 95, 100, 105, 1}), "  ~5%");
  EXPECT_EQ(spread({5'000, 80, 100, 140, 1}), " ~30%");
}

TEST(Rounds, ShowNoSpreadOfMoreThanThreeDigits) {
  EXPECT_EQ(spread({50, 50, 1'049}), " ~999%");
  EXPECT_EQ(spread({50, 50, 1'050}), " >999%");
  EXPECT_EQ(spread({0, 0, 1}), " >999%");
}

TEST(Columns, ThatDoNotFitThePageGoBelowBesideTheSameLabels) {
  const std::string wide(110, 'w');
  std::ostringstream out;
  print_columns(out, {"", "lru"}, {{"zipf", "1"}, {"x", "22"}, {wide, wide}});
  const std::string first_two = "\n     zipf   x\nlru     1  22\n";
  EXPECT_EQ(out.str(), first_two + "\n     " + wide + "\nlru  " + wide + '\n');
}

}  // namespace
}  // namespace arcline::bench
