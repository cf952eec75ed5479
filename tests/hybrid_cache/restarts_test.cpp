// Reopening: after a clean close, with other options, and with a file that is damaged or not ours.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "file_cache/support.hpp"
#include "hybrid_cache/support.hpp"
#include "support/dice.hpp"
#include "support/scratch_directory.hpp"

namespace arcline::test {
namespace {

using ::testing::HasSubstr;

class HybridFiles : public ::testing::Test {
 protected:
  HybridFiles() { options.l2_path = scratch.path / "l2"; }

  void leave_values(std::uint64_t count) const {
    real_hybrid hybrid(options);
    put_all(hybrid, 0, count);
  }

  scratch_directory scratch;
  hybrid_options options = by_hand();
};

TEST_F(HybridFiles, ACleanCloseKeepsEvenAFewValuesThroughAnyNumberOfRuns) {
  for (std::uint64_t run = 0; run < 40; ++run) {
    options.hash_seed = run;
    options.caching = run % 3 == 0 ? io_mode::buffered : io_mode::direct_if_possible;
    real_hybrid hybrid(options);
    EXPECT_EQ(hybrid.l2_status().start, run == 0 ? l2_start::empty : l2_start::after_close);
    ASSERT_EQ(hybrid.l2_status().restored, run);
    ASSERT_EQ(count_served(hybrid, run / 2, 100), run - (run / 2));
    hybrid.put(run, value_of(run));
  }
}

TEST_F(HybridFiles, AWriteStraightAfterOpeningWins) {
  leave_values(1000);
  {
    real_hybrid hybrid(options);
    hybrid.put(1, "new");
    hybrid.erase(2);
  }
  real_hybrid hybrid(options);
  EXPECT_EQ(text_in(hybrid, 1), "new");
  EXPECT_EQ(count_served(hybrid, 2, 1000), 997U);
}

TEST_F(HybridFiles, ALowerCapacityKeepsTheNewestAndTheRestNeverComeBack) {
  {
    real_hybrid hybrid(options);
    for (std::uint64_t key = 0; key < 6000; key += 100) {
      put_all(hybrid, key, key + 100);
      EXPECT_FALSE(hybrid.sync());
    }
  }
  {
    hybrid_options small = options;
    small.capacity = 48'000;
    real_hybrid hybrid(small);
    EXPECT_THAT(hybrid.l2_status().message, HasSubstr("dropped the oldest"));
    EXPECT_EQ(count_served(hybrid, 5000, 6000), 1000U);
    for (std::uint64_t key = 0; key < 5000; ++key) hybrid.erase(key);
  }
  real_hybrid hybrid(options);
  EXPECT_EQ(count_served(hybrid, 0, 6000), 1000U);
}

/// Version 2 of a codec that is otherwise the same. It cannot read one value, or write another.
struct fussy_codec : codec<std::string> {
  static constexpr std::uint32_t version = 2;

