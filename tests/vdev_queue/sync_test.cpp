#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "support/threads.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using enum io_class;

ARCLINE_SUITE_FOR_BOTH_INTAKES(Sync);

TYPED_TEST(Sync, WhatItAcknowledgedSurvivesAPowerCutInEveryFileAndNothingLaterDoes) {
  simulated_disk disk;
  const std::vector files{disk.default_file(), disk.create_file()};
  simulated_queue<TypeParam> queue(disk);
  const aligned_bytes source(64 * block);
  fill_with_pattern(source.all());
  const auto write_blocks = [&](std::size_t first, std::size_t end,
                                std::vector<io_result>& results) {
    for (std::size_t number = end; number-- > first;) {
      for (const auto& file : files) {
        queue.submit_write({file, number * block}, source.block_at(number),
                           number % 3 == 0 ? sync_write : async_write,
                           [&](io_result result) { results.push_back(result); });
      }
    }
  };
  std::vector<io_result> early;
  std::vector<io_result> late;
  write_blocks(0, 32, early);
  EXPECT_FALSE(queue.sync());
  write_blocks(32, 64, late);
  disk.step();
  disk.cut_power();
  EXPECT_THAT(late, ::testing::Contains(io_result{0, std::make_error_code(std::errc::io_error)}));
  queue.drain();
  disk.cut_power();

  for (const auto& file : files) {
    const aligned_bytes into(64 * block);
    EXPECT_EQ(queue.read({file, 0}, into.all()), io_result{32 * block});
    EXPECT_TRUE(has_pattern(into.all().first(32 * block)));
  }
  EXPECT_EQ(queue.sync(), std::errc::io_error);
}

TYPED_TEST(Sync, ItEndsThoughWritesKeepComingAndWaitsForNoOtherFile) {
  simulated_disk disk({.keeps_data = false});
  const auto journal = disk.create_file();
  const aligned_bytes bytes(block);
  bool is_flooding = true;
  std::uint64_t next = 0;
  std::function<void()> flood;
  simulated_queue<TypeParam> queue(disk);
  flood = [&] {
    queue.submit_write(2 * block * next++, bytes.all(), async_write, [&](io_result) {
      if (is_flooding) flood();
    });
  };
  for (int depth = 0; depth < 500; ++depth) flood();

  queue.submit_write({journal, 0}, bytes.all(), sync_write, ignore);
  EXPECT_FALSE(queue.sync(journal));
  EXPECT_EQ(queue.stats()[sync_write].requests, 1U);
  EXPECT_LE(queue.stats()[async_write].requests, 2U);

  EXPECT_FALSE(queue.sync());
  EXPECT_GE(queue.stats()[async_write].requests, 500U);
  EXPECT_LE(queue.stats()[async_write].requests, 520U);
  is_flooding = false;
  queue.drain();
}

TYPED_TEST(Sync, AFailedWriteOrSyncIsNeverForgotten) {
  for (const disk_operation failing : {disk_operation::write, disk_operation::sync}) {
    simulated_disk disk;
    const auto sound = disk.create_file();
    simulated_queue<TypeParam> queue(disk);
    const aligned_bytes bytes(block);
    bool has_failed = false;
    disk.set_script([&](const disk_command& command) {
      const bool strikes = command.operation == failing && command.file != sound.get() &&
                           !std::exchange(has_failed, true);
      return strikes ? disk_fault{std::errc::no_space_on_device} : disk_fault{};
    });
    for (int round = 0; round < 3; ++round) {
      queue.submit_write(0, bytes.all(), async_write, ignore);
      queue.submit_write({sound, 0}, bytes.all(), async_write, ignore);
      EXPECT_EQ(queue.sync(), std::errc::no_space_on_device);
      EXPECT_EQ(queue.sync(disk.default_file()), std::errc::no_space_on_device);
      EXPECT_FALSE(queue.sync(sound));
    }
  }
}

TYPED_TEST(Sync, WritesThatWereLostAreReportedToEveryQueueThatMadeSome) {
  simulated_disk disk;
  simulated_queue<TypeParam> first(disk);
  simulated_queue<TypeParam> second(disk);
  const aligned_bytes bytes(block);
  first.write(0, bytes.all());
  second.write(block, bytes.all());
  disk.cut_power();
  EXPECT_EQ(first.sync(), std::errc::io_error);
  EXPECT_EQ(second.sync(), std::errc::io_error);
}

