// `l2_persistent`, for files that have a path.

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "file_cache/support.hpp"
#include "support/scratch_directory.hpp"

namespace arcline::test {
namespace {

class KeptFiles : public ::testing::Test {
 protected:
  static constexpr std::size_t blocks = 20;

  KeptFiles() { save(path, expected); }

  /// Reads the whole file, checks it, and gives how many blocks came from L2.
  std::uint64_t hits_in(file_cache<>& files) const {
    EXPECT_TRUE(read_from(files.open(path), 0, expected.size() + 1) == expected);
    return files.stats().l2_hits;
  }
  [[nodiscard]] std::uint64_t hits_after_restart() const {
    file_cache<> files(options);
    return hits_in(files);
  }

  void write(const file_cache<>::file& file, std::size_t offset, int value) {
    file.write(offset, filled(10, value));
    std::ranges::fill(std::span(expected).subspan(offset, 10), static_cast<std::byte>(value));
  }

  void write_from_outside(std::size_t offset) {
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary)
        .seekp(static_cast<std::streamoff>(offset))
        .put('!');
    expected[offset] = std::byte{'!'};
  }

  /// What the next cache would find if this one's process were killed now.
  [[nodiscard]] std::uint64_t hits_after_kill() const {
    file_cache_options on_a_copy = options;
    on_a_copy.l2_path = scratch.path / "copy";
    save(on_a_copy.l2_path, load(options.l2_path));
    file_cache<> files(on_a_copy);
    EXPECT_EQ(files.l2_status().start, l2_start::after_crash);
    return hits_in(files);
  }

  scratch_directory scratch;
  std::filesystem::path path = scratch.path / "data";
  bytes expected = patterned((blocks * block) - 100);
  file_cache_options options{.block_size = block,
                             .l2_path = scratch.path / "l2",
                             .l2_size = mib,
                             .l2_feed_thread = false,
                             .l2_persistent = true};
};

TEST_F(KeptFiles, ACleanCloseKeepsEvenAFewBlocksWhateverTheHashSeed) {
  EXPECT_EQ(hits_after_restart(), 0U);
  options.hash_seed = 7;
  file_cache<> files(options);
  EXPECT_EQ(files.l2_status().start, l2_start::after_close);
  EXPECT_EQ(hits_in(files), blocks);
  EXPECT_FALSE(files.sync_l2());
  EXPECT_EQ(files.stats().read_bytes + files.stats().l2_write_bytes, 0U);
}

TEST_F(KeptFiles, AFileThatWasChangedOrReplacedMeanwhileGetsNoneBack) {
  EXPECT_EQ(hits_after_restart(), 0U);
  const auto written = std::filesystem::last_write_time(path);
  write_from_outside(5000);
  std::filesystem::last_write_time(path, written);
  EXPECT_EQ(hits_after_restart(), 0U);
  EXPECT_EQ(hits_after_restart(), blocks);

  std::filesystem::remove(path);
  save(path, expected = patterned(expected.size(), 8));
  EXPECT_EQ(hits_after_restart(), 0U);
}

TEST_F(KeptFiles, AFileThatOnlyTheCacheHasChangedKeepsItsBlocks) {
  EXPECT_EQ(hits_after_restart(), 0U);
  for (const write_mode writes : {write_mode::through, write_mode::back}) {
    {
      file_cache<> files(options);
      const auto file = files.open(path, {.mode = open_mode::read_write, .writes = writes});
      write(file, block + 5, 1 + static_cast<int>(writes));
      file.truncate((blocks - 1) * block);
      file.truncate(expected.size());
      std::ranges::fill(std::span(expected).subspan((blocks - 1) * block), std::byte{});
    }
    EXPECT_GE(hits_after_restart(), blocks - 2);
  }
}

TEST_F(KeptFiles, ANewFileIsWarmAndAChangeStraightAfterItsCloseIsNoticed) {
  for (int round = 0; round < 10; ++round) {
    std::filesystem::remove(path);
    {
      file_cache<> files(options);
      files.open(path, open_mode::create)
          .write(0, expected = patterned(expected.size(), 8 * static_cast<std::uint64_t>(round)));
      if (round != 0) write_from_outside(0);
    }
    EXPECT_EQ(hits_after_restart(), round == 0 ? blocks : 0);
  }
}

TEST_F(KeptFiles, AChangeFromOutsideWhileItIsOpenIsNotTakenForOurOwn) {
  for (const bool writes_afterwards : {false, true}) {
    static_cast<void>(hits_after_restart());
    {
      file_cache<> files(options);
      const auto file = files.open(path, open_mode::read_write);
      write(file, 0, 1);
      await_stamp(path);
      write_from_outside((writes_afterwards ? 5 : 6) * block);
      if (writes_afterwards) write(file, 0, 2);
    }
    EXPECT_EQ(hits_after_restart(), 0U);
  }
}

// The stamp that follows our write covers the other one too.
TEST_F(KeptFiles, NorIsOneThatComesDuringOurOwn) {
  EXPECT_EQ(hits_after_restart(), 0U);
  {
    file_cache<> files(options);
    const auto file = files.open(path, open_mode::read_write);
    const std::jthread writer([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) file.write(0, std::span(expected).first(block));
    });
    yield_until([&] { return files.stats().write_bytes != 0; });
    write_from_outside(5 * block);
  }
  EXPECT_EQ(hits_after_restart(), 0U);
}