  static void encode(const std::string& value, std::string& out) {
    if (value == "unwritable") throw std::runtime_error("no");
    out += value;
  }
  static std::string decode(std::string_view bytes) {
    if (bytes == "unreadable") throw std::runtime_error("no");
    return std::string(bytes);
  }
};

TEST_F(HybridFiles, WithAnotherSizeCodecOrKindOfExpiryItStartsEmptyAndSaysWhy) {
  const auto expect_discarded = [](auto&& hybrid, const char* reason) {
    EXPECT_EQ(hybrid.l2_status().start, l2_start::discarded);
    EXPECT_THAT(hybrid.l2_status().message, HasSubstr(reason));
    EXPECT_EQ(count_served(hybrid, 0, 10), 0U);
  };
  hybrid_options other = options;
  other.l2_size *= 2;
  leave_values(10);
  expect_discarded(real_hybrid(other), "l2_size of 4194304");

  other = options;
  other.expire_after_write = std::chrono::hours(1);
  leave_values(10);
  expect_discarded(real_hybrid(other), "expiring after a write");

  leave_values(10);
  hybrid_cache<std::uint64_t, std::string, fussy_codec> fussy(options);
  expect_discarded(fussy, "values of bytes version 2");
  fussy.put(1, "unwritable");
  fussy.put(2, "unreadable");
  fussy.put(3, "plain");
  EXPECT_FALSE(fussy.flush());
  EXPECT_EQ(text_in(fussy, 1) + text_in(fussy, 2) + text_in(fussy, 3), "plain");
}

TEST_F(HybridFiles, AVersionOneFileIsTakenOverAndANewerOrForeignOneIsLeftUntouched) {
  bytes contents(4096);
  detail::copy_bytes(detail::text_as_bytes("arcline L2 file\n\1"), contents.data());
  save(options.l2_path, contents);
  EXPECT_EQ(real_hybrid(options).l2_status().start, l2_start::empty);
  leave_values(10);
  {
    real_hybrid owner(options);
    EXPECT_EQ(count_served(owner, 0, 10), 10U);
    EXPECT_THAT([&] { real_hybrid{options}; }, fails_with(std::errc::device_or_resource_busy));
  }

  contents = load(options.l2_path);
  for (const std::size_t changed : {16U, 0U}) {
    contents[changed] = std::byte{3};
    save(options.l2_path, contents);
    EXPECT_THAT(
        [&] { real_hybrid{options}; },
        fails_with(std::errc::file_exists, changed == 0 ? "not an L2 file" : "unknown version 3"));
    EXPECT_TRUE(load(options.l2_path) == contents);
  }
}

// The file was made by the first release with this format, and must never be made again.
TEST_F(HybridFiles, TheFirstFileOfVersionTwoStillOpens) {
  std::filesystem::copy_file(scratch.path.parent_path() / "version_2.l2", options.l2_path);
  options.l2_size = 64 * kib;
  options.caching = io_mode::buffered;
  options.expire_after_write = std::chrono::hours(1);
  options.wall_clock = [] {
    return std::chrono::system_clock::time_point(std::chrono::seconds(1'800'000'600));
  };
  real_hybrid hybrid(options);
  EXPECT_EQ(hybrid.l2_status().start, l2_start::after_close);
  EXPECT_EQ(hybrid.l2_status().damaged, 0U);
  EXPECT_EQ(count_served(hybrid, 2, 150), 148U);
  EXPECT_FALSE(hybrid.get(0));
  EXPECT_EQ(text_in(hybrid, 1), value_of(1, 1, 5000));
  EXPECT_LE(hybrid.get(2).expires_in(), std::chrono::minutes(50));
  EXPECT_GT(hybrid.get(2).expires_in(), std::chrono::minutes(40));
}

TEST_F(HybridFiles, AFileThatIsCutWhileInUseServesNothingWrongAndOpensAgain) {
  {
    real_hybrid hybrid(options);
    put_all(hybrid, 0, 100);
    EXPECT_FALSE(hybrid.flush());
    std::filesystem::resize_file(options.l2_path, 0);
    hybrid.erase(0);
    EXPECT_EQ(count_served(hybrid, 0, 10), 0U);
    put_all(hybrid, 100, 110);
  }
  real_hybrid hybrid(options);
  EXPECT_EQ(count_served(hybrid, 0, 110), 10U);
}

/// Old versions, erased keys and current values, in a ring of four segments.
void leave_history(recording_disk& disk, const hybrid_options& options) {
  modelled_hybrid hybrid(options, disk);
  for (std::uint64_t key = 0; key < 100; ++key) hybrid.put(key, value_of(key, 1));
  EXPECT_FALSE(hybrid.sync());
  put_all(hybrid, 0, 80);
  for (std::uint64_t key = 80; key < 100; ++key) hybrid.erase(key);
}

TEST(HybridDamage, WhereverItIsNothingOldOrWrongIsServedAndALossIsTold) {
  const hybrid_options options = by_hand(mib, 64 * kib);
  recording_disk whole;
  leave_history(whole, options);
  dice random(1);
  for (std::size_t at = 20; at < 64 * kib; at += at < 700 ? 5 : 100 + random.below(60U)) {
    recording_disk disk;
    whole.replay(whole.commands(), crash::kill, disk);
    bytes damage(random.below(2) == 0 ? 1 : 24);
    vdev_queue<recording_disk> behind_its_back(disk);
    behind_its_back.read(at, damage);
    for (std::byte& each : damage) each = ~each;
    behind_its_back.write(at, damage);

    modelled_hybrid hybrid(options, disk);
    const std::uint64_t served = count_served(hybrid, 0, 80);
    ASSERT_LE(served, 80U) << at;
    ASSERT_EQ(count_served(hybrid, 80, 100), 0U) << at;
    const l2_status status = hybrid.l2_status();
    const bool is_told = status.start == l2_start::discarded || status.damaged != 0 ||
                         hybrid.stats().l2_cksum_bad != 0;
    ASSERT_TRUE(served == 80 || is_told) << at;
    ASSERT_TRUE(at < 4096 || served >= 77) << at;
  }
}

// A key that has no slot is erased with no write, so the file must not have it either.
TEST(HybridDamage, WhatCouldNotBeReadOnceDoesNotComeBackAfterItIsErased) {
  const hybrid_options options = by_hand(mib, 64 * kib);
  for (int failing = 2; failing < 12; ++failing) {
    recording_disk disk;
    leave_history(disk, options);
    int reads = 0;
    disk.set_script([&](const disk_command& command) {
      const bool fails = command.operation == disk_operation::read && ++reads == failing;
      return disk_fault{.error = fails ? std::errc::io_error : std::errc{}};
    });
    modelled_hybrid hybrid(options, disk);
    ASSERT_LE(count_served(hybrid, 0, 80), 80U);
    ASSERT_GE(reads, failing);
    for (std::uint64_t key = 0; key < 80; ++key) hybrid.erase(key);
    ASSERT_EQ(restarted(disk, options).hybrid.l2_status().restored, 0U) << failing;
  }
}

TEST(HybridDamage, NorDoesASegmentWhoseDescriptorWasMisreadOnce) {
  const hybrid_options options = by_hand(mib, 64 * kib);
  recording_disk disk;
  modelled_hybrid(options, disk).put(1, "old");
  const auto flip_a_bit = [&] {
    bytes one(1);
    vdev_queue<recording_disk> behind_its_back(disk);
    behind_its_back.read(detail::l2_format::descriptor_offset(0), one);
    one[0] ^= std::byte{0x40};
    behind_its_back.write(detail::l2_format::descriptor_offset(0), one);
  };
  flip_a_bit();
  modelled_hybrid hybrid(options, disk);
  ASSERT_EQ(hybrid.l2_status().damaged, 1U);
  hybrid.erase(1);
  flip_a_bit();
  EXPECT_EQ(restarted(disk, options).hybrid.l2_status().restored, 0U);
}

TEST(HybridDamage, ADiskThatFillsLeavesARamCacheThatSaysSoAndNothingOld) {
  for (const bool fails_at_erasure : {false, true}) {
    recording_disk disk;
    modelled_hybrid hybrid(by_hand(), disk);
    put_all(hybrid, 0, 100);
    EXPECT_FALSE(hybrid.flush());
    disk.fail(disk_operation::write, 0, std::errc::no_space_on_device);
    for (std::uint64_t key = 100; key < 140 && !fails_at_erasure; ++key) {
      hybrid.put(key, "more");
      ASSERT_EQ(hybrid.sync(), std::errc::no_space_on_device);
    }
    hybrid.put(1, "new");
    EXPECT_EQ(text_in(hybrid, 1), "new");
    EXPECT_EQ(hybrid.sync(), std::errc::no_space_on_device);
    EXPECT_TRUE(hybrid.stats().l2_dropped);
    EXPECT_EQ(hybrid.stats().l2_hdr_size, 0U);
    EXPECT_THAT(hybrid.l2_status().message,
                ::testing::EndsWith("no longer used: No space left on device."));
    EXPECT_EQ(disk.size(*disk.default_file()), 4096U);
  }
}

TEST(HybridDamage, ADiskThatCannotEvenBeWipedIsNamedAndIsWipedOnceItCanBe) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  put_all(hybrid, 0, 100);
  EXPECT_FALSE(hybrid.flush());
  disk.set_script([](const disk_command& /*any*/) { return disk_fault{std::errc::io_error}; });
  hybrid.erase(1);
  EXPECT_THAT(hybrid.l2_status().message, HasSubstr("delete \"L2 device\" before the next start"));
  disk.set_script(nullptr);
  yield_until([&] {
    hybrid.put(2, "new");
    return hybrid.l2_status().message.find("delete") == std::string::npos;
  });
  restarted later(disk, by_hand());
  EXPECT_EQ(count_served(later.hybrid, 0, 100), 0U);
}

TEST(HybridDamage, ADiskThatIsFullAtTheStartLeavesARamCacheUnlessItWouldKeepOldValues) {
  recording_disk disk;
  leave_history(disk, by_hand());
  disk.set_script([](const disk_command& command) {
    return disk_fault{command.operation == disk_operation::read ? std::errc{}
                                                                : std::errc::read_only_file_system};
  });
  EXPECT_THAT([&] { modelled_hybrid(by_hand(), disk); },
              fails_with(std::errc::read_only_file_system, "L2"));

  disk.fail(disk_operation::write, 0, std::errc::no_space_on_device);
  {
    modelled_hybrid hybrid(by_hand(), disk);
    EXPECT_TRUE(hybrid.l2_status().is_dropped);
    hybrid.put(1, "new");
    EXPECT_EQ(text_in(hybrid, 1), "new");
  }
  disk.set_script(nullptr);
  modelled_hybrid hybrid(by_hand(), disk);
  EXPECT_EQ(count_served(hybrid, 0, 100), 0U);
}

TEST(HybridWarmth, AfterACleanRestartItHitsWithinTwoPointsOfOneThatNeverStopped) {
  const auto hit_ratio = [](bool restarts) {
    recording_disk disk;
    const hybrid_options options = by_hand(256 * kib, 512 * kib);
    std::optional<modelled_hybrid> hybrid(std::in_place, options, disk);
    dice random(1);
    const auto serve = [&](int requests) {
      int loads = 0;
      for (int step = 0; step < requests; ++step) {
        const std::uint64_t key = random.below(std::uint64_t{2} << random.below(15U));
        hybrid->get_or_load(key, [&](std::uint64_t own) { return ++loads, value_of(own); });
        if (step % 500 == 0) hybrid->feed_l2();
      }
      return 100.0 - (100.0 * loads / requests);
    };
    serve(30'000);
    if (restarts) hybrid.emplace(options, disk);
    return serve(5000);
  };
  const double unbroken = hit_ratio(false);
  EXPECT_LT(unbroken, 90) << "the keys do not all fit";
  EXPECT_NEAR(hit_ratio(true), unbroken, 2);
}

}  // namespace
}  // namespace arcline::test
