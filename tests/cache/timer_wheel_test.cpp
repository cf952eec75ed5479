#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <set>

#include <gtest/gtest.h>

#include <arcline/cache/expiry/timer_wheel.hpp>

#include "support/dice.hpp"

namespace arcline::test {
namespace {

using detail::instant;
using detail::timer_wheel;

TEST(TimerWheel, GivesEachTimerInItsTickAfterAtMostOneLookALevel) {
  dice random(1);
  // Of every order of magnitude.
  const auto span_below = [&](unsigned bits) {
    return random.below(std::uint64_t{1} << random.below(bits));
  };
  for (const unsigned step_bits : {24U, 40U, 56U}) {
    timer_wheel wheel;
    std::deque<detail::timer> all;
    std::set<detail::timer*> waiting;
    std::map<detail::timer*, int> looks;
    instant now = (instant{1} << 63U) - span_below(step_bits);
    for (int round = 0; round < 1'000; ++round) {
      const instant reached = wheel.advance(now += span_below(step_bits));
      ASSERT_EQ(reached, timer_wheel::end_of_tick(now));
      while (detail::timer* const due = wheel.pop_due()) {
        ASSERT_LE(++looks[due], 10);
        ASSERT_TRUE(waiting.contains(due));
        due->deadline <= reached ? void(waiting.erase(due)) : wheel.add(*due, due->deadline);
      }
      for (const detail::timer* each : waiting) {
        ASSERT_GT(each->deadline, reached);
        ASSERT_GE(each->deadline, wheel.next_event());
      }
      ASSERT_GT(wheel.next_event(), now);

      detail::timer& added = all.emplace_back();
      wheel.add(added, added.deadline = now + span_below(62));
      waiting.insert(&added);
      detail::timer& cancelled = all[random.below(all.size())];
      cancelled.unlink();
      waiting.erase(&cancelled);
    }
  }
}

TEST(TimerWheel, NeverGoesBack) {
  timer_wheel wheel;
  const instant reached = wheel.advance(instant{1} << 40U);
  EXPECT_EQ(wheel.advance(5), reached);
}

}  // namespace
}  // namespace arcline::test
