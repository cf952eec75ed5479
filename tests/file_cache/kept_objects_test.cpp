// L2 across a close or a restart, for files that have a name and a version.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "file_cache/support.hpp"
#include "l2_store/recording_disk.hpp"
#include "support/dice.hpp"

namespace arcline::test {
namespace {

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
