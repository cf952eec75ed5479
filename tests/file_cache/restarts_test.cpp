// `l2_persistent`, and files that have a version.

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <system_error>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "file_cache/support.hpp"
#include "l2_store/recording_disk.hpp"
#include "support/dice.hpp"
#include "support/inspector.hpp"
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
class KeptObjects : public ::testing::Test {
 protected:
  using cache_type = file_cache<default_policy, lazy_arc, recording_disk, recording_disk>;

  KeptObjects() {
    vdev_queue<recording_disk> queue(disk);
    queue.write(0, patterned(size));
    EXPECT_FALSE(queue.sync());
  }

  cache_type& restart() { return files_.emplace(options, cache_type::devices{&disk, &l2_disk}); }

  cache_type::file open(cache_type& files, const char* version,
                        const std::string& name = "bucket/object") {
    return files.open(disk.default_file(),
                      {.mode = open_mode::read_write, .sole_writer = true, .version = version},
                      name);
  }

  static bytes contents_of(recording_disk& any) {
    bytes all(size);
    vdev_queue<recording_disk>(any).read(0, all);
    return all;
  }

  /// Reads and checks it all, and gives how many blocks had to come from the object.
  std::uint64_t remote_reads(cache_type& files, const char* version,
                             const std::string& name = "bucket/object") {
    const std::uint64_t before = files.stats().read_bytes;
    EXPECT_TRUE(read_from(open(files, version, name), 0, size) == contents_of(disk));
    return (files.stats().read_bytes - before) / block;
  }

  /// Whether a cache that started after this crash of both disks would show what the object has.
  bool is_right_after(crash kind) {
    recording_disk later_disk;
    recording_disk later_l2_disk;
    disk.replay(disk.commands(), kind, later_disk);
    l2_disk.replay(l2_disk.commands(), kind, later_l2_disk);
    cache_type later(options, {&later_disk, &later_l2_disk});
    const auto object = later.open(later_disk.default_file(), {.version = "v1"}, "bucket/object");
    return read_from(object, 0, size) == contents_of(later_disk);
  }

  void cut_the_power_at_each_command(cache_type& files);

  static constexpr std::size_t size = 8 * block;
  recording_disk disk;
  recording_disk l2_disk;
  file_cache_options options{.capacity = room_for(64),
                             .block_size = block,
                             .l2_size = mib,
                             .l2_write_rate = UINT64_MAX,
                             .l2_feed_thread = false,
                             .read_ahead = 0,
                             .hash_seed = 1,
                             .l2_persistent = true};

 private:
  std::optional<cache_type> files_;
};

TEST_F(KeptObjects, OneVersionKeepsItsBlocksAcrossACloseAndARestartAndAnotherGetsNone) {
  for (const bool is_persistent : {false, true}) {
    options.l2_persistent = is_persistent;
    cache_type& files = restart();
    EXPECT_EQ(remote_reads(files, "v1"), 8U);
    open(files, "v1").write(block, filled(block, is_persistent ? 1 : 2));
    EXPECT_EQ(remote_reads(files, "v1"), 0U);
    EXPECT_EQ(remote_reads(restart(), "v1"), is_persistent ? 0U : 8U);
  }
  cache_type& files = restart();
  vdev_queue<recording_disk>(disk).write(0, patterned(size, 8));
  EXPECT_EQ(remote_reads(files, "v2"), 8U);
  EXPECT_EQ(remote_reads(files, "1", "bucket/objectv"), 8U);
}

TEST_F(KeptObjects, AVersionNeedsANameAndIsWrittenOnlyByASoleWriter) {
  cache_type& files = restart();
  const auto refuses = [&](const file_open_options& how, const auto&... name) {
    EXPECT_THROW(static_cast<void>(files.open(disk.default_file(), how, name...)),
                 std::invalid_argument);
  };
  refuses({.version = "v1"});
  refuses({.version = "v1"}, std::string());
  refuses({.mode = open_mode::read_write, .version = "v1"}, std::string("object"));
}

TEST_F(KeptObjects, AnIdleFeedGoesOnUntilL2HasAllThatRamHolds) {
  options.l2_feed_thread = true;
  options.l2_write_rate = 10 * block;
  cache_type& files = restart();
  remote_reads(files, "v1");
  yield_until([&] { return files.stats().l2_write_bytes > size; });
  EXPECT_EQ(files.stats().l2_size, size);
}

TEST_F(KeptObjects, AnObjectThatIsReadKeepsItsBlocksAndItsManifestAsTheRingTurns) {
  options.l2_size = 512 * kib;
  cache_type& files = restart();
  remote_reads(files, "v1");
  auto object = open(files, "v1");
  for (int round = 0; round < 60; ++round) {
    read_from(object, 0, size);
    remote_reads(files, std::to_string(round).c_str(), "another");
    files.feed_l2();
    files.flush();
  }
  EXPECT_EQ(files.stats().read_bytes, 61 * size);
  object.close();
  EXPECT_EQ(remote_reads(restart(), "v1"), 0U);
}

TEST_F(KeptObjects, WhatWasWrittenAndNeverSyncedIsNotVouchedFor) {
  cache_type& files = restart();
  open(files, "v1").write(0, filled(block, 1), {.fill_cache = false});
  remote_reads(files, "v1");
  EXPECT_FALSE(files.sync_l2());
  EXPECT_TRUE(is_right_after(crash::power_cut));
}

