// Order, merging and promotion, seen from a simulated disk.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <new>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using enum io_class;
using ::testing::Each;
using ::testing::ElementsAre;

ARCLINE_SUITE_FOR_BOTH_INTAKES(Scheduling);

constexpr std::uint64_t far = std::uint64_t{1} << 40U;

TYPED_TEST(Scheduling, WhatIsSubmittedTogetherMergesOnAnIdleDeviceEvenIfTheSubmitterThrows) {
  simulated_disk disk({.file_size = 8 * block});
  simulated_queue<TypeParam> queue(disk, {.max_queued_requests = 2});
  const aligned_bytes into(8 * block);
  const auto submit = [&](std::size_t number) {
    queue.submit_read(number * block, into.block_at(number), sync_read, ignore);
  };
  const auto submissions = [&] {
    submit(2);
    queue.submit_together([&] { submit(0); });
    submit(1);
    EXPECT_EQ(queue.read(0, into.block_at(7)).error, io_errc::in_callback);
    throw std::bad_alloc();
  };
  EXPECT_THROW(queue.submit_together(submissions), std::bad_alloc);
  queue.drain();
  EXPECT_EQ(queue.stats().requests, 3U);
  EXPECT_EQ(queue.stats().device_requests, 1U);
}

TYPED_TEST(Scheduling, NoDeviceRequestPassesTheMergeLimitAndEachCallerGetsItsOwnBytes) {
  simulated_disk disk;
  simulated_queue<TypeParam> queue(disk, {.max_active = 1, .merge_limit = 8 * block});
  const aligned_bytes source(32 * block);
  fill_with_pattern(source.all());
  queue.write(0, source.all());
  const disk_log log(disk);

  const aligned_bytes into(33 * block);
  std::vector<int> calls;
  queue.submit_read(far, into.block_at(32), async_read, ignore);  // It holds the rest in the queue.
  for (const std::size_t number : {0U, 1U, 2U, 3U, 4U, 5U, 6U, 7U, 9U, 12U, 16U, 17U}) {
    calls.push_back(0);
    queue.submit_read(number * block, into.block_at(number), async_read,
                      [&, number, own = calls.size() - 1](io_result result) {
                        EXPECT_EQ(result, io_result{block});
                        EXPECT_TRUE(has_pattern(into.block_at(number), number * block));
                        ++calls[own];
                      });
  }
  queue.drain();
  EXPECT_THAT(calls, Each(1));
  EXPECT_THAT(log.blocks(), ElementsAre(far / block, 0, 9, 17));
  EXPECT_EQ(log.commands[1].size, 8 * block);
  EXPECT_EQ(log.commands[2].size, 8 * block);
  EXPECT_THAT(into.block_at(10), Each(std::byte{0})) << "a gap goes to nobody's buffer";

  const io_class_stats stats = queue.stats()[async_read];
  EXPECT_EQ(stats.requests, 13U);
  EXPECT_EQ(stats.device_requests, 4U);
  EXPECT_EQ(stats.merged, 9U);
  EXPECT_EQ(stats.bytes, 12 * block);
}

TYPED_TEST(Scheduling, APromotedReadGoesNextAndIsReadOnce) {
  simulated_disk disk({.file_size = far});
  const disk_log log(disk);
  simulated_queue<TypeParam> queue(disk, {.max_active = 1, .merge_limit = 10 * block});
  const aligned_bytes into(100 * block);
  std::vector<typename simulated_queue<TypeParam>::ticket> tickets(100);
  std::vector<int> calls(100);
  for (std::size_t number = 0; number < 100; ++number) {
    tickets[number] = queue.submit_read(number * block, into.block_at(number), async_read,
                                        [&, number](io_result) { ++calls[number]; });
  }
  EXPECT_TRUE(queue.promote(tickets[99]));
  EXPECT_FALSE(queue.promote(tickets[99])) << "promoted already";
  EXPECT_FALSE(queue.promote(tickets[0])) << "issued";
  disk.step();
  disk.step();
  EXPECT_THAT(log.blocks(), ElementsAre(0, 99));
  EXPECT_FALSE(queue.promote(tickets[5])) << "merged";
  EXPECT_FALSE(queue.promote(tickets[0])) << "done";

  queue.drain();
  EXPECT_THAT(calls, Each(1));
  EXPECT_EQ(queue.stats().bytes, 100 * block);
  EXPECT_EQ(log.commands.back().offset + log.commands.back().size, 99 * block);

  // The old tickets' storage now holds other requests.
  for (std::size_t number = 0; number < 100; ++number) {
    queue.submit_read(number * block, into.block_at(number), async_read, ignore);
  }
  simulated_queue<TypeParam> other(disk);
  EXPECT_FALSE(other.promote(queue.submit_read(0, into.block_at(0), scrub, ignore)));
  for (const auto& stale : tickets) EXPECT_FALSE(queue.promote(stale));
  EXPECT_FALSE(queue.promote({}));
  EXPECT_FALSE(queue.promote(queue.submit_write(0, into.block_at(0), async_write, ignore)));
  EXPECT_EQ(queue.stats().promoted, 1U);
  queue.drain();
}

