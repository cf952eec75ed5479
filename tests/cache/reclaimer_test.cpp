#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/process.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using ::testing::ElementsAre;

ARCLINE_SUITE_FOR_BOTH_FORMS(Reclaimer);

/// Lets a test stop the reclaim thread before any of its holds of a sublist, and counts them.
class metered_lock {
 public:
  static inline std::atomic<std::thread::id> metered_thread;
  static inline std::atomic<int> allowed = 0;  ///< Further holds; negative for any number.
  static inline std::atomic<int> holds = 0;
  static inline std::atomic<int> attempts = 0;

  void lock(const lock_site& site) {
    if (site.name != "cache.ghosts" && std::this_thread::get_id() == metered_thread) {
      ++attempts;
      yield_until([] { return allowed != 0; });
      if (allowed > 0) --allowed;
      ++holds;
    }
    mutex_.lock();
  }
  bool try_lock(const lock_site& /*site*/) { return try_lock(); }
  void lock() { mutex_.lock(); }
  bool try_lock() { return mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

template <class Form>
struct metered_cache
    : cache<int, std::size_t, policy<tailq, metered_lock, single>, typename Form::replacement> {
  explicit metered_cache(const cache_options<int, std::size_t>& chosen)
      : metered_cache::cache(chosen) {
    metered_lock::metered_thread = inside::background(*this)->reclaim_thread();
  }
};

cache_options<int, std::size_t> stalled(std::size_t capacity) {
  metered_lock::metered_thread = std::thread::id();
  metered_lock::allowed = 0;
  metered_lock::holds = 0;
  metered_lock::attempts = 0;
  auto options = weighed_by_value(capacity);
  options.reclaim = reclaim_mode::background;
  return options;
}

void run_freely() { metered_lock::allowed = -1; }

std::size_t writers_in_line(auto& cache) { return inside::background(cache)->waiting_writers(); }

void await_writers_in_line(auto& cache, std::size_t count) {
  yield_until([&] { return writers_in_line(cache) == count; });
}

TYPED_TEST(Reclaimer, WritersRunOnToTheOverflowAndThenWait) {
  for (const unsigned shift : {8U, 2U}) {
    auto options = stalled(1'024);
    options.overflow_shift = shift;
    metered_cache<TypeParam> cache(options);
    const std::size_t bound = 1'024 + (1'024U >> shift);
    std::jthread writer([&] {
      for (int key = 0; key < 102'400; ++key) {
        ASSERT_TRUE(cache.put(key, 1U).cached());
        ASSERT_LE(cache.weight(), bound);
      }
    });
    await_writers_in_line(cache, 1);
    EXPECT_EQ(cache.size(), bound);
    EXPECT_EQ(cache.stats().reclaim_waits, 1U);
    EXPECT_EQ(cache.stats().evictions, 0U);
    EXPECT_TRUE(cache.get(0)) << "reads go on";

    run_freely();
    writer.join();
    yield_until([&] { return cache.size() == 1'024; });  // With no call of reclaim().
    EXPECT_TRUE(is_consistent(cache));
    EXPECT_EQ(cache.size(), 1'024U);
  }
}

TYPED_TEST(Reclaimer, WaitingWritersAreServedInTheirOrder) {
  metered_cache<TypeParam> cache(stalled(100));
  for (int key = 0; key < 100; ++key) cache.put(key, 1U);
  std::vector<std::jthread> writers;
  std::vector<typename metered_cache<TypeParam>::handle> results(4);
  for (std::size_t number = 0; number < 4; ++number) {
    // The heaviest comes first, and must not be overtaken.
    writers.emplace_back(
        [&, number] { results[number] = cache.put(-1 - static_cast<int>(number), 4 - number); });
    await_writers_in_line(cache, number + 1);
  }
  for (std::size_t number = 0; number < 4; ++number) {
    // One hold at a time, until the line is shorter.
    const auto is_served = [&] { return writers_in_line(cache) < 4 - number; };
    while (!is_served()) {
      const int before = metered_lock::holds;
      metered_lock::allowed = 1;
      yield_until([&] { return is_served() || metered_lock::attempts > before + 1; });
    }
    writers[number].join();
    EXPECT_TRUE(results[number].cached());
    for (std::size_t later = number + 1; later < 4; ++later) {
      EXPECT_FALSE(cache.contains(-1 - static_cast<int>(later)));
    }
  }
  run_freely();
  EXPECT_EQ(cache.stats().evictions, 10U);
}

TYPED_TEST(Reclaimer, AfterAShrinkAWriterWaitsOnlyForItsOwnShare) {
  metered_cache<TypeParam> cache(stalled(10'000));
  for (int key = 0; key < 10'000; ++key) cache.put(key, 1U);
  std::jthread shrinker([&] { cache.set_capacity(100); });
  yield_until([&] { return cache.capacity() == 100; });
  std::jthread writer([&] { EXPECT_TRUE(cache.put(-1, 3U).cached()); });
  await_writers_in_line(cache, 1);

  metered_lock::allowed = 2;  // One batch of the excess, and the writer's share.
  writer.join();
  EXPECT_LE(cache.stats().evictions, 13U);
  run_freely();
  shrinker.join();
  cache.reclaim();
  EXPECT_LE(cache.weight(), 100U);
}

TYPED_TEST(Reclaimer, ASublistIsHeldForOneBatchAtMost) {
  for (const std::size_t batch : {1U, 10U, 50U}) {
    auto options = stalled(1'000);
    options.evict_batch_limit = batch;
    metered_cache<TypeParam> cache(options);
    for (int key = 0; key < 1'000; ++key) cache.put(key, 1U);
    run_freely();
    cache.put(-1, 1'000U);
    EXPECT_EQ(cache.stats().evictions, 1'000U);
    // A few more for the changes of list.
    EXPECT_GE(metered_lock::holds, 1'000 / batch);
    EXPECT_LE(metered_lock::holds, (1'000 / batch) + 2);
  }
}

TYPED_TEST(Reclaimer, AVictimWhoseIndexLockIsHeldIsPassedOver) {
  metered_cache<TypeParam> cache(stalled(1'000));
  for (int key = 0; key < 1'000; ++key) cache.put(key, 1U);
  int coldest = 0;
  cache.for_each_coldest(1, [&](int key, std::size_t /*value*/) { coldest = key; });
  run_freely();
  {
    const auto held = inside::index(cache).lock(inside::hash(cache, coldest));
    cache.set_capacity(500);
  }
  EXPECT_EQ(cache.size(), 500U);
  EXPECT_TRUE(cache.contains(coldest));
  EXPECT_GE(cache.stats().mutex_miss, 1U);
}

TYPED_TEST(Reclaimer, ACacheThatIsAllPinnedReleasesItsWriters) {
  metered_cache<TypeParam> cache(stalled(512));
  run_freely();
  std::vector<typename metered_cache<TypeParam>::handle> pins(514);
  for (int key = 0; auto& pin : pins) pin = cache.put(key++, 1U);
  on_threads(4, [&](int thread) {
    const auto refused = cache.put(-1 - thread, 1U);
    EXPECT_EQ(*refused, 1U);
    EXPECT_FALSE(refused.cached());
  });
  EXPECT_GE(cache.stats().evict_not_enough, 4U);
  cache.reclaim();
  EXPECT_TRUE(std::ranges::all_of(pins, [](const auto& pin) { return pin.cached(); }));

  pins.clear();
  yield_until([&] { return cache.size() == 512; });
}

#if defined(__linux__)
std::vector<std::string> wake_ups_of_library_threads() {
  std::vector<std::string> counts;
  for (const auto& status : library_threads()) {
    counts.push_back(field_of(status, "voluntary_ctxt_switches:") + field_of(status, "State:"));
  }
  return counts;
}

TEST(Reclaimer, AnIdleCacheSleepsEvenWithDeadlinesAndPinsThatKeepItOverItsCapacity) {
  cache<int, std::string> cache({.capacity = 512,
                                 .reclaim = reclaim_mode::background,
                                 .expire_after_write = std::chrono::hours(24)});
  std::vector<decltype(cache)::handle> pins(514);
  for (int key = 0; key < 2'000; ++key) cache.put(key, "text");
  for (int key = 0; auto& pin : pins) pin = cache.put(key++, "pinned");
  cache.reclaim();
  EXPECT_EQ(cache.size(), 514U);

  // A thread that polled or spun would keep this going.
  std::vector<std::string> before;
  yield_until([&] {
    before = wake_ups_of_library_threads();
    std::this_thread::sleep_for(100 * detail::worker::doze);
    return wake_ups_of_library_threads() == before &&
           std::ranges::all_of(before,
                               [](const auto& each) { return each.ends_with("(sleeping)"); });
  });
  EXPECT_EQ(before.size(), 2U);
}

TEST(Reclaimer, OnlyTheThreadsThatAreNeededAreStartedAndTheyTakeNoSignals) {
  yield_until([] { return library_threads().empty(); });  // Those of an earlier test may linger.
  const std::string own_mask = field_of("/proc/thread-self/status", "SigBlk:");
  const cache<int, int> by_callers(10);
  EXPECT_THAT(library_threads(), ElementsAre());
  cache<int, int> plain({.capacity = 10, .reclaim = reclaim_mode::background});
  plain.reclaim();
  ASSERT_EQ(library_threads().size(), 1U);
  const std::uint64_t blocked = std::stoull(field_of(library_threads()[0], "SigBlk:"), nullptr, 16);
  EXPECT_NE(blocked & (1U << (SIGTERM - 1)), 0U);
  EXPECT_EQ(field_of("/proc/thread-self/status", "SigBlk:"), own_mask);
}
#endif

}  // namespace
}  // namespace arcline::test
