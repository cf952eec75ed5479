// Requests that go past the scheduler, and the change to and from a backlog.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <system_error>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "support/dice.hpp"
#include "support/settings.hpp"
#include "support/threads.hpp"
#include "vdev_queue/manual_device.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using enum io_class;

/// A queue whose bypass is open, and whose file has been written.
class Bypass : public ::testing::Test {
 protected:
  Bypass() { EXPECT_EQ(queue.write(0, bytes.block_at(0)), io_result{block}); }

  void submit(io_class kind, std::uint64_t number) {
    if (detail::direction_of(kind) == io_direction::read) {
      queue.submit_read(number * block, bytes.block_at(1), kind, ignore);
    } else {
      queue.submit_write(number * block, bytes.block_at(0), kind, ignore);
    }
  }

  /// Of so many requests, one at a time.
  std::uint64_t bypassed_of(int requests, io_class kind) {
    const std::uint64_t before = queue.stats().bypassed;
    for (; requests > 0; --requests) {
      submit(kind, 0);
      disk.step();
    }
    return queue.stats().bypassed - before;
  }

  aligned_bytes bytes{2 * block};
  simulated_disk disk{{.seek_time = 1ms, .sync_time = 1ms, .file_size = 1U << 30U}};
  simulated_queue<default_policy> queue{disk};
};

TEST_F(Bypass, EveryClassButScrubUsesIt) {
  for (const io_class kind : {sync_read, sync_write, async_read, async_write}) {
    EXPECT_EQ(bypassed_of(10, kind), 10U) << to_string(kind);
  }
  EXPECT_EQ(bypassed_of(100, scrub), 0U);
}

TEST_F(Bypass, WhatIsInFlightOnItIsInEveryCount) {
  for (std::uint64_t number = 0; number < 2; ++number) submit(async_write, 2 * number);
  const vdev_stats stats = queue.stats();
  EXPECT_EQ(stats[async_write].active, 2U);
  EXPECT_EQ(stats[async_write].outstanding, 2U);
  EXPECT_EQ(stats.dirty_bytes, 2 * block);
  queue.drain();
  EXPECT_EQ(queue.stats()[async_write].bypassed, 2U);
  EXPECT_EQ(queue.stats().active + queue.stats().outstanding + queue.stats().dirty_bytes, 0U);
}

TEST_F(Bypass, PastTheLimitRequestsQueueSortAndMergeAndThenItOpensAgain) {
  const disk_log log(disk);
  for (const std::uint64_t number : {100U, 200U, 7U, 5U, 6U, 4U, 1U}) submit(async_write, number);
  EXPECT_EQ(queue.stats().active, 2U);
  queue.drain();
  EXPECT_THAT(log.blocks(), ::testing::ElementsAre(100, 200, 1, 4));
  EXPECT_EQ(log.commands.back().size, 4 * block);

  EXPECT_EQ(bypassed_of(10, async_write), 0U) << "a backlog may be about to come again";
  bypassed_of(30, async_write);
  EXPECT_EQ(bypassed_of(10, async_write), 10U);
}

TEST_F(Bypass, RequestsThatAreSubmittedTogetherLeaveItOpen) {
  queue.submit_together([&] {
    submit(sync_read, 0);
    submit(sync_read, 1);
  });
  queue.submit_together([&] { submit(sync_read, 100); });
  queue.drain();
  EXPECT_EQ(queue.stats()[sync_read].merged, 1U);
  EXPECT_EQ(queue.stats()[sync_read].bypassed, 1U);
}

TEST_F(Bypass, ASyncCoversItsWritesWhetherTheyHaveEndedOrNot) {
  fill_with_pattern(bytes.block_at(0));
  std::uint64_t number = 0;
  for (const bool has_ended : {true, false, true}) {
    bypassed_of(40, sync_write);
    const std::uint64_t before = queue.stats().bypassed;
    submit(sync_write, ++number);
    if (has_ended) queue.drain();
    EXPECT_FALSE(queue.sync());
    EXPECT_EQ(queue.stats().bypassed, before + 1);
    disk.cut_power();
    EXPECT_EQ(queue.read(number * block, bytes.block_at(1)), io_result{block});
    EXPECT_TRUE(has_pattern(bytes.block_at(1)));
  }
}

