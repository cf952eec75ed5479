// The second level, on simulated disks and with the feed run by hand.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/metrics.hpp>

#include "file_cache/rig.hpp"
#include "support/dice.hpp"

namespace arcline::test {
namespace {

using ::testing::HasSubstr;

ARCLINE_SUITE_FOR_BOTH_FILE_FORMS(L2);

constexpr std::size_t record_size =
    detail::l2_format::record_size(sizeof(detail::l2_block_key), block);

/// Room for at least that many blocks, with their keys and headers.
constexpr std::uint64_t l2_of(std::size_t blocks) { return (1 + (2 * blocks)) * block; }

/// Of the record with that number in the first segment.
constexpr std::uint64_t offset_of(std::size_t record) { return block + (record * record_size); }

file_cache_options with_l2(std::size_t blocks, std::uint64_t l2_size) {
  return {.capacity = room_for(blocks),
          .l2_size = l2_size,
          .l2_write_rate = UINT64_MAX,
          .read_ahead = 0};
}

/// Leaves these blocks on L2, and none in RAM.
template <class Form>
void move_to_l2(rig<Form>& r, std::uint64_t first, std::uint64_t end) {
  for (std::uint64_t number = first; number < end; ++number) {
    r.read_blocks(number, number + 1);
    ASSERT_EQ(r.files.feed_l2(), 1U);
    r.files.flush();
  }
}

TYPED_TEST(L2, OnceWarmItServesEveryMissOfAWorkingSetFourTimesRam) {
  rig<TypeParam> r(512 * block, with_l2(128, l2_of(1024)));
  dice random(1);
  const auto read_randomly = [&](int reads) {
    for (int step = 0; step < reads; ++step) {
      const auto number = static_cast<std::uint64_t>(random.below(512));
      r.read_blocks(number, number + 1);
      if (step % 4 == 0) r.files.feed_l2();
    }
  };
  read_randomly(5000);
  const file_cache_stats warm = r.files.stats();
  read_randomly(500);
  const file_cache_stats after = r.files.stats();
  EXPECT_GT(after.l2_hits - warm.l2_hits, 300U);
  EXPECT_LE(after.l2_misses - warm.l2_misses, 3U);
  EXPECT_EQ(after.l2_hits + after.l2_misses, after.loads);
  EXPECT_EQ(after.l2_write_bytes, after.l2_size) << "no block is written twice";
  EXPECT_LT(r.files.l2_queue_stats()[io_class::async_write].bytes, after.l2_write_bytes * 51 / 50);
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(L2, WhileRamFillsItTakesTheNewestBlocksAndThenTheColdest) {
  for (const bool is_full : {false, true}) {
    file_cache_options options = with_l2(64, l2_of(64));
    options.l2_write_rate = 1;  // One block is saved up, and the next takes an hour.
    options.sublists = 1;
    rig<TypeParam> r(100 * block, options);
    r.read_blocks(0, is_full ? 64 : 10);
    EXPECT_EQ(r.files.feed_l2(), 1U);
    EXPECT_EQ(r.files.feed_l2(), 0U);
    r.files.flush();
    // The first to fill lazy_arc's lists flow into frequent, and the last is recent's.
    const std::uint64_t coldest = std::same_as<TypeParam, lazy_files> ? 63 : 0;
    r.read_blocks(is_full ? coldest : 9, (is_full ? coldest : 9) + 1);
    EXPECT_EQ(r.files.stats().l2_hits, 1U);
  }
}

TYPED_TEST(L2, AWriteWithTheFeedStoppedHidesTheOldCopy) {
  rig<TypeParam> r((3 * block) + 10, with_l2(16, l2_of(16)));
  move_to_l2(r, 0, 3);
  read_from(r.file, 3 * block, 10);
  EXPECT_EQ(r.files.feed_l2(), 1U);
  r.files.flush();
  EXPECT_EQ(r.read_block(3), patterned(10, 3 * block));
  EXPECT_EQ(r.files.stats().l2_hits, 1U);

  r.file.write(0, filled(block, 2));
  r.file.write(block + 1, filled(1, 2), {.fill_cache = false});
  r.file.write(5 * block, filled(1, 2));
  r.files.flush();
  EXPECT_EQ(r.read_block(0), filled(block, 2));
  EXPECT_EQ(read_from(r.file, block + 1, 1), filled(1, 2));
  EXPECT_EQ(r.read_block(3).size(), block);
  r.file.truncate(2 * block);
  r.file.truncate(3 * block);
  EXPECT_EQ(r.read_block(2), filled(block, 0));
  EXPECT_EQ(r.files.stats().l2_hits, 1U);
  EXPECT_EQ(r.files.stats().l2_size, 0U);
}

TYPED_TEST(L2, AWriteWhileTheBlocksL2WriteIsHeldWins) {
  rig<TypeParam> r(4 * block, with_l2(16, l2_of(16)));
  r.read_blocks(0, 1);
  r.l2_disk.catch_next(io_direction::write);
  std::jthread feed([&] { r.files.feed_l2(); });
  r.l2_disk.await_catch();
  r.file.write(0, filled(block, 2));
  r.l2_disk.release();
  feed.join();
  r.files.flush();
  EXPECT_EQ(r.read_block(0), filled(block, 2));
  EXPECT_EQ(r.files.stats().l2_hits, 0U);
}

TYPED_TEST(L2, AWriteWhileTheBlocksL2ReadIsHeldWins) {
  rig<TypeParam> r(4 * block, with_l2(16, l2_of(16)));
  move_to_l2(r, 0, 1);
  r.l2_disk.catch_next(io_direction::read);
  std::jthread reader([&] { EXPECT_EQ(r.read_block(0), filled(block, 2)); });
  r.l2_disk.await_catch();
  r.file.write(0, filled(block, 2));
  r.files.flush();
  r.l2_disk.release();
  reader.join();
  EXPECT_EQ(r.read_block(0), filled(block, 2));
}

TYPED_TEST(L2, OverThreeLapsOnlyTheFlippedByteCountsAsCorruption) {
  rig<TypeParam> r(800 * block, with_l2(32, 1024 * kib));
  const std::uint64_t lap = r.files.stats().l2_capacity / block;
  EXPECT_GT(lap, 220U);
  move_to_l2(r, 0, lap);
  r.l2_disk.catch_next(io_direction::read);
  std::jthread reader([&] { r.read_blocks(7, 8); });
  r.l2_disk.await_catch();
  move_to_l2(r, lap, (3 * lap) - 1);  // Block 7 is in use, so it takes one place in the second lap.
  r.l2_disk.release();
  reader.join();
  EXPECT_EQ(r.files.stats().l2_evict_reading, 1U);
  EXPECT_EQ(r.files.stats().l2_reinserted, 1U);
  EXPECT_EQ(r.files.stats().l2_size, lap * block);
  EXPECT_EQ(r.l2_disk.size(*r.l2_disk.default_file()), 1024 * kib);

  {
    vdev_queue<simulated_disk> behind_its_back(r.l2_disk);
    bytes flipped(1);
    behind_its_back.read(offset_of(3) + 100, flipped);
    flipped[0] ^= std::byte{4};
    behind_its_back.write(offset_of(3) + 100, flipped);
  }
  r.read_blocks(0, 3 * lap);
  const file_cache_stats stats = r.files.stats();
  EXPECT_EQ(stats.l2_hits, lap - 1);
  EXPECT_EQ(stats.l2_cksum_bad, 1U);
  EXPECT_EQ(stats.l2_evict_reading, 1U);
  EXPECT_EQ(stats.l2_io_error, 0U);
}

TYPED_TEST(L2, TheIndexOfAHugeDeviceIsChargedAndCapped) {
  constexpr std::size_t capacity = room_for(32);
  rig<TypeParam> r(2500 * block, with_l2(32, 1000 * capacity));
  for (std::uint64_t number = 0; number < 2500; ++number) {
    r.read_blocks(number, number + 1);
    r.files.feed_l2();
    ASSERT_LE(r.files.weight(), capacity);
  }
  file_cache_stats stats = r.files.stats();
  EXPECT_LE(stats.l2_hdr_size, capacity / 4);
  EXPECT_EQ(stats.entries, (capacity - stats.l2_hdr_size) / room_for(1));
  EXPECT_EQ(stats.l2_capacity, capacity / 4 / 24 * block);
  EXPECT_LE(stats.l2_size, stats.l2_capacity);
  EXPECT_GE(stats.l2_size, stats.l2_capacity / 8 * 7);

  r.files.set_capacity(capacity / 4);
  stats = r.files.stats();
  EXPECT_LE(stats.l2_size, stats.l2_capacity);
  EXPECT_GE(stats.l2_size, stats.l2_capacity / 4 * 3);
  EXPECT_EQ(stats.entries, 6U);
  r.files.flush();
  r.read_blocks(0, 2500);
  EXPECT_EQ(r.files.stats().l2_hits, stats.l2_size / block);
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(L2, AScanReadsNeighboursOnL2Together) {
  rig<TypeParam> r(200 * block, with_l2(256, l2_of(4000)));
  r.read_blocks(0, 200);
  EXPECT_EQ(r.files.feed_l2(), 200U);
  r.files.flush();
  EXPECT_TRUE(read_from(r.file, 0, 200 * block) == patterned(200 * block));
  EXPECT_EQ(r.files.stats().l2_hits, 200U);
  EXPECT_LE(r.files.l2_queue_stats()[io_class::sync_read].device_requests, 4U);
}

TYPED_TEST(L2, CuttingAHugeSparseFileForgetsItsBlocksWithoutASearchForEach) {
  rig<TypeParam> r(4 * block, with_l2(16, l2_of(16)));
  r.file.truncate(std::uint64_t{1} << 61U);
  move_to_l2(r, 0, 4);
  r.file.truncate(block);
  r.file.truncate(4 * block);
  EXPECT_EQ(r.read_block(2), filled(block, 0));
  EXPECT_EQ(r.files.stats().l2_hits, 0U);
}

TYPED_TEST(L2, APinnedBlockThatIsInvalidatedDuringItsL2WriteLeavesNothingBehind) {
  rig<TypeParam> r(4 * block, with_l2(16, l2_of(16)));
  auto old = r.file.pin(0);
  r.l2_disk.catch_next(io_direction::write);
  std::jthread feed([&] { r.files.feed_l2(); });
  r.l2_disk.await_catch();
  r.file.invalidate();
  on_threads(2, [&](int /*thread*/) { r.read_blocks(0, 1); });
  EXPECT_NE(r.file.pin(0).data(), old.data());
  EXPECT_TRUE(has_pattern(old.bytes()));
  old.reset();
  r.l2_disk.release();
  feed.join();

  EXPECT_EQ(r.device_requests(), 2U);
  EXPECT_EQ(r.files.stats().entries, 1U);
  EXPECT_EQ(r.files.stats().l2_size, 0U);
  EXPECT_TRUE(is_sound(r.files));
  r.files.flush();
  EXPECT_EQ(r.files.stats().entries, 0U) << "nothing is still pinned";
}

// The three races of illumos 5497. The first: eviction meets a block that is being written.
TYPED_TEST(L2, EvictionDoesNotWaitForAWriteWhoseCopyIsReadOnlyAfterwards) {
  rig<TypeParam> r(200 * block, with_l2(16, l2_of(64)));
  r.read_blocks(0, 4);
  r.l2_disk.catch_next(io_direction::write);
  std::jthread feed([&] { EXPECT_EQ(r.files.feed_l2(), 4U); });
  r.l2_disk.await_catch();
  r.files.flush();
  EXPECT_EQ(r.files.stats().entries, 0U);
  r.read_blocks(100, 200);  // Their ghosts and their buffers go too.
  r.read_blocks(0, 1);
  EXPECT_EQ(r.files.stats().l2_read_bytes, 0U);
  r.l2_disk.release();
  feed.join();
  r.files.flush();
  r.read_blocks(0, 4);
  EXPECT_EQ(r.files.stats().l2_hits, 4U);
}

// The second: a block comes back into RAM during another batch, and must not be taken for part of
// it.
TYPED_TEST(L2, ABlockThatIsReloadedKeepsItsPlaceInTheRing) {
  rig<TypeParam> r(16 * block, with_l2(16, l2_of(16)));
  move_to_l2(r, 0, 2);
  r.read_blocks(2, 3);
  r.l2_disk.catch_next(io_direction::write);
  std::jthread feed([&] { r.files.feed_l2(); });
  r.l2_disk.await_catch();
  r.read_blocks(0, 1);
  r.l2_disk.fail(disk_operation::write);
  r.l2_disk.release();
  feed.join();
  r.l2_disk.set_script(nullptr);
  EXPECT_EQ(r.files.stats().l2_size, 2 * block) << "the failed batch lost only its own";
  EXPECT_EQ(r.files.feed_l2(), 0U);

  r.files.flush();
  const std::uint64_t before = r.files.stats().l2_hits;
  r.read_blocks(0, 3);
  EXPECT_EQ(r.files.stats().l2_hits, before + 2);
}

// The third: a batch ends while its blocks are locked, pinned, gone or replaced.
TYPED_TEST(L2, ABatchEndsForAllItsBlocksWhateverIsBeingDoneToThem) {
  rig<TypeParam> r(8 * block, with_l2(16, l2_of(32)));
  r.read_blocks(0, 5);
  r.l2_disk.catch_next(io_direction::write);
  std::jthread feed([&] { EXPECT_EQ(r.files.feed_l2(), 5U); });
  r.l2_disk.await_catch();
  auto pinned = r.file.pin(0);
  r.files.flush();
  r.file.invalidate(block, 1);
  r.disk.catch_next(io_direction::write);
  std::jthread writer([&] { r.file.write(2 * block, filled(block, 2)); });
  r.disk.await_catch();
  r.l2_disk.release();
  feed.join();
  r.disk.release();
  writer.join();
  pinned.reset();

  r.files.flush();
  r.read_blocks(0, 2);
  EXPECT_EQ(r.read_block(2), filled(block, 2));
  r.read_blocks(3, 5);
  EXPECT_EQ(r.files.stats().l2_hits, 3U);
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(L2, ErrorsFallBackOnTheFileAndADeadDeviceIsDropped) {
  rig<TypeParam> r(100 * block, with_l2(64, l2_of(128)));
  move_to_l2(r, 0, 100);
  r.l2_disk.fail(disk_operation::read, offset_of(10));
  r.read_blocks(0, 20);
  EXPECT_EQ(r.files.stats().l2_hits, 10U);
  EXPECT_EQ(r.files.stats().l2_io_error, 10U);
  EXPECT_FALSE(r.files.stats().l2_dropped);

  r.read_blocks(20, 100);
  EXPECT_EQ(r.files.feed_l2(), 0U);
  r.files.set_capacity(room_for(100));
  r.read_blocks(0, 100);
  const file_cache_stats stats = r.files.stats();
  EXPECT_TRUE(stats.l2_dropped);
  EXPECT_EQ(stats.l2_io_error, 32U);
  EXPECT_EQ(stats.l2_capacity + stats.l2_size + stats.l2_hdr_size, 0U);
  EXPECT_EQ(stats.entries, 100U) << "the index's memory is the blocks' again";
  EXPECT_THAT(to_kstat(stats), HasSubstr("\nl2_io_error                     4    32\n"));
  EXPECT_THAT(to_prometheus(stats, "db"),
              HasSubstr("\narcline_file_cache_l2_hits_total{file_cache=\"db\"} 10\n"));
}

TYPED_TEST(L2, ADeviceThatTakesNoWritesIsDroppedToo) {
  rig<TypeParam> r(100 * block, with_l2(64, l2_of(128)));
  r.l2_disk.fail(disk_operation::write, 0, std::errc::no_space_on_device);
  move_to_l2(r, 0, 32);
  r.read_blocks(0, 100);
  const file_cache_stats stats = r.files.stats();
  EXPECT_TRUE(stats.l2_dropped);
  EXPECT_EQ(stats.l2_writes_error, 32U);
  EXPECT_EQ(stats.l2_read_bytes + stats.l2_write_bytes, 0U);
}

TYPED_TEST(L2, OneReadMayComeFromRamL2AndTheFileAtOnce) {
  rig<TypeParam> r(30 * block, with_l2(64, l2_of(128)));
  move_to_l2(r, 10, 20);
  r.read_blocks(5, 6);
  r.l2_disk.fail(disk_operation::read, offset_of(9));
  EXPECT_TRUE(read_from(r.file, 0, 30 * block) == patterned(30 * block));
  EXPECT_EQ(r.files.stats().l2_hits, 9U);
  r.file.close();
  EXPECT_EQ(r.files.stats().l2_size, 0U);
}

}  // namespace
}  // namespace arcline::test
