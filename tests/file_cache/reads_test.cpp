// Misses, read-ahead and what counts as a use, seen from a simulated disk.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "file_cache/rig.hpp"
#include "support/dice.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FILE_FORMS(Reads);

constexpr file_read_options no_fill{.fill_cache = false};

TYPED_TEST(Reads, ConcurrentMissesMakeOneDeviceReadEvenIfNothingCanBeKept) {
  for (const std::size_t capacity : {room_for(16), std::size_t{0}}) {
    rig<TypeParam> r(8 * block, {.capacity = capacity});
    r.disk.hold();
    const std::jthread releaser([&] {
      yield_until([&] { return r.files.stats().misses == 16; });
      r.disk.hold(false);
    });
    on_threads(16, [&](int thread) { r.read_blocks(3, 4, {.fill_cache = thread % 4 != 0}); });
    EXPECT_EQ(r.device_requests(), 1U);
    EXPECT_EQ(r.files.stats().entries, capacity == 0 ? 0U : 1U);
    EXPECT_TRUE(is_sound(r.files));
  }
}

TYPED_TEST(Reads, ALongReadsMissesGoOutAsOneRequestAroundItsHits) {
  rig<TypeParam> r(600 * block, {.read_ahead = 0});
  r.read_blocks(7, 8);
  const disk_log log(r.disk);
  EXPECT_TRUE(read_from(r.file, 100, 300 * block) == patterned(300 * block, 100));
  ASSERT_THAT(log.blocks(), ::testing::ElementsAre(0, 256));
  EXPECT_EQ(log.commands[0].size, 256 * block);
  EXPECT_EQ(r.files.stats().hits, 1U);
  EXPECT_EQ(r.files.stats().misses, 301U);
}

TYPED_TEST(Reads, AFailedReadReachesEveryWaiterAndIsNotCached) {
  rig<TypeParam> r(8 * block, {});
  r.disk.fail(disk_operation::read, 2 * block);
  r.disk.hold();
  {
    const std::jthread releaser([&] {
      yield_until([&] { return r.files.stats().misses == 3; });
      r.disk.hold(false);
    });
    on_threads(3, [&](int /*thread*/) {
      EXPECT_THAT([&] { return r.read_block(2); },
                  fails_with(std::errc::io_error, "cannot read \"table\""));
    });
  }
  EXPECT_EQ(r.files.stats().load_errors, 1U);
  EXPECT_THAT([&] { return read_from(r.file, 0, 8 * block); }, fails_with(std::errc::io_error));
  EXPECT_TRUE(is_sound(r.files));
  r.disk.set_script(nullptr);
  r.read_blocks(0, 8);
}

TYPED_TEST(Reads, ASequentialReaderIsServedByFewLongAsyncReadsAndNothingIsReadTwice) {
  for (const bool fill : {true, false}) {
    rig<TypeParam> r(2000 * block, {.capacity = room_for(1024)});
    for (std::uint64_t offset = 0; offset < 2000 * block; offset += 1000) {
      const bytes got = read_from(r.file, offset, 1000, {.fill_cache = fill});
      ASSERT_TRUE(got == patterned(1000, offset));
    }
    const file_cache_stats stats = r.files.stats();
    EXPECT_EQ(stats.read_bytes, 2000 * block);
    EXPECT_EQ(stats.prefetches, 1997U);
    EXPECT_EQ(stats.prefetch_hits, 1997U);
    EXPECT_EQ(stats.misses, 2000U);
    EXPECT_EQ(stats.prefetch_wasted, 0U);
    EXPECT_EQ(stats.entries == 0, !fill);
    EXPECT_EQ(r.device_requests(), 3U);
    EXPECT_LT(r.device_requests(io_class::async_read), 2000U / 12);
    EXPECT_TRUE(is_sound(r.files));
  }
}

TYPED_TEST(Reads, ReadAheadSurvivesACacheThatIsFullOfHotBlocks) {
  rig<TypeParam> r(3100 * block, {.capacity = room_for(1024)});
  for (int round = 0; round < 4; ++round) r.read_blocks(0, 980);
  r.settle();
  const std::uint64_t before = r.files.stats().read_bytes;
  r.read_blocks(1100, 3100);
  EXPECT_EQ(r.files.stats().read_bytes - before, 2000 * block);
  const std::uint64_t hits = r.files.stats().hits;
  r.read_blocks(0, 980, no_fill);
  EXPECT_GT(r.files.stats().hits - hits, 880U) << "the scan flushed little";
}

