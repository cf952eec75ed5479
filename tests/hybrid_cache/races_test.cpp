#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "hybrid_cache/support.hpp"
#include "support/dice.hpp"
#include "support/inspector.hpp"
#include "support/scratch_directory.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

/// Runs `write` while the next request of that direction, which `call` makes, is held.
void while_held(recording_disk& disk, io_direction direction, std::invocable auto call,
                std::invocable auto write) {
  disk.catch_next(direction);
  const std::jthread other(call);
  disk.await_catch();
  write();
  disk.release();
}

TEST(HybridRaces, AWriteWinsOverAReadOfL2) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  put_all(hybrid, 0, 2);
  EXPECT_FALSE(hybrid.flush());
  while_held(
      disk, io_direction::read, [&] { static_cast<void>(hybrid.get(0)); },
      [&] { hybrid.erase(0); });
  while_held(
      disk, io_direction::read, [&] { static_cast<void>(hybrid.get(1)); },
      [&] { hybrid.put(1, "new"); });
  EXPECT_EQ(text_in(hybrid, 0) + text_in(hybrid, 1), "new");
}

TEST(HybridRaces, WritesAndEvictionDoNotWaitForABatchAndWinOverIt) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(32 * kib), disk);
  for (std::uint64_t key = 0; key < 300; ++key) hybrid.put(key, value_of(key));
  while_held(
      disk, io_direction::write, [&] { hybrid.feed_l2(); },
      [&] {
        for (std::uint64_t key = 0; key < 300; key += 2) hybrid.erase(key);
        for (std::uint64_t key = 1000; key < 1300; ++key)
          hybrid.put(key, std::string(40 * kib, 'x'));
        EXPECT_GT(hybrid.stats().l2_rejections, 0U);
        EXPECT_LT(hybrid.stats().l2_queued_size, 9 * mib);
      });
  restarted later(disk, by_hand());
  for (std::uint64_t key = 0; key < 300; key += 2)
    ASSERT_FALSE(hybrid.get(key) || later.hybrid.get(key));
  EXPECT_GT(count_served(later.hybrid, 0, 300), 50U);
}

TEST(HybridRaces, ConcurrentMissesShareOneReadAndThenOneLoad) {
  for (const bool read_fails : {false, true}) {
    recording_disk disk;
    modelled_hybrid hybrid(by_hand(), disk);
    hybrid.put(1, "stored");
    EXPECT_FALSE(hybrid.flush());
    if (read_fails) disk.fail(disk_operation::read);
    std::atomic<int> loads = 0;
    disk.hold();
    on_threads(7, [&](int thread) {
      if (thread == 0) {
        yield_until([&] { return hybrid.stats().joined_loads == 5; });
        disk.hold(false);
      } else if (thread % 2 == 0) {
        const std::string got = text_in(hybrid, 1);
        EXPECT_EQ(got, read_fails ? "" : "stored");
      } else {
        const auto got =
            hybrid.get_or_load(1, [&](std::uint64_t /*key*/) { return ++loads, "loaded"; });
        EXPECT_EQ(*got, read_fails ? "loaded" : "stored");
      }
    });
    EXPECT_EQ(hybrid.l2_queue_stats()[io_class::sync_read].requests, 1U);
    EXPECT_EQ(loads, read_fails ? 1 : 0);
  }
}

/// A cache whose wall clock runs a test's code once. It is read as a value is encoded: after RAM
/// has evicted it and before it is queued, or after the feed has chosen it and before it is
/// appended.
class HybridInterleavings : public ::testing::Test {
 protected:
  HybridInterleavings() : hybrid(options(), disk) { hybrid.put(1, "old"); }

  hybrid_options options() {
    hybrid_options chosen = by_hand();
    chosen.expire_after_write = std::chrono::hours(1);
    chosen.wall_clock = [this] {
      if (meanwhile) std::jthread(std::exchange(meanwhile, nullptr)).join();
      return std::chrono::system_clock::now();
    };
    return chosen;
  }

  void evict_all() { inside::levels(hybrid).ram.flush(); }

  void expect_on_every_level(const std::string& value) {
    EXPECT_FALSE(meanwhile);
    restarted later(disk, options());
    EXPECT_NE(text_in(later.hybrid, 1), "old");
    EXPECT_FALSE(hybrid.flush());
    EXPECT_EQ(text_in(hybrid, 1), value);
  }