TEST_F(KeptFiles, OneThatAnotherHasOpenedIsKeptAfterAWriteOnlyWithASoleWriter) {
  for (const bool sole_writer : {false, true}) {
    static_cast<void>(hits_after_restart());
    {
      file_cache<> files(options);
      const auto file =
          files.open(path, {.mode = open_mode::read_write, .sole_writer = sole_writer});
      EXPECT_TRUE(load(path) == expected);
      write(file, 0, 1);
    }
    EXPECT_EQ(hits_after_restart() != 0, sole_writer);
  }
}

TEST_F(KeptFiles, TheZerosOfAGapThatWasNeverWrittenBackDoNotOutliveInvalidate) {
  options.max_dirty_age = std::chrono::hours(1);
  bytes at_kill;
  {
    file_cache<> files(options);
    const auto file = files.open(path, {.mode = open_mode::read_write, .writes = write_mode::back});
    file.write(2 * blocks * block, filled(block, 1));
    read_from(file, 0, 2 * blocks * block);
    EXPECT_FALSE(files.sync_l2());
    at_kill = load(options.l2_path);
    file.discard();
  }
  save(options.l2_path, at_kill);
  file_cache<> files(options);
  const auto file = files.open(path);
  const std::size_t old_size = expected.size();
  save(path, expected = patterned(2 * blocks * block));
  file.invalidate(0, old_size);
  EXPECT_TRUE(read_from(file, 0, expected.size()) == expected);
}

TEST_F(KeptFiles, AFileThatSomebodyMayBeWritingIsNotKept) {
  const detail::descriptor other(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  EXPECT_EQ(hits_after_restart(), 0U);
  EXPECT_EQ(hits_after_restart(), 0U);
}

TEST_F(KeptFiles, AfterAKillAFileHasItsBlocksUnlessItWasWrittenSinceItsCheckpoint) {
  file_cache<> files(options);
  const auto file = files.open(path, {.mode = open_mode::read_write, .sole_writer = true});
  read_from(file, 0, expected.size());
  files.feed_l2();
  EXPECT_EQ(hits_after_kill(), blocks);
  write(file, 0, 1);
  EXPECT_EQ(hits_after_kill(), 0U);
  files.feed_l2();
  EXPECT_EQ(hits_after_kill(), blocks);
}

TEST_F(KeptFiles, TheFeedThreadMakesACheckpointOfAFileThatIsLeftAlone) {
  options.l2_feed_thread = true;
  file_cache<> files(options);
  const auto file = files.open(path, open_mode::read_write);
  write(file, 0, 1);
  read_from(file, 0, expected.size());
  yield_until([&] {
    return files.stats().l2_write_bytes > blocks * block && files.stats().l2_entries > blocks;
  });
  EXPECT_EQ(hits_after_kill(), blocks);
}

TEST_F(KeptFiles, AnotherBlockSizeOrAScratchCacheStartsEmptyAndSaysWhy) {
  const auto expect_discarded = [&](const file_cache_options& other, const char* reason) {
    static_cast<void>(hits_after_restart());
    file_cache<> files(other);
    EXPECT_EQ(files.l2_status().start, l2_start::discarded);
    EXPECT_THAT(files.l2_status().message, ::testing::HasSubstr(reason));
    EXPECT_EQ(hits_in(files), 0U);
  };
  file_cache_options other = options;
  other.block_size *= 2;
  expect_discarded(other, "of 8192 bytes");
  other = options;
  other.l2_persistent = false;
  expect_discarded(other, "l2_persistent is not set");
  EXPECT_EQ(hits_after_restart(), 0U);
}

TEST_F(KeptFiles, AVersionIsRefusedForAFileWithAPath) {
  EXPECT_THROW(static_cast<void>(file_cache<>().open(path, {.version = "1"})),
               std::invalid_argument);
}

/// An object of a remote store, and L2, on simulated disks.
}  // namespace
}  // namespace arcline::test
