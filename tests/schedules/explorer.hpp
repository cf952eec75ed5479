#pragma once

// Runs real code under many schedules, on the cache-line model's runtime. See docs/contributing.md.

#include <cstdint>
#include <functional>
#include <source_location>
#include <string_view>

#include <gtest/gtest.h>

namespace arcline::test {

/// It may start threads, and must join them. The seed is for its own choices.
using scenario = std::function<void(int seed)>;

/// Fails at the first schedule in which an `expect` fails, an exception escapes, freed memory is
/// used, memory is leaked, or the threads hang. The message has the seed.
::testing::AssertionResult holds_in_every_schedule(const scenario& play);

/// One schedule, which throws what went wrong. The same seed takes the same course.
void play_schedule(const scenario& play, int seed);

/// A scenario's assertion. Those of GoogleTest would keep the model's memory after the run.
void expect(bool holds, std::string_view claim = {},
            std::source_location where = std::source_location::current());

/// Notes that a race went the way that a scenario is about. Some schedule must get here, or the
/// scenario has tested nothing.
void reached_the_race();

}  // namespace arcline::test