/// With a sequential stream that never lets up, on a disk that always prefers it: how many of the
/// stream's requests complete before one distant request of the other class does.
template <class Policy>
int completions_before_the_odd_one(io_class stream, io_class odd) {
  // Each request of the stream takes 10 ms.
  simulated_disk disk(
      {.bytes_per_second = 100 * block, .prefers_sequential = true, .file_size = 2 * far});
  const aligned_bytes into(2 * block);
  std::uint64_t next = 0;
  int completions = 0;
  bool is_done = false;
  std::function<void()> feed;
  simulated_queue<Policy> queue(disk, {.merge_limit = 0});
  feed = [&] {
    queue.submit_read(block * next++, into.block_at(0), stream, [&](io_result) {
      if (!is_done && ++completions < 10'000) feed();
    });
  };
  for (int depth = 0; depth < 32; ++depth) feed();
  disk.run_for(1s);
  completions = 0;
  queue.submit_read(far, into.block_at(1), odd, [&](io_result) { is_done = true; });
  queue.drain();
  return completions;
}

TYPED_TEST(Scheduling, ADiskThatPrefersAStreamStarvesNobody) {
  // The three in flight, and one on credit.
  EXPECT_LE(completions_before_the_odd_one<TypeParam>(scrub, sync_read), 4);
  // Those that fit in `max_age`, and the ten in flight.
  EXPECT_LE(completions_before_the_odd_one<TypeParam>(sync_read, scrub), 60);
  EXPECT_LE(completions_before_the_odd_one<TypeParam>(sync_read, sync_read), 60 + 32);
}

TYPED_TEST(Scheduling, OverlappingRequestsAreNeitherMergedNorOrdered) {
  simulated_disk disk({.file_size = far});
  simulated_queue<TypeParam> queue(disk, {.max_active = 1});
  const std::vector<std::byte> ones(block, std::byte{1});
  const std::vector<std::byte> twos(block, std::byte{2});
  std::vector<std::byte> seen(block, std::byte{9});

  queue.submit_write(far, ones, async_write, ignore);
  queue.submit_write(100, ones, async_write, ignore);
  queue.submit_write(0, twos, async_write, ignore);
  queue.read(100, seen);
  EXPECT_THAT(seen, Each(std::byte{0})) << "the read overtakes both writes";
  queue.drain();
  queue.read(100, seen);
  EXPECT_THAT(seen, Each(std::byte{1})) << "and the earlier write lands last";
  EXPECT_EQ(queue.stats().merged, 0U);

  queue.submit_write(100, ones, async_write,
                     [&](io_result) { queue.submit_write(0, twos, async_write, ignore); });
  queue.drain();
  queue.read(0, seen);
  EXPECT_THAT(seen, Each(std::byte{2})) << "what follows a completion is after it";
}

TYPED_TEST(Scheduling, WritesToOneFileYieldToReadsOfAnother) {
  simulated_disk disk({.keeps_data = false, .file_size = far});
  const auto table = disk.create_file();
  const disk_log log(disk);
  simulated_queue<TypeParam> queue(disk);
  const aligned_bytes bytes(2 * block);
  for (std::uint64_t number = 0; number < 200; ++number) {
    queue.submit_write({table, 2 * number * block}, bytes.block_at(0), async_write, ignore);
  }
  EXPECT_EQ(queue.stats()[async_write].active, 2U);
  EXPECT_EQ(queue.stats()[async_write].outstanding, 200U);
  queue.read(0, bytes.block_at(1));
  ASSERT_EQ(log.commands.size(), 3U);
  EXPECT_EQ(log.commands[1].file, table.get());
  EXPECT_EQ(log.commands[2].file, disk.default_file().get());
  queue.drain();
}

TYPED_TEST(Scheduling, HistogramsSeparateTheWaitFromTheService) {
  simulated_disk disk({.seek_time = 1ms, .bytes_per_second = UINT64_MAX, .file_size = far});
  simulated_queue<TypeParam> queue(disk, {.max_active = 1, .merge_limit = 0});
  const aligned_bytes into(block);
  for (int request = 0; request < 10; ++request) queue.submit_read(0, into.all(), scrub, ignore);
  queue.drain();
  const io_class_stats stats = queue.stats()[scrub];
  EXPECT_EQ(stats.service.total, 10 * (1ms + 1ns));
  EXPECT_EQ(stats.wait.total, 45 * (1ms + 1ns));
  EXPECT_EQ(stats.service.percentile(50), 1'048'576ns);
  EXPECT_EQ(stats.wait.percentile(0), 1ns);
  EXPECT_EQ(stats.wait.percentile(100), 16'777'216ns);
  EXPECT_EQ(queue.stats()[sync_read].wait.percentile(99), 0ns);
}

}  // namespace
}  // namespace arcline::test