TYPED_TEST(Reads, RandomReadsAndSingleLongOnesReadNothingElse) {
  rig<TypeParam> r(4096 * block, {.capacity = room_for(1024)});
  dice random(1);
  for (int step = 0; step < 2000; ++step) {
    const auto number = static_cast<std::uint64_t>(random.below(4096));
    r.read_blocks(number, number + 1);
  }
  r.settle();
  EXPECT_LT(r.files.stats().prefetches, 20U);

  rig<TypeParam> other(2000 * block, {});
  EXPECT_TRUE(read_from(other.file, 0, 1000 * block) == patterned(1000 * block));
  other.settle();
  EXPECT_EQ(other.files.stats().read_bytes, 1000 * block);
}

TYPED_TEST(Reads, AReaderWhoNeedsQueuedReadAheadPromotesItAndItIsReadOnce) {
  rig<TypeParam> r(64 * block, {.queue = {.async_read = {1, 1}}});
  r.disk.catch_next(io_direction::read);
  std::jthread background([&] { r.read_blocks(40, 41, {.kind = io_class::async_read}); });
  r.disk.await_catch();  // It has the class's only slot.

  r.read_blocks(0, 3);
  EXPECT_EQ(r.file.queue_stats()[io_class::async_read].outstanding, 1U + 6U);
  r.read_blocks(3, 4);
  EXPECT_EQ(r.file.queue_stats().promoted, 6U);
  EXPECT_EQ(r.device_requests(), 3U + 1U);
  EXPECT_EQ(r.files.stats().prefetch_hits, 1U);
  r.disk.release();
  background.join();
  r.settle();
  EXPECT_EQ(r.files.stats().read_bytes, r.files.stats().loads * block);
}

TYPED_TEST(Reads, ReadAheadThatFailedIsReadAgainOnDemand) {
  rig<TypeParam> r(64 * block, {});
  r.disk.fail(disk_operation::read, 3 * block);
  r.read_blocks(0, 3);
  r.settle();
  EXPECT_EQ(r.files.stats().load_errors, 6U);
  r.disk.set_script(nullptr);
  r.read_blocks(3, 64);
}

TYPED_TEST(Reads, AbandonedReadAheadIsBoundedAndNeverEntersTheLists) {
  rig<TypeParam> r(4000 * block, {.capacity = room_for(320)});
  for (std::uint64_t start = 0; start < 4000; start += 50) {
    r.read_blocks(start, start + 3);
    r.file.prefetch((start + 3) * block, 6 * block);  // A reader that stops so often gets little.
    r.settle();
    ASSERT_LE(r.files.stats().prefetch_size, room_for(20));
  }
  const file_cache_stats stats = r.files.stats();
  EXPECT_EQ(stats.entries, 80U * 3);
  EXPECT_EQ(stats.prefetches, 80U * 6);
  EXPECT_EQ(stats.prefetch_wasted, stats.prefetches - 20);
  EXPECT_EQ(stats.recent.ghosts, 0U);
  EXPECT_TRUE(is_sound(r.files));
  r.files.flush();
  EXPECT_EQ(r.files.stats().weight, 0U);
}

TYPED_TEST(Reads, ReadAheadThatIsCancelledInTheQueueStaysCountedAndIsBounded) {
  for (const std::size_t prefetched : {20U, 1000U}) {
    rig<TypeParam> r(64 * block,
                     {.capacity = room_for(16 * prefetched), .queue = {.async_read = {1, 1}}});
    r.disk.catch_next(io_direction::read);
    std::jthread background([&] { r.read_blocks(63, 64, {.kind = io_class::async_read}); });
    r.disk.await_catch();
    for (int round = 0; round < 100; ++round) {
      const auto other = r.files.open(r.disk.create_file(), open_mode::read_write);
      other.truncate(64 * block);
      for (std::size_t number = 0; number < 3; ++number) read_from(other, number * block, block);
    }
    const std::size_t queued = std::min<std::size_t>(prefetched, std::size_t{64} * 6);
    EXPECT_EQ(r.file.queue_stats()[io_class::async_read].outstanding, 1 + queued);
    EXPECT_EQ(r.files.stats().prefetch_size, room_for(queued));
    r.disk.release();
    background.join();
    r.settle();
    EXPECT_EQ(r.files.stats().prefetch_size, 0U);
  }
}

