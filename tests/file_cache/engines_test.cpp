// What a storage engine needs of real files.

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>

#include "file_cache/support.hpp"
#include "support/dice.hpp"
#include "support/process.hpp"
#include "support/scratch_directory.hpp"
#include "support/settings.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;

class EngineFiles : public ::testing::Test {
 protected:
  scratch_directory scratch;
  std::filesystem::path path = scratch.path / "table";
};

TEST_F(EngineFiles, WritesOfAnyShapeAgreeWithThePlainFileOnceItIsFlushed) {
  for (const io_mode caching : {io_mode::buffered, io_mode::direct_if_possible}) {
    file_cache<>::options options;
    options.writes = write_mode::back;
    options.capacity = 256 * kib;
    file_cache<> files(options);
    const auto file = files.open(path, open_mode::create, caching);
    bytes expected = load(path);
    dice random(test_seed());
    for (int step = 0; step < 600; ++step) {
      const std::size_t unit = random.below(2) == 0 ? 1 : 512;
      const std::size_t offset = random.below(200'000U) / unit * unit;
      const bytes data = filled(unit + (random.below(12'000U) / unit * unit), step);
      if (step % 40 == 0) {
        file.truncate(offset);
        expected.resize(offset);
      } else {
        file.write(offset, data);
        expected.resize(std::max(expected.size(), offset + data.size()));
        std::ranges::copy(data, &expected[offset]);
      }
      ASSERT_TRUE(step % 70 != 0 || read_from(file, 0, 300'000) == expected) << step;
      if (step % 23 != 0) continue;
      files.flush();
      ASSERT_TRUE(load(path) == expected) << step;
    }
  }
}

TEST_F(EngineFiles, SmallAppendsMoveLittleMoreThanTheirBytesAndTheStatisticsAreTrue) {
  constexpr std::size_t size = 1'000'000;
  const auto by_the_kernel = [](const char* field) {
    return std::stoull(field_of("/proc/self/io", field));
  };
  for (const write_mode writes : {write_mode::back, write_mode::through}) {
    file_cache<> files({.writes = writes});
    std::filesystem::remove(path);
    const auto file = files.open(path, open_mode::create);
    const bytes all = patterned(size);
    const std::uint64_t read = by_the_kernel("read_bytes:");
    const std::uint64_t written = by_the_kernel("write_bytes:");
    for (std::size_t at = 0; at < size; at += 128)
      file.write(at, std::span(all).subspan(at, std::min<std::size_t>(128, size - at)));
    file.sync();
    // The kernel's counts include the file system's own blocks, and any of the program's.
    EXPECT_LT(by_the_kernel("read_bytes:") - read, size);
    EXPECT_LT(by_the_kernel("write_bytes:") - written, size * 3 / 2);
    EXPECT_EQ(files.stats().read_bytes, 0U);
    EXPECT_EQ(files.stats().write_bytes, size);
    EXPECT_TRUE(load(path) == all);
  }
}

TEST_F(EngineFiles, TheThreadWritesWhatHasGrownOld) {
  file_cache<> files({.writes = write_mode::back, .max_dirty_age = 5ms});
  const auto file = files.open(path, open_mode::create);
  for (std::size_t size = 1; size < 4; ++size) {
    file.write(0, patterned(size));
    yield_until([&] { return files.stats().dirty_size == 0; });
    EXPECT_TRUE(load(path) == patterned(size));
  }
}

TEST_F(EngineFiles, TheThreadTriesAgainSoonAfterAFlushHasFailed) {
  file_cache<> files({.writes = write_mode::back, .max_dirty_age = 24h});
  std::atomic<int> attempts = 0;
  const auto fail_once = [&](std::uint64_t /*position*/) {
    if (++attempts == 1) throw std::runtime_error("the log is offline");
  };
  const auto file = files.open(path, {.mode = open_mode::create, .sync_log = fail_once});
  file.write(0, patterned(1), {.log_position = 1});
  std::this_thread::sleep_for(10ms);  // So that it has set its alarm for tomorrow.
  EXPECT_THAT([&] { file.flush(); }, fails_with(std::errc::operation_canceled, "log of"));
  yield_until([&] { return files.stats().dirty_size == 0; });
  EXPECT_TRUE(load(path) == patterned(1));
}

TEST_F(EngineFiles, WhileTheDiskIsBehindWritersAreDelayedBeforeTheyAreStopped) {
  const auto budget =
      std::make_shared<dirty_budget>(dirty_options{.limit = 100 * block, .delay_scale = 1us});
  for (const bool is_budget_nearer : {true, false}) {
    std::atomic<bool> is_stuck = true;
    file_cache<> files({.capacity = room_for(is_budget_nearer ? 10'000 : 200),
                        .block_size = block,
                        .queue = {.dirty = is_budget_nearer ? budget : nullptr},
                        .writes = write_mode::back});
    const auto wait = [&](std::uint64_t /*position*/) { yield_until([&] { return !is_stuck; }); };
    const auto file = files.open(path, {.mode = open_mode::create, .sync_log = wait});
    const auto write_blocks = [&](std::size_t first, std::size_t end) {
      for (; first < end; ++first) file.write(first * block, filled(block, 1), {.log_position = 1});
    };
    write_blocks(0, 60);
    EXPECT_EQ(files.stats().write_delays, 0U);
    write_blocks(60, 99);
    EXPECT_EQ(files.stats().write_delays, 39U);
    EXPECT_EQ(files.stats().write_stalls, 0U);
    const std::jthread writer(write_blocks, 99, 200);
    yield_until([&] { return files.stats().write_stalls == 1; });
    EXPECT_LE(files.stats().dirty_size, room_for(101));
    is_stuck = false;
  }
  EXPECT_EQ(budget->dirty_bytes(), 0U);
}

TEST_F(EngineFiles, ASoleWritersBlocksStayAcrossACloseARenameAndAnOpen) {
  file_cache<> files({.writes = write_mode::back});
  const std::filesystem::path renamed = scratch.path / "renamed";
  const auto write_and_rename = [&](bool sole_writer) {
    const auto file = files.open(path, {.mode = open_mode::create, .sole_writer = sole_writer});
    file.write(0, patterned(100'000));
    file.sync();
    std::filesystem::rename(path, renamed);
  };
  const auto bytes_read_for = [&](const bytes& expected, bool sole_writer) {
    const std::uint64_t before = files.stats().read_bytes;
    EXPECT_TRUE(read_from(files.open(renamed, {.sole_writer = sole_writer}), 0, 200'000) ==
                expected);
    return files.stats().read_bytes - before;
  };
  for (const bool writer_says : {true, false}) {
    for (const bool reader_says : {true, false}) {
      write_and_rename(writer_says);
      EXPECT_EQ(bytes_read_for(patterned(100'000), reader_says) == 0, writer_says && reader_says);
    }
  }
  write_and_rename(true);
  std::filesystem::remove(renamed);
  save(renamed, filled(100'000, 1));
  EXPECT_NE(bytes_read_for(filled(100'000, 1), true), 0U) << "the inode's number may be the same";
}

TEST_F(EngineFiles, AFileCanBeMadeExclusivelyWithItsPermissionsAndItsSpace) {
  file_cache<> files;
  const file_open_options how{.mode = open_mode::create,
                              .exclusive = true,
                              .permissions = std::filesystem::perms::owner_all};
  const auto file = files.open(path, how);
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms::owner_all);
  EXPECT_THAT([&] { return files.open(path, how); }, fails_with(std::errc::file_exists, "table"));
  EXPECT_THROW(static_cast<void>(files.open(path, {.exclusive = true})), std::invalid_argument);
  EXPECT_THAT([&] { file.preallocate(1, UINT64_MAX); }, fails_with(std::errc::file_too_large));

  const std::error_code refusal = detail::error_of([&] { file.preallocate(0, mib); });
  if (refusal == std::errc::operation_not_supported) GTEST_SKIP() << refusal.message();
  struct stat status{};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_GE(status.st_blocks * 512, std::int64_t{mib});
  EXPECT_EQ(status.st_size, 0);
}

TEST_F(EngineFiles, ATemporaryFileHasNoNameAndIsWrittenOnlyToMakeRoom) {
  file_cache<> files({.capacity = mib, .max_dirty_age = 1ns});
  files.open_temporary(scratch.path).write(0, patterned(50'000));
  EXPECT_EQ(files.stats().write_bytes + files.stats().dirty_dropped + files.weight(), 0U);
  const auto large = files.open_temporary(scratch.path);
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path));
  large.write(0, patterned(3 * mib));
  EXPECT_TRUE(read_from(large, 0, 4 * mib) == patterned(3 * mib));
  EXPECT_THAT([&] { return files.open_temporary(path); },
              fails_with(std::errc::no_such_file_or_directory));
}

TEST_F(EngineFiles, ItsOwnRequestsShareTheQueueOfTheCachesMisses) {
  save(path, patterned(block));
  file_cache<> files;
  const auto file = files.open(path);
  const auto output = disk_file::open(scratch.path / "compacted", open_mode::create);
  const bytes found = read_from(file, 0, block);
  EXPECT_EQ(file.queue().write({output, 0}, found, io_class::async_write), io_result{block});
  EXPECT_FALSE(file.queue().sync(output));
  EXPECT_EQ(file.queue_stats().requests, 2U);
}

TEST_F(EngineFiles, ReadsWithCallbacksMayChainAndTheCacheWaitsForThem) {
  constexpr std::size_t size = 100 * block;
  save(path, patterned(size));
  auto files = std::make_unique<file_cache<>>();
  const auto file = files->open(path);
  bytes into(size + 1);
  std::atomic<std::size_t> total = 0;
  const std::function<void(std::size_t)> read_on = [&](std::size_t offset) {
    file.submit_read(offset, std::span(into).subspan(offset, block),
                     [&, offset, move_only = std::make_unique<int>()](io_result got) {
                       total += got.bytes;
                       if (offset + (10 * block) < size) read_on(offset + (10 * block));
                     });
  };
  for (std::size_t chain = 0; chain < 10; ++chain) read_on(chain * block);
  files.reset();
  EXPECT_EQ(total, size);
  EXPECT_TRUE(has_pattern(std::span(into).first(size)));
  EXPECT_THROW(read_on(0), std::logic_error);
}

TEST_F(EngineFiles, SmallBlocksGoBackAfterACutThoughTheSurvivorsLayOnEveryPage) {
  constexpr std::size_t small = 512;
  constexpr std::size_t blocks = 8'000;
  constexpr std::size_t weight = small + detail::block_overhead;
  save(path, patterned(blocks * small));
  file_cache<> files({.capacity = blocks * weight,
                      .block_size = small,
                      .read_ahead = 0,
                      .caching = io_mode::buffered});
  const auto file = files.open(path);
  read_from(file, 0, blocks * small);
  for (std::size_t number = 0; number < blocks; number += 5) read_from(file, number * small, small);
  const auto pinned = file.pin(0);
  files.set_capacity(blocks * weight / 4);
  EXPECT_LT(inside::core(files).store.arena.stats().resident_bytes, blocks * small / 3);

  const std::uint64_t before = files.stats().read_bytes;
  for (std::size_t number = 0; number < blocks; number += 5) {
    ASSERT_TRUE(has_pattern(read_from(file, number * small, small), number * small));
  }
  EXPECT_EQ(files.stats().read_bytes, before) << "the hot blocks have only moved";
  EXPECT_TRUE(has_pattern(pinned.bytes()));
}

}  // namespace
}  // namespace arcline::test
