// How much is read, and how long it takes on the simulated disk's own clock.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>

#include "file_cache/rig.hpp"
#include "support/dice.hpp"

namespace arcline::test {
namespace {

/// A spinning disk with a large file of zeros, behind a cache of the default blocks.
class ReadAhead : public ::testing::Test {
 protected:
  static constexpr std::size_t page = 8 * kib;

  /// One byte stands for each block. Gives the time that it took.
  std::chrono::nanoseconds read(std::uint64_t first, std::uint64_t count,
                                bool is_backward = false) {
    const io_time start = disk.now();
    bytes byte(1);
    for (std::uint64_t step = 0; step < count; ++step) {
      file.read((first + (is_backward ? count - 1 - step : step)) * page, byte);
    }
    return disk.now() - start;
  }

  void settle() {
    while (disk.step()) {
    }
  }

  gated_disk disk{{.keeps_data = false, .file_size = std::uint64_t{1} << 40U}};
  file_cache<default_policy, lazy_arc, gated_disk, gated_disk> files{{.capacity = 320 * mib},
                                                                     {.primary = &disk}};
  decltype(files)::file file = files.open(disk.default_file());
};

TEST_F(ReadAhead, GoesOnThroughHitsSoThatAPartlyCachedScanIsNoSlowerThanTwoColdOnes) {
  constexpr std::uint64_t blocks = 128 * mib / page;
  const std::chrono::nanoseconds cold = read(blocks, blocks);
  for (const std::uint64_t run : {1U, 16U}) {
    settle();
    files.flush();
    dice random(1);
    for (std::uint64_t first = 0; first < blocks; first += run) {
      if (random.below(10) < 7) file.prefetch(first * page, run * page);
      settle();
      bytes byte(1);
      for (std::uint64_t each = first; each < first + run; ++each) {
        static_cast<void>(file.try_read(each * page, byte));
      }
    }
    ASSERT_NEAR(static_cast<double>(files.stats().entries) / blocks, 0.7, 0.05);
    EXPECT_LE(read(0, blocks), 2 * cold) << "cached in runs of " << run;
  }
  settle();
  EXPECT_TRUE(is_sound(files));
}

TEST_F(ReadAhead, RunsBackwardAndStopsAtTheStart) {
  constexpr std::uint64_t blocks = 64 * mib / page;
  read(0, blocks, true);
  settle();
  EXPECT_LT(file.queue_stats().device_requests, 120U);
  EXPECT_EQ(files.stats().read_bytes, blocks * page);
}

TEST_F(ReadAhead, BacksOffWhereRunsAreShortAndComesBackForALongOne) {
  dice random(1);
  for (const std::uint64_t run : {3U, 4U, 5U, 10U, 32U, 128U}) {
    files.flush();
    file = files.open(disk.create_file());
    const std::uint64_t before = files.stats().read_bytes;
    constexpr std::uint64_t runs = 100;
    for (std::uint64_t done = 0; done < runs; ++done) read(random.below(100'000'000U), run);
    settle();
    EXPECT_LE(files.stats().read_bytes - before, runs * run * page * 14 / 10) << run;
  }
  const std::uint64_t before = file.queue_stats().device_requests;
  read(0, 64 * mib / page);
  EXPECT_LT(file.queue_stats().device_requests - before, 150U);
}

TEST_F(ReadAhead, OfAKnownRangeReturnsAtOnceAndThenReadsThatNeverWaitSucceed) {
  bytes into(3 * page);
  disk.hold();
  EXPECT_EQ(file.prefetch(100, 10 * page), 10 * page);
  EXPECT_EQ(file.try_read(page, into), std::nullopt);
  disk.hold(false);
  settle();
  EXPECT_EQ(file.try_read(page + 1, into), 3 * page);
  EXPECT_EQ(file.try_read(9 * page, into), std::nullopt);
  EXPECT_EQ(file.try_read(file.size(), into), 0U);
  EXPECT_EQ(file.queue_stats()[io_class::async_read].device_requests, 1U);
  EXPECT_EQ(files.stats().read_bytes, 11 * page);

  EXPECT_EQ(file.prefetch(file.size() - 1, UINT64_MAX), 1U);
  EXPECT_LE(file.prefetch(1'000 * page, UINT64_MAX), files.capacity() / 16);
  settle();
}

}  // namespace
}  // namespace arcline::test