TYPED_TEST(Reads, ReadAheadThatIsStuckDoesNotKeepOtherPrefetchedBlocksFromBeingDropped) {
  rig<TypeParam> r(1000 * block, {.capacity = room_for(320)});
  r.read_blocks(0, 3, no_fill);
  r.settle();
  r.disk.catch_next(io_direction::read);
  r.read_blocks(3, 6, no_fill);
  r.disk.await_catch();
  for (std::uint64_t number = 100; number < 1000; number += 3) {
    read_from(r.file, number * block, 10, no_fill);
    ASSERT_LE(r.files.stats().prefetch_size, room_for(20));
  }
  const std::uint64_t before = r.device_requests();
  read_from(r.file, (997 * block) + 10, 10, no_fill);
  EXPECT_EQ(r.device_requests(), before);
  r.disk.release();
}

TYPED_TEST(Reads, OnlyComingBackToABlockProtectsItFromAScan) {
  rig<TypeParam> r(1000 * block, {.capacity = room_for(128)});
  // Whatever lands in frequent while a cache first fills would be safe in any case.
  r.read_blocks(200, 400);
  const auto walk = [&](std::uint64_t number, bool backwards) {
    for (std::size_t step = 0; step < 16; ++step) {
      read_from(r.file, (number * block) + (256 * (backwards ? 15 - step : step)), 200);
    }
  };
  walk(10, false);
  walk(20, true);
  for (std::size_t at = 0; at < block; at += 256) r.file.write((1000 * block) + at, filled(256, 1));
  for (int again = 0; again < 4; ++again) {
    read_from(r.file, (30 * block) + 100, 10);
    read_from(r.file, 40 * block, block, {.fill_cache = again == 0});
  }
  r.read_blocks(500, 900);

  const auto is_cached = [&](std::uint64_t number) {
    const std::uint64_t before = r.files.stats().hits;
    return r.file.pin(number * block) && r.files.stats().hits > before;
  };
  EXPECT_TRUE(is_cached(30));
  for (const std::uint64_t number : {10U, 20U, 40U, 1000U}) {
    EXPECT_FALSE(is_cached(number)) << number;
  }
}

TYPED_TEST(Reads, ACallsClassIsTheQueuesAndAWrongOneIsRefusedEvenOnAHit) {
  rig<TypeParam> r(64 * block, {});
  r.read_blocks(0, 64, {.kind = io_class::scrub});
  r.settle();
  EXPECT_EQ(r.file.queue_stats()[io_class::scrub].bytes, 64 * block);
  r.file.write(0, filled(block, 1), {.kind = io_class::async_write});
  EXPECT_EQ(r.file.queue_stats()[io_class::async_write].bytes, block);
  EXPECT_THROW(static_cast<void>(r.read_block(0, {.kind = io_class::sync_write})),
               std::invalid_argument);
  EXPECT_THROW(static_cast<void>(r.file.pin(0, {.kind = io_class{9}})), std::invalid_argument);
  EXPECT_THROW(r.file.write(0, filled(1, 1), {.kind = io_class::scrub}), std::invalid_argument);
}

TYPED_TEST(Reads, APinIsTheCachesOwnMemoryAndOutlastsEverything) {
  rig<TypeParam> r((2 * block) + 10, {.capacity = room_for(4)});
  auto missed = r.file.pin(block + 5);
  auto hit = r.file.pin(block);
  auto unfilled = r.file.pin((2 * block) + 3, no_fill);
  EXPECT_EQ(missed.data(), hit.data() + 5);
  EXPECT_FALSE(r.file.pin((2 * block) + 10));

  r.file.write(0, filled(3 * block, 9));
  r.file.truncate(0);
  r.files.flush();
  r.files.set_capacity(0);
  r.file.close();
  r.files.reclaim();
  EXPECT_TRUE(missed.size() == block - 5 && has_pattern(missed.bytes(), block + 5));
  EXPECT_TRUE(hit.size() == block && has_pattern(hit.bytes(), block));
  EXPECT_TRUE(unfilled.size() == 7 && has_pattern(unfilled.bytes(), (2 * block) + 3));
  for (auto* const each : {&missed, &hit, &unfilled}) each->reset();
  EXPECT_FALSE(hit);
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(Reads, AllFilesShareOneBudgetWithTheBookkeepingInIt) {
  rig<TypeParam> r(100 * block, {.capacity = 100 * block, .read_ahead = 0});
  const auto other = r.files.open(r.disk.create_file(), open_mode::read_write);
  other.write(0, filled(100 * block, 1));
  r.read_blocks(0, 100);
  EXPECT_EQ(r.files.stats().entries, 94U);
  EXPECT_EQ(r.files.weight(), room_for(94));
  r.files.set_capacity(room_for(10));
  EXPECT_EQ(r.files.stats().entries, 10U);
  EXPECT_TRUE(is_sound(r.files));
}

}  // namespace
}  // namespace arcline::test