TYPED_TEST(Sync, ItWaitsForAWriteThatIsBeingTriedAgain) {
  simulated_disk disk;
  simulated_queue<TypeParam> queue(disk, {.max_active = 1});
  disk.set_script([](const disk_command& command) {
    return command.size > block ? disk_fault{std::errc::io_error} : disk_fault{};
  });
  const aligned_bytes source(8 * block);
  fill_with_pattern(source.all());
  for (std::size_t number = 0; number < 8; ++number) {
    queue.submit_write(number * block, source.block_at(number), async_write, ignore);
  }
  EXPECT_FALSE(queue.sync());
  disk.cut_power();
  disk.set_script(nullptr);
  const aligned_bytes into(8 * block);
  EXPECT_EQ(queue.read(0, into.all()), io_result{8 * block});
  EXPECT_TRUE(has_pattern(into.all()));
}

TYPED_TEST(Sync, OnlyWrittenFilesAreSyncedAndKeptOpen) {
  simulated_disk disk;
  const disk_log log(disk);
  const auto kept = disk.create_file();
  const auto dropped = disk.create_file();
  const long owners = kept.use_count();
  simulated_queue<TypeParam> queue(disk);
  const aligned_bytes bytes(block);
  queue.write({kept, 0}, bytes.all());
  queue.write({dropped, 0}, bytes.all());
  queue.forget(dropped);
  EXPECT_EQ(kept.use_count(), owners + 1);
  EXPECT_EQ(dropped.use_count(), owners);

  EXPECT_FALSE(queue.sync());
  EXPECT_FALSE(queue.sync());
  ASSERT_EQ(log.commands.size(), 3U);
  EXPECT_EQ(log.commands[2].operation, disk_operation::sync);
  EXPECT_EQ(log.commands[2].file, kept.get());
  EXPECT_EQ(kept.use_count(), owners);
}

/// Calls `after_sync` once: the device has synced a file by then, but the queue has not heard.
struct disk_with_late_answer : simulated_disk {
  std::error_code sync(file& written) noexcept {
    const std::error_code error = simulated_disk::sync(written);
    if (after_sync) std::exchange(after_sync, nullptr)();
    return error;
  }

  std::function<void()> after_sync;
};

TYPED_TEST(Sync, AWriteThatOverlapsOneSyncIsLeftToTheNext) {
  for (const bool ends_first : {true, false}) {
    disk_with_late_answer disk;
    vdev_queue<disk_with_late_answer, TypeParam> queue(disk);
    const aligned_bytes source(2 * block);
    fill_with_pattern(source.all());
    queue.write(0, source.block_at(0));
    disk.after_sync = [&] {
      queue.submit_write(block, source.block_at(1), sync_write, ignore);
      if (ends_first) queue.drain();
    };
    EXPECT_FALSE(queue.sync());
    EXPECT_FALSE(queue.sync());
    disk.cut_power();

    const aligned_bytes into(2 * block);
    EXPECT_EQ(queue.read(0, into.all()), io_result{2 * block}) << "ends_first: " << ends_first;
    EXPECT_TRUE(has_pattern(into.all()));
  }
}

/// Each thread's own record must be durable by the time that its own sync returns.
TYPED_TEST(Sync, ConcurrentSyncsEachCoverTheirOwnWrites) {
  constexpr std::size_t threads = 4;
  simulated_disk disk;
  simulated_queue<TypeParam> queue(disk);
  std::array<std::uint64_t, threads> written{};  // These two are under the disk's lock.
  std::array<std::atomic<std::uint64_t>, threads> durable{};
  disk.set_script([&](const disk_command& command) {
    if (command.operation == disk_operation::write) ++written.at(command.offset / (2 * block));
    if (command.operation == disk_operation::sync) std::ranges::copy(written, durable.begin());
    return disk_fault{};
  });
  const aligned_bytes bytes(block);
  on_threads(threads, [&](int number) {
    const auto thread = static_cast<std::size_t>(number);
    for (std::uint64_t round = 1; round <= 500; ++round) {
      queue.submit_write(2 * block * thread, bytes.all(), async_write, ignore);
      ASSERT_FALSE(queue.sync());
      ASSERT_EQ(durable.at(thread), round);
    }
  });
}

}  // namespace
}  // namespace arcline::test
