// What the log keeps and writes, seen through a hybrid cache on a simulated disk.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include <gtest/gtest.h>

#include "hybrid_cache/support.hpp"
#include "support/inspector.hpp"

namespace arcline::test {
namespace {

TEST(L2Ring, SmallValuesArePackedAndWrittenInLargeBatches) {
  constexpr std::uint64_t count = 20'000;
  recording_disk disk;
  const hybrid_options options = by_hand(8 * mib, count * 108 * 3 / 2);
  {
    modelled_hybrid hybrid(options, disk);
    put_all(hybrid, 0, count);
    EXPECT_FALSE(hybrid.sync());
    const hybrid_cache_stats stats = hybrid.stats();
    EXPECT_EQ(stats.l2_entries, count);
    EXPECT_LE(stats.l2_hdr_size, 24 * count);
    EXPECT_LE(stats.l2_writes_sent, 16U);
  }
  std::uint64_t bytes_read = 0;
  disk.set_script([&](const disk_command& command) {
    if (command.operation == disk_operation::read) bytes_read += command.size;
    return disk_fault{};
  });
  modelled_hybrid hybrid(options, disk);
  EXPECT_LE(bytes_read, 24 * count) << "it reads the index, and not the data";
  EXPECT_LE(hybrid.stats().l2_hdr_size, 24 * count);
  EXPECT_EQ(count_served(hybrid, 0, count), count);
}

TEST(L2Ring, AValueThatIsOnL2IsNotWrittenAgain) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(128 * kib), disk);
  put_all(hybrid, 0, 2000);
  EXPECT_FALSE(hybrid.sync());
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(count_served(hybrid, 0, 2000), 2000U);
    EXPECT_EQ(hybrid.stats().l2_queued_size, 0U);
    EXPECT_FALSE(hybrid.sync());
  }
  EXPECT_EQ(hybrid.stats().l2_write_bytes, 2000U * 100);
}

TEST(L2Ring, ValuesInUseSurviveItsTurnsAndGoOnceTheyAreNot) {
  recording_disk disk;
  const hybrid_options options = by_hand(128 * kib, mib);
  modelled_hybrid hybrid(options, disk);
  for (std::uint64_t key = 0; key < 300; key += 10) {
    put_all(hybrid, key, key + 10, 1000);
    put_all(hybrid, 300 + key, 310 + key, 1000);  // These are not read.
    EXPECT_FALSE(hybrid.flush());
  }
  std::uint64_t next = 1000;
  const auto flood = [&](std::uint64_t count) {
    put_all(hybrid, next, next + count, 1000);
    next += count;
    EXPECT_FALSE(hybrid.flush());
  };
  for (int round = 0; round < 8; ++round) {
    ASSERT_EQ(count_served(hybrid, 0, 300, 1000), 300U) << round;
    flood(300);
  }
  EXPECT_GE(hybrid.stats().l2_reinserted, 600U);
  EXPECT_EQ(count_served(hybrid, 300, 1300, 1000), 0U);
  EXPECT_EQ(hybrid.stats().l2_cksum_bad, 0U);
  hybrid.erase(5);
  restarted later(disk, options);
  EXPECT_EQ(count_served(later.hybrid, 0, 300, 1000), 299U) << "the copies are listed, and erased";

  flood(2500);
  EXPECT_EQ(count_served(hybrid, 0, 300, 1000), 0U);
}

TEST(L2Ring, ASegmentThatIsMostlyInUseSurvivesOneTurnWithNoCopying) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(128 * kib, mib), disk);
  put_all(hybrid, 0, 600, 1000);
  EXPECT_FALSE(hybrid.flush());
  EXPECT_EQ(count_served(hybrid, 0, 600, 1000), 600U);
  put_all(hybrid, 1000, 1500, 1000);
  EXPECT_FALSE(hybrid.flush());
  EXPECT_LT(hybrid.stats().l2_reinserted, 60U);
  restarted later(disk, by_hand(128 * kib, mib));
  EXPECT_EQ(count_served(later.hybrid, 0, 600, 1000), 600U);
  put_all(hybrid, 2000, 4000, 1000);
  EXPECT_FALSE(hybrid.flush());
  EXPECT_EQ(count_served(hybrid, 0, 600, 1000), 0U);
}

TEST(L2Ring, ValuesInUseAtACleanCloseSurviveItsNextTurn) {
  recording_disk disk;
  const hybrid_options options = by_hand(128 * kib, mib);
  {
    modelled_hybrid hybrid(options, disk);
    put_all(hybrid, 0, 300, 1000);
    EXPECT_FALSE(hybrid.flush());
    EXPECT_EQ(count_served(hybrid, 101, 150, 1000), 49U);
    EXPECT_FALSE(hybrid.flush());
  }
  modelled_hybrid hybrid(options, disk);
  put_all(hybrid, 1000, 2100, 1000);
  EXPECT_FALSE(hybrid.flush());
  EXPECT_EQ(count_served(hybrid, 101, 150, 1000), 49U);
  EXPECT_EQ(count_served(hybrid, 0, 300, 1000), 49U);
}

