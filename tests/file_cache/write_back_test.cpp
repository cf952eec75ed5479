#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>

#include "file_cache/rig.hpp"
#include "support/dice.hpp"
#include "support/threads.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;

ARCLINE_SUITE_FOR_BOTH_FILE_FORMS(WriteBack);

constexpr write_mode back = write_mode::back;

/// What a file of the simulated disk holds, read past the cache.
bytes stored_in(simulated_disk& disk, const std::shared_ptr<simulated_file>& file) {
  bytes contents(static_cast<std::size_t>(disk.size(*file)));
  vdev_queue<simulated_disk>(disk).read({file, 0}, contents);
  return contents;
}
bytes stored_in(simulated_disk& disk) { return stored_in(disk, disk.default_file()); }

void overwrite(bytes& contents, std::size_t offset, const bytes& data) {
  contents.resize(std::max(contents.size(), offset + data.size()));
  std::ranges::copy(data, &contents[offset]);
}

TYPED_TEST(WriteBack, UpdatesOfAFewPagesAreSeenAtOnceAndWrittenOnceSortedAndMerged) {
  rig<TypeParam> r(64 * block, {.writes = back});
  bytes expected = patterned(64 * block);
  const disk_log log(r.disk);
  dice random(1);
  for (int update = 0; update < 20'000; ++update) {
    const std::size_t offset = random.below(32U) * block;
    const bytes page = filled(block, update);
    r.file.write(offset, page);
    if (update % 100 == 0 || update > 19'000) {
      ASSERT_TRUE(read_from(r.file, offset, block) == page);
      overwrite(expected, offset, page);
    }
  }
  EXPECT_THAT(log.commands, ::testing::IsEmpty());
  EXPECT_EQ(r.files.stats().dirty_size, room_for(32));
  EXPECT_EQ(r.file.queue_stats().dirty_bytes, 32 * block);
  r.file.sync();
  ASSERT_EQ(log.commands.size(), 2U);
  EXPECT_EQ(log.commands[0].size, 32 * block);
  EXPECT_EQ(r.files.stats().entries, 32U) << "they are cached once they are clean";
  EXPECT_EQ(r.files.stats().dirty_size + r.file.queue_stats().dirty_bytes, 0U);
  r.disk.cut_power();
  EXPECT_TRUE(stored_in(r.disk) == expected);
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(WriteBack, APinsBytesNeverChange) {
  const rig<TypeParam> r(0, {.writes = back});
  r.file.write(0, filled(100, 1));
  const auto first = r.file.pin(0);
  r.file.write(50, filled(100, 2));
  const auto second = r.file.pin(50);
  r.file.flush();
  r.file.write(0, filled(block, 3));
  r.file.truncate(10);
  EXPECT_TRUE(std::ranges::equal(first.bytes(), filled(100, 1)));
  EXPECT_TRUE(std::ranges::equal(second.bytes(), filled(100, 2)));
}

TYPED_TEST(WriteBack, PartOfABlockIsWrittenWithoutReadingItUntilSomebodyNeedsTheRest) {
  rig<TypeParam> r(4 * block, {.writes = back});
  bytes expected = patterned(4 * block);
  const auto write = [&](std::size_t offset, std::size_t size) {
    r.file.write(offset, filled(size, 7));
    overwrite(expected, offset, filled(size, 7));
  };
  for (std::size_t number = 0; number < 3; ++number) write((number * block) + 100, 100);
  write(200, 50);
  EXPECT_TRUE(read_from(r.file, 120, 130) == filled(130, 7));
  EXPECT_EQ(r.files.stats().read_bytes, 0U);
  write(block + 1'000, 1);  // It leaves a gap.
  EXPECT_TRUE(std::ranges::equal(r.read_block(2), std::span(expected).subspan(2 * block, block)));
  EXPECT_EQ(r.files.stats().read_bytes, 2 * block);
  r.file.flush();
  EXPECT_TRUE(stored_in(r.disk) == expected);
}

TYPED_TEST(WriteBack, AGapBeforeAnEndThatIsOnlyInMemoryReadsAsZeros) {
  rig<TypeParam> r(100, {.writes = back});
  bytes expected = patterned(100);
  EXPECT_TRUE(r.read_block(0) == expected);
  r.file.write(3 * block, filled(5, 1));
  overwrite(expected, 3 * block, filled(5, 1));
  EXPECT_TRUE(read_from(r.file, 0, 5 * block) == expected);
  EXPECT_EQ(r.disk.size(*r.disk.default_file()), 100U);
}

TYPED_TEST(WriteBack, BlocksGoByAgeAndByAmountAsAsyncWritesAndStayWithinTheCapacity) {
  rig<TypeParam> r(0, {.capacity = room_for(200), .writes = back, .max_dirty_age = 1h});
  r.file.write(0, patterned(block));
  r.disk.run_for(59min);
  r.file.write(0, patterned(block));
  EXPECT_EQ(r.files.stats().write_bytes, 0U);
  r.disk.run_for(1min);
  r.file.write(0, patterned(block));
  EXPECT_EQ(r.files.stats().write_bytes, block);

  for (std::size_t number = 0; number < 1'000; ++number) {
    r.file.write(number * block, patterned(block, number * block));
    ASSERT_LE(r.files.stats().dirty_size, room_for(40));
    ASSERT_LE(r.files.weight(), room_for(200));
  }
  EXPECT_EQ(r.device_requests(io_class::async_write), 1U + 25U);
  EXPECT_EQ(r.device_requests(io_class::sync_write), 0U);
  r.files.set_capacity(0);
  EXPECT_TRUE(stored_in(r.disk) == patterned(1'000 * block)) << "none is evicted unwritten";
}

TYPED_TEST(WriteBack, AWriterDoesNotWaitForItsBlocksWriteAndTheLaterVersionWins) {
  rig<TypeParam> r(0, {.writes = back});
  r.file.write(0, filled(block, 1));
  r.disk.catch_next(io_direction::write);
  std::jthread flusher([&] { r.file.flush(); });
  r.disk.await_catch();
  r.file.write(0, filled(10, 2));
  r.disk.release();
  flusher.join();
  EXPECT_TRUE(stored_in(r.disk) == filled(block, 1));
  EXPECT_EQ(r.read_block(0).front(), std::byte{2});
  r.file.close();
  EXPECT_EQ(stored_in(r.disk).front(), std::byte{2});
}

TYPED_TEST(WriteBack, ABlockThatIsUpdatedAgainAndAgainSurvivesAScan) {
  const rig<TypeParam> r(1'000 * block, {.capacity = room_for(128), .writes = back});
  r.read_blocks(200, 400);
  for (int again = 0; again < 4; ++again) r.file.write(0, patterned(block));
  r.file.write(10 * block, patterned(block, 10 * block));
  r.file.flush();
  EXPECT_EQ(r.files.stats().hits, 0U);
  r.read_blocks(500, 900);
  bytes into(block);
  EXPECT_TRUE(r.file.try_read(0, into));
  EXPECT_FALSE(r.file.try_read(10 * block, into));
}

TYPED_TEST(WriteBack, WhatFailsIsKeptReportedAndTriedAgainAndTheRestIsWritten) {
  for (const std::errc cause : {std::errc::no_space_on_device, std::errc::io_error}) {
    rig<TypeParam> r(0, {.writes = back});
    r.disk.fail(disk_operation::write, 4 * block, cause);
    r.file.write(0, patterned(6 * block));
    EXPECT_THAT([&] { r.file.sync(); }, fails_with(cause, "table"));
    EXPECT_THAT([&] { r.file.flush(); }, fails_with(cause, "table"));
    EXPECT_THAT([&] { r.file.invalidate(); }, fails_with(cause, "table"));
    r.files.flush();
    EXPECT_EQ(r.files.stats().dirty_size, room_for(2));
    EXPECT_EQ(r.file.queue_stats().dirty_bytes, 0U) << "no other writer waits for them";
    EXPECT_TRUE(read_from(r.file, 0, 7 * block) == patterned(6 * block));

    r.disk.set_script(nullptr);
    r.disk.run_for(1s);
    r.file.write(0, patterned(1));
    EXPECT_EQ(r.files.stats().dirty_size, 0U);
    r.file.sync();
    r.disk.cut_power();
    EXPECT_TRUE(stored_in(r.disk) == patterned(6 * block));
  }
}

TYPED_TEST(WriteBack, OnADiskThatFailsForGoodItsWritersAreRefusedAndOthersGoOn) {
  rig<TypeParam> r(0, {.capacity = room_for(20), .writes = back});
  const auto sound = r.disk.create_file();
  const auto other = r.files.open(sound, open_mode::read_write);
  r.disk.set_script([&](const disk_command& command) {
    const bool fails = command.operation == disk_operation::write && command.file != sound.get();
    return disk_fault{fails ? std::errc::io_error : std::errc{}};
  });
  for (std::size_t number = 0; number < 11; ++number)
    r.file.write(number * block, patterned(block));
  EXPECT_THAT([&] { r.file.write(11 * block, patterned(block)); }, fails_with(std::errc::io_error));
  EXPECT_EQ(r.file.size(), 11 * block);
  other.write(0, patterned(100 * block));
  EXPECT_TRUE(stored_in(r.disk, sound) == patterned(100 * block));
  EXPECT_GT(r.files.stats().write_stalls, 0U);

  r.file.truncate(0);
  EXPECT_EQ(r.files.stats().dirty_size, 0U);
  r.file.sync();
}

TYPED_TEST(WriteBack, ALastCloseThatCannotWriteSaysSoInOneWayOrTheOther) {
  std::vector<std::error_code> losses;
  const auto note = [&](const std::filesystem::path& path, std::error_code cause) {
    EXPECT_EQ(path, "table");
    losses.push_back(cause);
  };
  for (const bool asks : {true, false}) {
    rig<TypeParam> r(block, {.writes = back, .on_lost_writes = note});
    auto second = r.files.open(r.disk.default_file(), open_mode::read_write, "table");
    r.file.write(0, filled(3 * block, 1));
    r.disk.fail(disk_operation::write);
    second.close();
    EXPECT_TRUE(r.read_block(0) == filled(block, 1)) << "another opening keeps them";
    std::error_code error;
    asks ? r.file.close(error) : r.file.close();
    EXPECT_EQ(error == std::errc::io_error, asks);
    EXPECT_EQ(losses.size(), asks ? 0U : 1U);
    EXPECT_EQ(r.files.stats().dirty_dropped, 3U);
    EXPECT_TRUE(is_sound(r.files));
  }
  EXPECT_THAT(losses, ::testing::ElementsAre(std::errc::io_error));

  rig<TypeParam> r(0, {.writes = back});
  r.file.write(0, filled(1, 1));
  r.disk.fail(disk_operation::write);
  ::testing::internal::CaptureStderr();
  r.file.close();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::HasSubstr("writes to \"table\" were lost"));
}

TYPED_TEST(WriteBack, EveryCloseFlushesAndAReaderWhoClosesLastTriesAgain) {
  rig<TypeParam> r(0, {.writes = back});
  r.file.write(0, patterned(1));
  auto copy = r.file;
  copy.close();
  EXPECT_TRUE(stored_in(r.disk) == patterned(1));

  auto reader = r.files.open(r.disk.default_file());
  r.file.write(0, patterned(2));
  r.disk.fail(disk_operation::write);
  r.file.close();
  r.disk.set_script(nullptr);
  reader.close();
  EXPECT_TRUE(stored_in(r.disk) == patterned(2));
}

TYPED_TEST(WriteBack, AfterADiscardTheFileIsAsTheDiskHasIt) {
  rig<TypeParam> r(block + 10, {.writes = back});
  r.file.write(5, filled(10, 1));
  r.file.write(4 * block, filled(10, 1));
  EXPECT_EQ(read_from(r.file, 0, 5 * block).size(), (4 * block) + 10);
  r.file.discard();
  EXPECT_TRUE(read_from(r.file, 0, 5 * block) == patterned(block + 10));
  EXPECT_TRUE(is_sound(r.files));
}

TYPED_TEST(WriteBack, ASyncLogMayOwnItsLogButNotUseItsOwnFile) {
  rig<TypeParam> r(0, {.writes = back});
  // Some of these pairs share the lock under which a file is closed.
  for (int pair = 0; pair < 300; ++pair) {
    const auto table = r.files.open(
        r.disk.create_file(),
        {.mode = open_mode::read_write,
         .sync_log = [log = r.files.open(r.disk.create_file())](std::uint64_t) { log.sync(); }});
    table.write(0, patterned(1), {.log_position = 1});
  }
  EXPECT_EQ(r.files.stats().open_files, 1U);

  const auto own = [&](std::uint64_t) { EXPECT_THROW(r.file.sync(), std::logic_error); };
  r.file = r.files.open(r.disk.create_file(), {.mode = open_mode::read_write, .sync_log = own});
  r.file.write(0, patterned(1), {.log_position = 1});
  r.file.flush();
}

TYPED_TEST(WriteBack, NothingIsWrittenPastATruncationEvenIfItWasOnItsWay) {
  rig<TypeParam> r(0, {.writes = back});
  r.file.write(0, patterned(8 * block));
  r.disk.catch_next(io_direction::write);
  std::jthread flusher([&] { r.file.flush(); });
  r.disk.await_catch();
  r.file.write(block, patterned(9 * block, block));
  std::jthread cutter([&] { r.file.truncate(block + 10); });
  r.disk.release();
  flusher.join();
  cutter.join();
  r.file.sync();
  bytes expected = patterned(block + 10);
  EXPECT_TRUE(stored_in(r.disk) == expected);
  r.file.truncate(3 * block);
  expected.resize(3 * block);
  EXPECT_TRUE(read_from(r.file, 0, 4 * block) == expected);
}

TYPED_TEST(WriteBack, AnOpeningThatWritesThroughStillDoes) {
  rig<TypeParam> r(0, {});
  const auto own = r.disk.create_file();
  const auto lazy = r.files.open(own, {.mode = open_mode::read_write, .writes = back});
  lazy.write(0, patterned(10));
  EXPECT_EQ(r.disk.size(*own), 0U);
  r.files.open(own, open_mode::read_write).write(10, patterned(10, 10));
  EXPECT_TRUE(stored_in(r.disk, own) == patterned(20));
  EXPECT_THROW(lazy.write(0, patterned(1), {.log_position = 1}), std::invalid_argument);
}

TYPED_TEST(WriteBack, NoBlockReachesItsFileBeforeItsLogRecordIsDurable) {
  for (const write_mode writes : {back, write_mode::through}) {
    rig<TypeParam> r(0, {.capacity = room_for(16), .writes = back});
    std::uint64_t durable = 0;
    bool is_log_broken = false;
    const auto sync_log = [&](std::uint64_t position) {
      if (is_log_broken) throw std::system_error(std::make_error_code(std::errc::timed_out));
      r.file.write(position, filled(1, 1));
      r.file.sync();
      durable = position;
    };
    const auto pages = r.disk.create_file();
    const auto table = r.files.open(
        pages, {.mode = open_mode::read_write, .writes = writes, .sync_log = sync_log});
    r.disk.set_script([&](const disk_command& command) {
      const bool is_page =
          command.operation == disk_operation::write && command.file == pages.get();
      EXPECT_TRUE(!is_page || command.offset + command.size <= durable * block);
      return disk_fault{};
    });
    const auto update = [&](std::uint64_t page) {
      table.write(page * block, patterned(block, page * block), {.log_position = page + 1});
    };
    for (std::uint64_t page = 0; page < 50; ++page) update(page);
    is_log_broken = true;
    EXPECT_THAT(
        [&] {
          update(50);
          table.flush();
        },
        fails_with(std::errc::timed_out, "cannot sync the log of"));
    is_log_broken = false;
    update(50);
    table.flush();
    EXPECT_TRUE(stored_in(r.disk, pages) == patterned(51 * block));
  }
}

/// Each byte is written once, so what was synced is right whatever else has reached the disk.
TYPED_TEST(WriteBack, WithThePowerCutAfterEachCommandAllThatWasSyncedIsThere) {
  constexpr std::size_t record = 1'500;
  int cuts = 0;
  for (bool is_cut = true; is_cut; ++cuts) {
    rig<TypeParam> r(
        0, {.capacity = room_for(40), .writes = back, .on_lost_writes = [](const auto&...) {}});
    int commands = 0;
    r.disk.set_script([&](const disk_command& /*command*/) {
      return disk_fault{commands++ < cuts ? std::errc{} : std::errc::io_error};
    });
    std::vector<std::size_t> written;
    std::size_t synced = 0;
    is_cut = !detail::succeeds([&] {
      for (std::size_t step = 1; step <= 100; ++step) {
        written.push_back(step * 37 % 101 * record);
        r.file.write(written.back(), patterned(record, written.back()));
        if (step % 20 != 0) continue;
        r.file.sync();
        synced = written.size();
      }
    });
    r.disk.cut_power();
    r.file.close();
    r.disk.set_script(nullptr);
    const bytes left = stored_in(r.disk);
    for (const std::size_t offset : std::span(written).first(synced)) {
      ASSERT_GE(left.size(), offset + record) << cuts;
      ASSERT_TRUE(has_pattern(std::span(left).subspan(offset, record), offset)) << cuts;
    }
  }
  EXPECT_GT(cuts, 80);
}

}  // namespace
}  // namespace arcline::test
