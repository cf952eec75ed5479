// Writes against reads and faults, on a simulated disk.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "file_cache/rig.hpp"
#include "support/dice.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FILE_FORMS(Writes);

TYPED_TEST(Writes, AWriteIsCachedUnlessThatWouldTakeARead) {
  rig<TypeParam> r(8 * block, {.read_ahead = 0});
  r.read_blocks(6, 7);
  r.file.write(block / 2, filled(2 * block, 1));
  r.file.write(4 * block, filled(block, 2), {.fill_cache = false});
  r.file.write((6 * block) + 1, filled(2, 3), {.fill_cache = false});
  EXPECT_EQ(r.files.stats().entries, 2U);
  EXPECT_EQ(r.read_block(1), filled(block, 1));
  EXPECT_EQ(read_from(r.file, (6 * block) + 1, 2), filled(2, 3));
  EXPECT_EQ(r.device_requests(), 1U);
  EXPECT_EQ(r.device_requests(io_class::sync_write), 4U);
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(Writes, AReadThatAWriteOvertakesIsNeitherShownNorCached) {
  rig<TypeParam> r(8 * block, {});
  r.disk.catch_next(io_direction::read);
  std::jthread reader([&] { EXPECT_EQ(r.read_block(2), filled(block, 2)); });
  r.disk.await_catch();
  r.file.write(2 * block, filled(block, 1), {.fill_cache = false});
  r.disk.fail(disk_operation::read);  // So it would show if the old read were used.
  r.file.write(2 * block, filled(block, 2));
  r.disk.release();
  reader.join();
  EXPECT_EQ(r.read_block(2), filled(block, 2));
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(Writes, AWriteOrATruncationReplacesWhatWasReadAhead) {
  rig<TypeParam> r(64 * block, {});
  r.read_blocks(0, 3);
  r.settle();
  r.file.write(4 * block, filled(block, 1), {.fill_cache = false});
  r.file.truncate(5 * block);
  r.file.truncate(8 * block);
  EXPECT_EQ(r.read_block(4), filled(block, 1));
  EXPECT_EQ(r.read_block(5), filled(block, 0));
}

TYPED_TEST(Writes, WhileAWriteIsInFlightHitsGoOnAndAMissOnItsBlockWaits) {
  rig<TypeParam> r(8 * block, {.read_ahead = 0});
  r.read_blocks(1, 2);
  r.disk.catch_next(io_direction::write);
  const std::jthread writer(
      [&] { r.file.write(block, filled(2 * block, 1), {.fill_cache = false}); });
  r.disk.await_catch();
  r.read_blocks(1, 2);
  r.read_blocks(5, 6);
  r.file.write(6 * block, filled(1, 1));
  const std::jthread reader([&] { EXPECT_EQ(r.read_block(2), filled(block, 1)); });
  yield_until([&] { return r.files.stats().misses == 3; });
  r.disk.release();
}

TYPED_TEST(Writes, ALongReadThatHadToWaitForAWriteStillGoesOutTogether) {
  rig<TypeParam> r(100 * block, {});
  r.disk.catch_next(io_direction::write);
  const std::jthread writer(
      [&] { r.file.write(0, filled(100 * block, 1), {.fill_cache = false}); });
  r.disk.await_catch();
  std::jthread reader(
      [&] { EXPECT_TRUE(read_from(r.file, 0, 100 * block) == filled(100 * block, 1)); });
  yield_until([&] { return r.files.stats().misses == 1; });
  r.disk.release();
  reader.join();
  EXPECT_EQ(r.device_requests(), 2U);
}

TYPED_TEST(Writes, ACutFromOutsideLeavesNoOldOrInventedBytes) {
  rig<TypeParam> r(4 * block, {.l2_size = 16 * block});
  r.read_blocks(1, 4);
  EXPECT_FALSE(r.disk.truncate(*r.disk.default_file(), 100));
  for (int again = 0; again < 2; ++again) {
    EXPECT_EQ(r.read_block(0), patterned(100));
    r.files.feed_l2();
    r.files.flush();
  }
  r.disk.fail(disk_operation::write);
  EXPECT_THAT([&] { r.file.write(4 * block, filled(1, 1)); }, fails_with(std::errc::io_error));
  r.file.invalidate();
  r.file.truncate(4 * block);
  EXPECT_EQ(r.read_block(2), filled(block, 0));
}

TYPED_TEST(Writes, AfterAFailedWriteTheCacheShowsJustWhatTheFileHas) {
  rig<TypeParam> r((2 * block) + 10, {});
  read_from(r.file, 0, 3 * block);
  bytes expected = patterned((2 * block) + 10);
  for (const std::size_t limit : {block + 7, (4 * block) + 1}) {
    r.disk.fail(disk_operation::write, limit, std::errc::no_space_on_device);
    EXPECT_THAT([&] { r.file.write(5, filled(6 * block, 1)); },
                fails_with(std::errc::no_space_on_device, "cannot write \"table\""));
    expected.resize(std::max(expected.size(), limit));
    std::fill_n(&expected[5], limit - 5, std::byte{1});
    EXPECT_EQ(r.file.size(), expected.size());
    EXPECT_TRUE(read_from(r.file, 0, 8 * block) == expected);
  }
  EXPECT_EQ(r.files.stats().write_errors, 2U);
  EXPECT_NO_THROW(r.file.sync()) << "its writer has been told";

  r.disk.fail(disk_operation::truncate);
  EXPECT_THAT([&] { r.file.truncate(1); },
              fails_with(std::errc::io_error, "cannot truncate \"table\""));
  EXPECT_TRUE(read_from(r.file, 0, 8 * block) == expected);
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(Writes, WhatWasSyncedSurvivesAndAFailedSyncForgetsTheRest) {
  rig<TypeParam> r(2 * block, {});
  r.file.sync();
  r.file.write(block, filled(3 * block, 1));
  r.disk.cut_power();
  for (int again = 0; again < 2; ++again) {
    EXPECT_THAT([&] { r.file.sync(); }, fails_with(std::errc::io_error, "cannot sync \"table\""));
  }
  EXPECT_TRUE(read_from(r.file, 0, 4 * block) == patterned(2 * block));
}

TEST(StoreOutage, AFailedSyncKeepsItsErrorThoughTheSizeCannotBeLearnedEither) {
  struct unreachable_store : gated_disk {
    std::uint64_t size(const file& measured) {
      return is_down ? throw std::runtime_error("no answer") : gated_disk::size(measured);
    }
    bool is_down = false;
  } disk;
  file_cache<default_policy, lazy_arc, unreachable_store, gated_disk> files({}, {.primary = &disk});
  const auto file = files.open(disk.default_file(), open_mode::read_write, "object");
  disk.is_down = true;
  disk.fail(disk_operation::sync, 0, std::errc::timed_out);
  EXPECT_THAT([&] { file.sync(); }, fails_with(std::errc::timed_out, "object"));
}

TYPED_TEST(Writes, AReaderWhoRacesTruncationSeesTheFilesBytesOrItsEnd) {
  rig<TypeParam> r(12 * block, {.capacity = room_for(6)});
  const bytes whole = patterned(12 * block);
  on_threads(3, [&](int thread) {
    dice random(thread);
    for (int step = 0; step < 300; ++step) {
      const auto at = static_cast<std::size_t>(random.below(12 * block));
      if (thread == 0) {
        r.file.truncate(at);
        r.file.write(at, std::span(whole).subspan(at));
      } else {
        const bytes got = read_from(r.file, at, 3 * block);
        ASSERT_TRUE(std::equal(got.begin(), got.end(), &whole[at]));
      }
    }
  });
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(Writes, AnAdoptedFileIsCheckedAndSharesItsBlocks) {
  rig<TypeParam> r(block, {});
  r.read_blocks(0, 1);
  EXPECT_TRUE(has_pattern(r.files.open(r.disk.default_file()).pin(0).bytes()));
  EXPECT_EQ(r.files.stats().hits, 1U);

  const auto open = [&](file_traits traits, open_mode mode) {
    return [&r, traits, mode] {
      return r.files.open(std::make_shared<simulated_file>(traits), mode, "odd");
    };
  };
  EXPECT_THAT(open({.writable = false}, open_mode::create),
              fails_with(std::errc::bad_file_descriptor, "odd"));
  EXPECT_THAT(open({.offset_alignment = 2 * block}, open_mode::read_only),
              fails_with(std::errc::invalid_argument, "block_size 4096", "odd"));
  EXPECT_THROW(open({.offset_alignment = 512}, open_mode::read_write)(), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(r.files.open(nullptr)), std::invalid_argument);
  EXPECT_EQ(r.files.stats().open_files, 1U);
}

}  // namespace
}  // namespace arcline::test
