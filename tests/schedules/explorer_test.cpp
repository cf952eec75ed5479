// The explorer finds each kind of fault that it claims to.

#include "schedules/explorer.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <tuple>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/cache/memory/cell_pool.hpp>

#include "support/threads.hpp"

namespace arcline::test {
namespace {

void expect_to_find(const char* fault, const scenario& play) {
  EXPECT_THAT(holds_in_every_schedule(play).message(), ::testing::HasSubstr(fault));
}

TEST(Explorer, FindsALostUpdate) {
  expect_to_find("both count\nReplay it with ARCLINE_TEST_SEED=", [](int /*seed*/) {
    std::atomic<int> count = 0;
    on_threads(2, [&](int /*thread*/) { count = count + 1; });
    expect(count == 2, "both count");
  });
}

TEST(Explorer, FindsADeadlock) {
  expect_to_find("every thread is waiting", [](int /*seed*/) {
    std::mutex one;
    std::mutex other;
    on_threads(2, [&](int thread) {
      const std::lock_guard first(thread == 0 ? one : other);
      const std::lock_guard second(thread == 0 ? other : one);
    });
  });
}

TEST(Explorer, FindsAUseOfFreedMemoryEvenInAPool) {
  expect_to_find("freed memory is used", [](int /*seed*/) {
    auto owner = std::make_unique<std::atomic<int>>();
    on_threads(2, [&, shared = owner.get()](int thread) {
      if (thread == 0) ++*shared;
      if (thread == 1) owner.reset();
    });
  });
  expect_to_find("freed memory is used", [](int /*seed*/) {
    detail::cell_pool pool(16, 8);
    auto* const cell = static_cast<std::atomic<long>*>(pool.allocate());
    pool.deallocate(cell);
    ++cell[1];
  });
}

TEST(Explorer, FindsALeakAndAScenarioThatTestsNothing) {
  expect_to_find("leaked", [](int /*seed*/) {
    [[maybe_unused]] static std::atomic<int*> kept;
    kept = std::make_unique<int>().release();
  });
  expect_to_find("no schedule reached the race", [](int /*seed*/) {});
}

TEST(Explorer, ASeedTakesTheSameCourseEachTimeAndAnotherDoesNot) {
  const auto course_of = [](int seed) {
    std::atomic<std::uint64_t> course = 0;
    const auto play = [&](int /*seed*/) {
      on_threads(3, [&](int thread) {
        for (int step = 0; step < 500; ++step) {
          course = detail::combine(course, static_cast<std::uint64_t>(thread));
        }
      });
    };
    play_schedule(play, seed);
    return course.load();
  };
  EXPECT_EQ(course_of(1), course_of(1));
  EXPECT_NE(course_of(1), course_of(2));
}

}  // namespace
}  // namespace arcline::test
