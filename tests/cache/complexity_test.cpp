// The work of a call, and the memory held, follow what the cache holds now.
#include <malloc.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/dice.hpp"
#include "support/process.hpp"
#include "support/stall.hpp"
#include "support/steps.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

using numbers = cache<std::uint64_t, std::uint64_t>;

void fill(auto& cache, std::uint64_t count) {
  for (std::uint64_t key = 0; key < count; ++key) cache.emplace(key);
}

/// The same count at two sizes.
void expect_no_growth(std::uint64_t (*steps_at)(std::size_t entries)) {
  EXPECT_LT(steps_at(64'000), 2 * steps_at(4'000));
}

void use_everything(numbers& cache) {
  fill(cache, cache.capacity());
  for (std::uint64_t use = 0; use < 3 * cache.capacity(); ++use) {
    ASSERT_TRUE(cache.get(use % cache.capacity()));
  }
}

TEST(Complexity, OfAPutDoesNotGrowWithTheEntriesInUse) {
  expect_no_growth([](std::size_t entries) {
    numbers cache(entries);
    use_everything(cache);
    std::uint64_t longest = 0;
    for (std::uint64_t key = entries; key < entries + 2'000; ++key) {
      longest = std::max(longest, steps_of([&] { EXPECT_TRUE(cache.put(key, key).cached()); }));
    }
    return longest;
  });
}

/// Half of the entries expire at one moment, behind the other half, whose timers are early.
TEST(Complexity, OfACallDoesNotGrowWithTheEntriesThatExpireTogether) {
  const auto steps_at = [](std::uint64_t entries) {
    manual_clock clock;
    numbers cache({.capacity = static_cast<std::size_t>(entries),
                   .expire_after_access = std::chrono::seconds(2),
                   .clock = clock.reader()});
    fill(cache, entries);
    clock.advance(std::chrono::seconds(1));
    for (std::uint64_t key = 0; key < entries / 2; ++key) EXPECT_TRUE(cache.get(key));
    clock.advance(std::chrono::seconds(1));
    std::uint64_t longest = 0;
    std::uint64_t total = 0;
    for (std::uint64_t key = entries; key < entries + (entries / 2); ++key) {
      const std::uint64_t steps = steps_of([&] { cache.put(key, key); });
      longest = std::max(longest, steps);
      total += steps;
    }
    EXPECT_LE(cache.stats().evictions, entries / 2 / 16'384);
    return std::pair(longest, total / entries);
  };
  const auto [small_longest, small_mean] = steps_at(40'000);
  const auto [large_longest, large_mean] = steps_at(160'000);
  EXPECT_LT(large_longest, 2 * small_longest);
  EXPECT_LT(large_mean, 2 * small_mean);
}

TEST(Complexity, OfFinishingALoadDoesNotGrowWithTheWaitersOfOthers) {
  expect_no_growth([](std::size_t others) {
    numbers cache(1);
    const auto busy = cache.begin_load(0U).ticket;
    std::vector<load_waiter> waiters(others);
    for (load_waiter& each : waiters) each = busy.pending().on_ready([] {});
    auto ticket = cache.begin_load(1U).ticket;
    waiters.front() = ticket.pending().on_ready([] {});
    const std::uint64_t steps = steps_of([&] {
      ticket.complete(1U);
      waiters.back().cancel();
    });
    return steps;
  });
}

TEST(Complexity, OfFindingTheColdestEntryDoesNotGrow) {
  expect_no_growth([](std::size_t entries) {
    numbers cache({.capacity = entries});
    use_everything(cache);
    int met = 0;
    const auto steps = steps_of([&] { cache.for_each_coldest(1, [&](auto, auto) { ++met; }); });
    EXPECT_EQ(met, 1);
    met = 0;
    cache.for_each_coldest(SIZE_MAX, [&](auto, auto) { ++met; });
    EXPECT_EQ(met, entries);
    return steps;
  });
}

TEST(Complexity, OfAWalkFollowsWhatIsLeft) {
  expect_no_growth([](std::size_t entries) {
    numbers cache(entries);
    fill(cache, entries);
    cache.set_capacity(100);
    return steps_of([&] { cache.for_each([](auto, auto) {}); });
  });
  expect_no_growth([](std::size_t entries) {
    numbers cache(entries);
    fill(cache, entries);
    for (std::uint64_t key = 100; key < entries; ++key) cache.erase(key);
    return steps_of([&] { cache.for_each([](auto, auto) {}); });
  });
}

/// So a writer waits for no more than that, and then does only its own share.
TEST(Complexity, AShrinkHoldsEachLockForABoundedNumberOfSteps) {
  expect_no_growth([](std::size_t entries) {
    numbers cache(entries);
    fill(cache, entries + (entries / 2));
    return longest_lock_hold_of([&] { cache.set_capacity(entries / 10); });
  });
}

TEST(Complexity, OfAPutDuringAShrinkIsItsOwnShare) {
  constexpr std::size_t entries = 64'000;
  stall first_batch;
  const auto hold_the_shrink = [&, writer = std::this_thread::get_id()](auto, auto, auto) {
    if (std::this_thread::get_id() != writer) first_batch.pass();
  };
  numbers cache({.capacity = entries, .on_removal = hold_the_shrink});
  fill(cache, entries);
  const std::jthread shrinker([&] { cache.set_capacity(entries / 2); });
  first_batch.await_arrival();
  const std::size_t before = cache.size();
  EXPECT_LT(steps_of([&] { EXPECT_TRUE(cache.put(entries, 0U).cached()); }), entries / 2);
  EXPECT_EQ(cache.size(), before);
  first_batch.open();
}

/// The share of a churned cache's memory that stays after a cut to 1%.
template <class Value>
double share_kept_after_a_cut(std::size_t entries, bool is_skewed) {
  const auto resident = [] { return std::stod(field_of("/proc/self/status", "RssAnon:")); };
  const double before = resident();
  cache<std::uint64_t, Value> cache(entries);
  dice random(1);
  const auto serve = [&](std::size_t requests) {
    const auto keys = static_cast<int>(4 * entries);
    for (; requests > 0; --requests) {
      const int key = random.below(is_skewed ? 1 + (keys >> random.below(20)) : keys);
      if (!cache.get(key)) cache.emplace(key);
    }
  };
  while (cache.stats().evictions < entries / 2) serve(entries / 4);
  const double full = resident() - before;
  cache.set_capacity(entries / 100);
  serve(entries / 2);
  cache.reclaim();
  return (resident() - before) / full;
}

/// An emulator's translation of the code counts as our memory, so a small run comes first.
template <class Value>
double share_kept_once_warm(std::size_t entries, bool is_skewed) {
  share_kept_after_a_cut<Value>(entries / 10, is_skewed);
  malloc_trim(0);  // Or what it left in the heap would serve the second run for nothing.
  return share_kept_after_a_cut<Value>(entries, is_skewed);
}

TEST(Footprint, OfSmallValuesFallsWithTheCapacity) {
  EXPECT_LT(share_kept_once_warm<std::uint64_t>(120'000, false), 0.1);
}

TEST(Footprint, OfLargeValuesFallsWithTheCapacityThoughHotOnesStay) {
  EXPECT_LT((share_kept_once_warm<std::array<char, 1'024>>(20'000, true)), 0.15);
}

}  // namespace
}  // namespace arcline::test