TEST(L2Ring, IfEverythingIsInUseANewValueStillGetsIn) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(128 * kib, 256 * kib), disk);
  for (std::uint64_t key = 0; key < 300; ++key) {
    hybrid.put(key, value_of(key, 0, 2000));
    EXPECT_FALSE(hybrid.flush());
    ASSERT_EQ(text_in(hybrid, key), value_of(key, 0, 2000));
    if (key % 8 == 0) count_served(hybrid, 0, key, 2000);
  }
  EXPECT_LT(hybrid.stats().l2_reinserted, 300U);
}

TEST(L2Ring, ASyncKeepsAllThatRamHoldsThoughEachSegmentHasOnlyOneValue) {
  constexpr std::size_t size = 40 * kib;
  recording_disk disk;
  const hybrid_options options = by_hand(mib, mib);
  modelled_hybrid hybrid(options, disk);
  for (std::uint64_t key = 0; key < 16; ++key) {
    hybrid.put(key, value_of(key, 0, size));
    EXPECT_FALSE(hybrid.flush());
  }
  ASSERT_EQ(count_served(hybrid, 0, 8, size), 8U);
  hybrid.put(16, value_of(16, 0, size));
  EXPECT_FALSE(hybrid.sync());
  restarted later(disk, options);
  EXPECT_EQ(count_served(later.hybrid, 0, 8, size) + count_served(later.hybrid, 16, 17, size), 9U);
}

TEST(L2Ring, WhenTheIndexIsFullOnlyTheOldestGo) {
  constexpr std::size_t capacity = 96 * kib;
  constexpr std::uint64_t limit = capacity / 2 / 24;
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(capacity, 1024 * mib), disk);
  for (std::uint64_t key = 0; key < 5 * limit; key += 100) {
    put_all(hybrid, key, key + 100);
    EXPECT_FALSE(hybrid.flush());
    ASSERT_LE(hybrid.weight(), capacity);
    ASSERT_LE(hybrid.stats().l2_entries, limit);
    ASSERT_GE(hybrid.stats().l2_entries, std::min(key, limit / 8 * 7));
  }
  hybrid.set_capacity(capacity / 2);
  EXPECT_LE(hybrid.weight(), capacity / 2);
  EXPECT_EQ(count_served(hybrid, (5 * limit) - 700, 5 * limit), 700U);
}

TEST(L2Ring, ALowerCapacityDropsNoMoreThanItMustEvenFromOneSegment) {
  constexpr std::size_t capacity = 96 * kib;
  constexpr std::uint64_t limit = capacity / 2 / 24;
  recording_disk disk;
  const hybrid_options options = by_hand(16 * mib, 64 * mib);
  modelled_hybrid hybrid(options, disk);
  put_all(hybrid, 0, 5000);
  EXPECT_FALSE(hybrid.flush());
  hybrid.set_capacity(capacity);
  EXPECT_EQ(hybrid.stats().l2_entries, limit);
  EXPECT_EQ(restarted(disk, options, crash::power_cut).hybrid.l2_status().restored, limit);
  put_all(hybrid, 5000, 5300);
  EXPECT_FALSE(hybrid.flush());
  EXPECT_GE(hybrid.stats().l2_entries, limit / 8 * 7);
  restarted later(disk, options);
  EXPECT_EQ(count_served(later.hybrid, 0, 5300), hybrid.stats().l2_entries);
}

TEST(L2Ring, TheRateLimitsTheFeedAndNotASync) {
  recording_disk disk;
  hybrid_options options = by_hand(128 * kib);
  options.l2_write_rate = 1;  // One value overdraws it for minutes.
  modelled_hybrid hybrid(options, disk);
  put_all(hybrid, 0, 1000);
  hybrid.feed_l2();
  EXPECT_EQ(hybrid.stats().l2_entries, 1U);
  EXPECT_FALSE(hybrid.sync());
  EXPECT_EQ(hybrid.stats().l2_entries, 1000U);
}

TEST(L2Ring, AnotherKeysRecordIsNeverServedForAHashThatTheyShare) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  auto& store = inside::levels(hybrid).store;
  const std::string sought = "\7" + std::string(7, '\0');
  const std::uint64_t hash = store.key_of(detail::text_as_bytes(sought)).hash;
  std::remove_reference_t<decltype(store)>::writer(store)->append(
      {detail::text_as_bytes("another"), hash}, detail::text_as_bytes("value"));
  ASSERT_TRUE(store.find(hash));
  EXPECT_FALSE(hybrid.get(7));
  EXPECT_EQ(hybrid.l2_queue_stats()[io_class::sync_read].requests, 1U);
}

}  // namespace
}  // namespace arcline::test