  std::function<void()> meanwhile;
  recording_disk disk;
  modelled_hybrid hybrid;
};

TEST_F(HybridInterleavings, AnErasureWinsOverAValueInTransit) {
  meanwhile = [&] { hybrid.erase(1); };
  evict_all();
  expect_on_every_level("");
}

TEST_F(HybridInterleavings, ALoadWinsOverAValueInTransit) {
  meanwhile = [&] { hybrid.get_or_load(1, [](std::uint64_t /*key*/) { return "new"; }); };
  evict_all();
  hybrid.feed_l2();
  expect_on_every_level("new");
}

TEST_F(HybridInterleavings, AClearWinsOverAValueInTransit) {
  meanwhile = [&] { hybrid.clear(); };
  evict_all();
  expect_on_every_level("");
}

TEST_F(HybridInterleavings, APutWinsOverAValueThatTheFeedHasChosen) {
  meanwhile = [&] { hybrid.put(1, "new"); };
  hybrid.feed_l2();
  expect_on_every_level("new");
}

/// Runs a test's code as it becomes a value: after the key is erased on L2, and before RAM is
/// written.
struct slow_value {
  explicit operator std::string() const { return std::jthread(meanwhile).join(), "new"; }

  std::function<void()> meanwhile;
};

TEST_F(HybridInterleavings, TheOldValueIsNotFedDuringAPut) {
  hybrid.put(1, slow_value{[&] { hybrid.feed_l2(); }});
  expect_on_every_level("new");
}

TEST_F(HybridInterleavings, NorIsItQueued) {
  hybrid.put(1, slow_value{[&] { evict_all(); }});
  hybrid.feed_l2();
  expect_on_every_level("new");
}

TEST_F(HybridInterleavings, AValueThatRamRejectsIsNotQueuedOverALaterWrite) {
  meanwhile = [&] { hybrid.put(1, "new"); };
  hybrid.set_capacity(64 * kib);
  hybrid.put(1, std::string(100 * kib, 'x'));
  expect_on_every_level("new");
}

TEST_F(HybridInterleavings, NorBesideALoadThatBeganMeanwhile) {
  modelled_hybrid::load_step step;
  meanwhile = [&] { step = hybrid.begin_load(1); };
  hybrid.set_capacity(64 * kib);
  hybrid.put(1, std::string(100 * kib, 'x'));
  step.ticket.complete("new");
  expect_on_every_level("new");
}

TEST(HybridThreads, CallbacksMayWaitForReadsThatNoThreadHasTakenYet) {
  constexpr std::uint64_t half = detail::task_threads::most_threads + 10;
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  put_all(hybrid, 0, 2 * half);
  EXPECT_FALSE(hybrid.flush());
  std::atomic<std::uint64_t> served = 0;
  std::vector<load_waiter> waiters;
  waiters.reserve(2 * half);
  disk.hold();
  for (std::uint64_t key = 0; key < 2 * half; ++key) {
    waiters.push_back(hybrid.begin_get(key).pending.on_ready([&, key] {
      const std::uint64_t later = half + (key % half);
      const auto found = key % 2 == 0
                             ? hybrid.get(later)
                             : hybrid.get_or_load(later, [](std::uint64_t /*key*/) { return ""; });
      EXPECT_EQ(*found, value_of(later));
      ++served;
    }));
  }
  disk.hold(false);
  yield_until([&] { return served == 2 * half; });
}

TEST(HybridThreads, ACallbackThatWaitsDoesNotHoldUpThoseOfOtherReads) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  put_all(hybrid, 0, 200);
  EXPECT_FALSE(hybrid.flush());
  auto outer = hybrid.begin_load(1000);
  std::atomic<int> others = 199;
  std::vector<load_waiter> waiters;
  disk.hold();
  waiters.push_back(hybrid.begin_get(0).pending.on_ready([&] {
    EXPECT_EQ(*hybrid.get_or_load(1000, [](std::uint64_t /*key*/) { return ""; }), "last");
  }));
  for (std::uint64_t key = 1; key < 200; ++key) {
    waiters.push_back(hybrid.begin_get(key).pending.on_ready([&] { --others; }));
  }
  disk.hold(false);
  yield_until([&] { return others == 0; });
  outer.ticket.complete("last");
}