TEST_F(Bypass, AFilesFirstWriteSinceItsSyncIsNotMissed) {
  EXPECT_FALSE(queue.sync());
  bypassed_of(40, sync_read);
  EXPECT_EQ(bypassed_of(1, sync_write), 0U);
  EXPECT_EQ(bypassed_of(1, sync_write), 1U);
  EXPECT_FALSE(queue.sync());
  EXPECT_EQ(queue.stats().syncs, 2U);
}

TEST_F(Bypass, AWriteThatFailsOnItIsReportedBySync) {
  disk.set_script([](const disk_command& command) {
    return disk_fault{command.operation == disk_operation::write ? std::errc::io_error
                                                                 : std::errc{}};
  });
  EXPECT_EQ(bypassed_of(1, async_write), 1U);
  EXPECT_EQ(queue.sync(), std::errc::io_error);
}

TEST_F(Bypass, AFileThatIsBeingWrittenOnItIsNotForgotten) {
  submit(sync_write, 0);
  queue.forget(disk.default_file());
  EXPECT_FALSE(queue.sync());
  EXPECT_EQ(queue.stats().syncs, 1U);
}

TEST(BypassedStream, StarvesNoRequestInsideTheDevice) {
  // Each request of the stream takes 10 ms, and there are never so many that one is queued.
  simulated_disk disk(
      {.bytes_per_second = 100 * block, .prefers_sequential = true, .file_size = 1U << 30U});
  const aligned_bytes into(block);
  bool is_done = false;
  simulated_queue<default_policy> queue(disk);
  std::uint64_t next = 0;
  const auto go_on = [&] {
    while (queue.stats().outstanding < 5)
      queue.submit_read(block * next++, into.all(), sync_read, ignore);
    disk.step();
  };
  while (next < 20) go_on();
  queue.submit_read(1U << 29U, into.all(), sync_read, [&](io_result) { is_done = true; });
  while (!is_done && next < 1'000) go_on();
  EXPECT_LE(next, 20U + 60) << "those that fit in max_age, and a few";
  EXPECT_GT(queue.stats().bypassed, 50U);
  queue.drain();
}

/// The single-lock form has no bypass, so it shows what the scheduler would have done.
TEST(BypassedRequests, AreAsManyInEachClassAsTheSchedulerWouldHaveInFlight) {
  const vdev_options options{
      .sync_read = {2, 4}, .sync_write = {1, 2}, .max_active = 9, .merge_limit = 0, .max_age = 1h};
  manual_device first_disk;
  manual_device second_disk;
  vdev_queue<manual_device, single_lock_policy> scheduled(first_disk, options);
  vdev_queue<manual_device, default_policy> bypassing(second_disk, options);
  const aligned_bytes bytes(block);
  dice random(test_seed());
  for (int round = 0; round < 2'000; ++round) {
    for (int left = 1 + random.below(round % 50 == 0 ? 30 : 2); left > 0; --left) {
      const io_class kind =
          io_classes.at(static_cast<std::size_t>(random.below(round % 50 == 0 ? 5 : 4)));
      const auto submit = [&](auto& queue) {
        return detail::direction_of(kind) == io_direction::read
                   ? queue.submit_read(0, bytes.all(), kind, ignore)
                   : queue.submit_write(0, bytes.all(), kind, ignore);
      };
      submit(scheduled);
      submit(bypassing);
      for (const io_class each : io_classes) {
        EXPECT_EQ(bypassing.stats()[each].active, scheduled.stats()[each].active)
            << to_string(each);
      }
    }
    first_disk.finish_all();
    second_disk.finish_all();
    ASSERT_FALSE(HasFailure()) << "in round " << round;
  }
  EXPECT_GT(bypassing.stats().bypassed, 500U);
}

TEST(NullDevice, ThreadsThatFloodItAreAllAnsweredInFull) {
  null_device device;
  vdev_queue queue(device);
  on_threads(4, [&](int thread) {
    std::vector<std::byte> bytes(10, std::byte{7});
    for (int step = 0; step < 2'000; ++step) {
      queue.submit_write(step, bytes, async_write, ignore);
      ASSERT_EQ(queue.read(step, bytes), io_result{10});
      ASSERT_TRUE(thread != 0 || step % 100 != 0 || !queue.sync());
    }
    EXPECT_THAT(bytes, ::testing::Each(std::byte{7}));
    queue.drain();
  });
  EXPECT_EQ(queue.stats().bytes, 160'000U);
  EXPECT_EQ(queue.stats().outstanding + queue.stats().active + queue.stats().dirty_bytes, 0U);
}

}  // namespace
}  // namespace arcline::test
