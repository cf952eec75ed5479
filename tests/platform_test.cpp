#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/platform/cpu.hpp>
#include <arcline/platform/segmented_array.hpp>
#include <arcline/platform/striped.hpp>

#include "support/threads.hpp"

namespace arcline::test {
namespace {

TEST(Platform, StripedCountersLoseNothingWhenThreadsShareStripes) {
  enum class event : std::uint8_t { one, other, count };
  detail::striped_counters<event> counters;
  on_threads(40, [&](int /*number*/) {
    for (int step = 0; step < 5'000; ++step) counters.add(event::other, 2);
  });
  EXPECT_EQ(counters.total(event::one), 0U);
  EXPECT_EQ(counters.total(event::other), 400'000U);
}

TEST(Platform, TicksBetweenSurvivesWrapping) {
  EXPECT_EQ(detail::ticks_between<std::uint16_t>(3, 65'534), 5);
  EXPECT_EQ(detail::ticks_between<std::uint16_t>(65'534, 3), 5);
}

TEST(Platform, CollisionsMoveAThreadsStripeButNotItsIdentity) {
  on_threads(1, [](int /*number*/) {
    const detail::thread_hints before = detail::this_thread_hints();
    for (int collision = 0; collision < 100; ++collision) detail::note_stripe_collision();
    EXPECT_NE(detail::this_thread_hints().stripe, before.stripe);
    EXPECT_EQ(detail::this_thread_hints().identity, before.identity);
  });
}

TEST(Platform, SegmentedArrayNeverMovesAnElement) {
  detail::segmented_array<std::size_t> array;
  std::vector<std::size_t*> addresses;
  for (std::size_t index = 0; index < 5'000; ++index) {
    addresses.push_back(array.try_append());
    ASSERT_EQ(*addresses.back(), 0U);
  }
  for (std::size_t index = 0; index < array.size(); ++index) {
    ASSERT_EQ(&array[index], addresses[index]);
  }
  EXPECT_EQ(std::set(addresses.begin(), addresses.end()).size(), 5'000U);
}

TEST(SegmentedArray, LargeSegmentsHoldTheirElementsToo) {
  using page = std::array<std::size_t, 512>;
  constexpr std::size_t count = 3 * detail::least_huge_table / sizeof(page);
  detail::segmented_array<page> array;
  for (std::size_t index = 0; index < count; ++index) {
    page* const added = array.try_append();
    ASSERT_NE(added, nullptr);
    added->back() = index;
  }
  for (std::size_t index = 0; index < count; ++index) ASSERT_EQ(array[index].back(), index);
}

}  // namespace
}  // namespace arcline::test