// The old block is put back on L2, as if its writer had been held up before it could erase that.
TEST_F(KeptObjects, ACheckpointDoesNotOvertakeTheErasureOfADirtyBlock) {
  options.writes = write_mode::back;
  cache_type& files = restart();
  const auto object = open(files, "v1");
  const bytes old = read_from(object, 0, block);
  EXPECT_FALSE(files.sync_l2());
  std::uint64_t number = 0;
  inside::core(files).store.blocks.for_each(
      [&](auto /*key*/, const auto& each) { number = each.on_l2().number; });
  object.write(0, filled(block, 1));
  auto& store = inside::core(files).l2->store;
  const detail::l2_block_key key{number, 0};
  EXPECT_TRUE(std::remove_reference_t<decltype(store)>::writer(store)->append(
      store.key_of(detail::bytes_of(key)), old));
  object.flush();
  files.feed_l2();
  EXPECT_TRUE(is_right_after(crash::kill));
}

TEST_F(KeptObjects, AWriteWipesAnL2ThatHasBeenDropped) {
  remote_reads(restart(), "v1");
  cache_type& files = restart();
  std::vector<cache_type::file> others;
  for (const char* version : {"a", "b", "c", "d", "e"}) {
    read_from(others.emplace_back(open(files, version)), 0, size);
  }
  EXPECT_FALSE(files.sync_l2());
  files.flush();
  l2_disk.fail(disk_operation::read);
  for (std::size_t at = 0; at < size; at += block) {
    for (const auto& each : others) read_from(each, at, 1);
  }
  l2_disk.set_script(nullptr);
  ASSERT_TRUE(files.l2_status().is_dropped);
  const auto object = open(files, "v1");
  object.write(0, filled(block, 1));
  EXPECT_TRUE(is_right_after(crash::kill));
}

TEST_F(KeptObjects, AManifestThatCouldNotBeReadDoesNotComeBackAfterAPowerCut) {
  remote_reads(restart(), "v1");
  cache_type& files = restart();
  l2_disk.fail(disk_operation::read);
  const auto object = open(files, "v1");
  l2_disk.set_script(nullptr);
  object.write(0, filled(block, 1));
  object.sync();
  EXPECT_TRUE(is_right_after(crash::power_cut));
}

TEST_F(KeptObjects, ASyncThatFailsAtACheckpointIsReported) {
  std::error_code reported;
  options.on_lost_writes = [&](const std::filesystem::path& /*name*/, std::error_code cause) {
    reported = cause;
  };
  auto object = open(restart(), "v1");
  object.write(0, filled(block, 1));
  disk.fail(disk_operation::sync);
  object.close();
  EXPECT_EQ(reported, std::errc::io_error);
}

// An object has no times to show that it has changed. Either disk may keep its unsynced writes.
void KeptObjects::cut_the_power_at_each_command(cache_type& files) {
  std::vector<std::pair<std::size_t, std::size_t>> moments;
  const auto note = [&] { moments.emplace_back(disk.commands(), l2_disk.commands()); };
  disk.after_command = l2_disk.after_command = note;
  {
    const auto object = open(files, "v1");
    for (std::size_t number = 0; number < 4; ++number) {
      object.write(number * block, filled(block, 1));
      if (number % 2 == 1) files.feed_l2();
    }
    object.write(7 * block, filled(block, 1));
  }
  disk.after_command = l2_disk.after_command = nullptr;

  int warm_starts = 0;
  for (const auto& [of_object, of_l2] : moments) {
    for (int kinds = 0; kinds < 24; ++kinds) {
      recording_disk later_disk;
      recording_disk later_l2_disk;
      l2_disk.seed = kinds;
      disk.replay(of_object, kinds % 2 == 0 ? crash::kill : crash::power_cut, later_disk);
      l2_disk.replay(of_l2, static_cast<crash>(std::min(kinds / 2, 2)), later_l2_disk);
      cache_type later(options, {&later_disk, &later_l2_disk});
      const auto object = later.open(later_disk.default_file(), {.version = "v1"}, "bucket/object");
      ASSERT_TRUE(read_from(object, 0, size) == contents_of(later_disk))
          << of_object << ' ' << of_l2 << ' ' << kinds;
      warm_starts += later.stats().l2_hits != 0 ? 1 : 0;
    }
  }
  EXPECT_GT(warm_starts, 20);
}

TEST_F(KeptObjects, AfterAPowerCutAtAnyCommandTheCacheShowsWhatTheObjectHas) {
  cache_type& files = restart();
  remote_reads(files, "v1");
  EXPECT_FALSE(files.sync_l2());
  cut_the_power_at_each_command(files);
}

TEST_F(KeptObjects, SoItDoesIfL2WasKeptFromAnEarlierRun) {
  remote_reads(restart(), "v1");
  cut_the_power_at_each_command(restart());
}

TEST_F(KeptObjects, AfterACleanRestartItHitsWithinTwoPointsOfOneThatNeverStopped) {
  options.l2_size = 2 * mib;
  EXPECT_FALSE(disk.truncate(*disk.default_file(), 2048 * block));
  const auto hit_ratio = [&](const char* version, bool restarts) {
    cache_type* files = &restart();
    dice random(1);
    const auto serve = [&](int requests) {
      const auto object = open(*files, version);
      const std::uint64_t before = files->stats().read_bytes;
      for (int step = 0; step < requests; ++step) {
        read_from(object, random.below(std::uint64_t{2} << random.below(11U)) * block, 1);
        if (step % 4 == 0) files->feed_l2();
      }
      return 100.0 -
             (100.0 * static_cast<double>(files->stats().read_bytes - before) / block / requests);
    };
    serve(8000);
    if (restarts) files = &restart();
    return serve(2000);
  };
  const double unbroken = hit_ratio("v1", false);
  EXPECT_LT(unbroken, 92) << "the blocks do not all fit";
  EXPECT_NEAR(hit_ratio("v2", true), unbroken, 2);
}

}  // namespace
}  // namespace arcline::test