TEST(HybridRaces, AValueThatRamCannotHoldReachesL2WhileItIsRead) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(64 * kib, 8 * mib), disk);
  hybrid.put(1, std::string(100 * kib, 'x'));
  auto& queue = inside::levels(hybrid).queue;
  const auto chosen = queue.peek(UINT64_MAX);
  EXPECT_TRUE(hybrid.get(1));
  EXPECT_TRUE(queue.has(*chosen.at(0))) << "the feed would erase what it has just appended";
  hybrid.put(1, std::string(100 * kib, 'y'));
  EXPECT_FALSE(queue.has(*chosen.at(0)));
}

TEST(HybridThreads, NoReadSeesAValueOlderThanAWriteThatHadReturned) {
  constexpr std::uint64_t keys = 300;
  const scratch_directory scratch;
  const hybrid_options options{
      .capacity = 48 * kib, .l2_path = scratch.path / "l2", .l2_size = 256 * kib};
  std::array<std::mutex, keys> turns;
  std::array<std::atomic<std::uint64_t>, keys> at_origin{};
  std::array<std::atomic<std::uint64_t>, keys> finished{};
  const auto load = [&](std::uint64_t key) { return value_of(key, at_origin.at(key), 500); };
  const auto check = [&](std::uint64_t key, std::uint64_t least, const real_hybrid::handle& got) {
    if (!got) return;
    const std::uint64_t version = std::stoull(*got);
    EXPECT_TRUE(version >= least && *got == value_of(key, version, 500))
        << got->substr(0, 20) << ", after " << least;
  };
  for (int run = 0; run < 2; ++run) {
    real_hybrid hybrid(options);
    on_threads(6, [&](int thread) {
      dice random((10 * run) + thread);
      for (int step = 0; step < 2500; ++step) {
        const std::uint64_t key = random.below(step % 2 == 0 ? keys : 10);
        const std::uint64_t least = finished.at(key);
        const int kind = random.below(200);
        if (kind < 40) {
          const std::lock_guard turn(turns.at(key));
          ++at_origin.at(key);
          kind < 30 ? static_cast<void>(hybrid.put(key, load(key)))
                    : static_cast<void>(hybrid.erase(key));
          ++finished.at(key);
        } else if (kind < 100) {
          check(key, least, hybrid.get(key));
        } else if (kind < 130) {
          const auto begun = hybrid.begin_get(key);
          check(key, least, begun.pending ? begun.pending.get() : begun.hit.share());
        } else if (kind < 195) {
          const auto got = hybrid.get_or_load(key, load);
          EXPECT_TRUE(got);
          check(key, least, got);
        } else if (kind < 199) {
          hybrid.feed_l2();
        } else if (step % 16 == 0) {
          hybrid.clear();
        } else {
          hybrid.set_capacity((32 + random.below(32U)) * kib);
        }
      }
    });
    EXPECT_GT(hybrid.stats().l2_hits, 100U);
    EXPECT_EQ(hybrid.stats().l2_cksum_bad + hybrid.stats().l2_io_error, 0U);
  }
}

TEST(HybridThreads, TheFeedThreadGoesOnWithValuesThatTheRateHasHeldBack) {
  recording_disk disk;
  modelled_hybrid hybrid({.l2_size = mib, .l2_write_rate = 20 * kib}, disk);
  put_all(hybrid, 0, 100);
  yield_until([&] { return hybrid.stats().l2_write_bytes == 10'000; });
  EXPECT_GT(hybrid.stats().l2_writes_done, 1U);
}

TEST(HybridThreads, TheFeedThreadWritesEvictedValuesAndThenThoseThatStayInRam) {
  const scratch_directory scratch;
  real_hybrid hybrid({.capacity = 128 * kib, .l2_path = scratch.path / "l2", .l2_size = 4 * mib});
  for (std::uint64_t key = 0; key < 1500; ++key) hybrid.put(key, value_of(key));
  yield_until([&] { return hybrid.stats().l2_write_bytes == 150'000; });
  EXPECT_GT(hybrid.stats().entries, 100U);
  EXPECT_EQ(count_served(hybrid, 0, 1500), 1500U);
}

}  // namespace
}  // namespace arcline::test
