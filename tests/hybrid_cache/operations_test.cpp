#include <cstddef>
#include <cstdint>
#include <future>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/metrics.hpp>

#include "hybrid_cache/support.hpp"
#include "support/scratch_directory.hpp"

namespace arcline::test {
namespace {

using ::testing::HasSubstr;

TEST(Hybrid, AValueIsServedFromRamTheQueueAndL2InTurn) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(64 * kib), disk);
  for (std::uint64_t key = 0; key < 500; ++key) hybrid.put(key, value_of(key));
  EXPECT_GT(hybrid.stats().l2_queued_size, 0U);
  EXPECT_EQ(count_served(hybrid, 0, 500), 500U);
  EXPECT_EQ(hybrid.l2_queue_stats()[io_class::sync_read].requests, 0U);

  EXPECT_EQ(hybrid.feed_l2(), 500U);
  EXPECT_FALSE(hybrid.flush());
  const hybrid_cache_stats before = hybrid.stats();
  EXPECT_EQ(before.entries + before.l2_queued_size, 0U);
  EXPECT_EQ(count_served(hybrid, 0, 510), 500U);
  const hybrid_cache_stats after = hybrid.stats();
  EXPECT_EQ(after.l2_hits - before.l2_hits, 500U);
  EXPECT_EQ(after.hits, 1000U);
  EXPECT_EQ(after.misses, 10U);
  EXPECT_EQ(after.loads, 0U);
  EXPECT_LE(after.weight, after.capacity);
  EXPECT_EQ(hybrid.l2_queue_stats()[io_class::sync_read].requests, 500U) << "a miss reads nothing";
  EXPECT_THAT(to_prometheus(after, "db"),
              HasSubstr("\narcline_hybrid_cache_l2_entries{hybrid_cache=\"db\"} 500\n"));
}

TEST(Hybrid, PutEraseAndClearReachEveryLevel) {
  for (const bool is_on_l2 : {false, true}) {
    recording_disk disk;
    modelled_hybrid hybrid(by_hand(32 * kib), disk);
    for (std::uint64_t key = 0; key < 400; ++key) hybrid.put(key, value_of(key));
    EXPECT_FALSE(is_on_l2 && hybrid.sync());
    for (std::uint64_t key = 0; key < 400; key += 2) {
      hybrid.put(key, value_of(key, 1));
      ASSERT_TRUE(hybrid.erase(key + 1));
      ASSERT_FALSE(hybrid.erase(key + 1));
    }
    EXPECT_FALSE(hybrid.flush());
    for (std::uint64_t key = 0; key < 400; ++key) {
      ASSERT_EQ(text_in(hybrid, key), key % 2 == 0 ? value_of(key, 1) : "");
    }
    put_all(hybrid, 400, 700);
    hybrid.clear();
    EXPECT_EQ(count_served(hybrid, 0, 700), 0U);
    EXPECT_EQ(restarted(disk, by_hand()).hybrid.l2_status().restored, 0U);
    hybrid.put(1, value_of(1));
    EXPECT_FALSE(hybrid.flush());
    EXPECT_EQ(count_served(hybrid, 0, 700), 1U);
  }
}

TEST(Hybrid, ValuesOfEverySizeUpToTheLimitAreKeptEvenIfRamHasNoRoom) {
  const scratch_directory scratch;
  hybrid_options options = by_hand(mib, 600 * mib);
  options.l2_path = scratch.path / "l2";
  const std::vector<std::size_t> sizes{0, 1, 4000, 4096, 300 * kib, (2 * mib) + 1, 32 * mib};
  {
    real_hybrid hybrid(options);
    for (const std::size_t size : sizes) {
      hybrid.put(size, value_of(size, 0, size));
      hybrid.feed_l2();
    }
    EXPECT_FALSE(hybrid.put(1, value_of(1, 1, (32 * mib) + 1)).cached());
    EXPECT_EQ(hybrid.stats().l2_rejections, 1U);
  }
  real_hybrid hybrid(options);
  for (const std::size_t size : sizes)
    EXPECT_EQ(count_served(hybrid, size, size + 1, size), size == 1 ? 0U : 1U) << size;
}

TEST(Hybrid, ALoadedValueThatRamHasNoRoomForGoesToL2UnlessItIsNotToBeCached) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(64 * kib, 8 * mib), disk);
  const std::string heavy(100 * kib, 'x');
  hybrid.get_or_load(1, [&](std::uint64_t /*key*/) { return std::string(heavy); });
  hybrid.get_or_load(2, [&](std::uint64_t /*key*/) { return load_result{heavy, false}; });
  hybrid.get_or_load(3, [&](std::uint64_t key) { return hybrid.erase(key), std::string(heavy); });
  EXPECT_FALSE(hybrid.sync());
  EXPECT_EQ(text_in(hybrid, 1), heavy);
  EXPECT_FALSE(hybrid.get(2) || hybrid.get(3));
}

TEST(Hybrid, LoadsInFlightCanBeFailed) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  const auto step = hybrid.begin_load(1);
  const auto joined = hybrid.begin_load(1);
  EXPECT_EQ(hybrid.loads_in_flight(), 1U);
  EXPECT_EQ(hybrid.fail_loads(), 1U);
  EXPECT_THROW(static_cast<void>(joined.pending.get()), load_cancelled);
}

TEST(Hybrid, TheLoaderRunsOnlyForWhatNeitherLevelHas) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  int calls = 0;
  const auto load = [&](std::uint64_t key) { return ++calls, value_of(key); };
  EXPECT_EQ(*hybrid.get_or_load(1, load), value_of(1));
  EXPECT_FALSE(hybrid.flush());
  EXPECT_EQ(*hybrid.get_or_load(1, load), value_of(1));
  EXPECT_EQ(calls, 1);

  EXPECT_FALSE(
      hybrid.get_or_load(2, [](std::uint64_t /*key*/) { return std::optional<std::string>(); }));
  EXPECT_THROW(hybrid.get_or_load(
                   2, [](std::uint64_t /*key*/) -> std::string { throw std::range_error("no"); }),
               std::range_error);
  EXPECT_THROW(
      hybrid.get_or_load(2, [&](std::uint64_t key) { return *hybrid.get_or_load(key, load); }),
      load_cycle);

  EXPECT_FALSE(hybrid.flush());
  disk.fail(disk_operation::read);
  EXPECT_EQ(*hybrid.get_or_load(1, load), value_of(1));
  EXPECT_EQ(calls, 2);
  const hybrid_cache_stats stats = hybrid.stats();
  EXPECT_EQ(stats.loads, 5U);
  EXPECT_EQ(stats.load_errors, 2U);
  EXPECT_EQ(stats.hits, 1U);
}

TEST(Hybrid, TheFormsThatDoNotWaitReturnWhileTheDiskIsHeld) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  put_all(hybrid, 0, 3);
  EXPECT_FALSE(hybrid.flush());
  disk.hold();
  const auto read = hybrid.begin_get(0);
  const auto load = hybrid.begin_load(1);
  ASSERT_TRUE(read.pending && load.pending && !load.ticket);
  std::promise<std::string> told;
  const load_waiter waiter =
      read.pending.on_ready([&](const auto& done) { told.set_value(*done.get()); });
  const auto miss = hybrid.begin_get(9);
  EXPECT_FALSE(miss.hit || miss.pending || miss.ticket);
  hybrid.begin_load(9).ticket.complete("nine");
  EXPECT_EQ(*hybrid.begin_get(9).hit, "nine");
  EXPECT_FALSE(read.pending.ready());
  disk.hold(false);
  EXPECT_EQ(told.get_future().get(), value_of(0));
  EXPECT_EQ(*load.pending.get(), value_of(1));

  disk.fail(disk_operation::read);
  disk.hold();
  const auto failing_read = hybrid.begin_get(2);
  const auto failing_load = hybrid.begin_load(2);
  disk.hold(false);
  EXPECT_FALSE(failing_read.pending.get());
  EXPECT_THROW(static_cast<void>(failing_load.pending.get()), load_abandoned);
  EXPECT_TRUE(hybrid.begin_load(2).ticket);
}

TEST(Hybrid, ASyncFindsEveryNewValueEvenOneThatWasBeingLoadedAtTheLast) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(8 * mib), disk);
  auto ticket = hybrid.begin_load(0).ticket;
  EXPECT_FALSE(hybrid.sync());
  ticket.complete(value_of(0));
  EXPECT_FALSE(hybrid.sync());
  EXPECT_EQ(hybrid.stats().l2_entries, 1U);

  ticket = hybrid.begin_load(1).ticket;
  put_all(hybrid, 2, 20'000);  // Too many to list.
  EXPECT_FALSE(hybrid.sync());
  ticket.complete(value_of(1));
  EXPECT_FALSE(hybrid.sync());
  EXPECT_EQ(hybrid.stats().l2_entries, 20'000U);
}

TEST(Hybrid, ASyncWritesAgainWhatTheRingHasDroppedAndRamStillHolds) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(mib, 256 * kib), disk);
  put_all(hybrid, 0, 10);
  for (std::uint64_t version = 0; version < 200; ++version) {
    hybrid.put(10, value_of(10, version, 5000));
    EXPECT_FALSE(hybrid.sync());
    ASSERT_EQ(hybrid.stats().l2_entries, 11U) << version;
  }
}

TEST(Hybrid, BadOptionsAreNamedAndMakeNoFile) {
  const scratch_directory scratch;
  const auto refuses = [](const char* complaint, const hybrid_options& options) {
    EXPECT_THAT([&] { real_hybrid{options}; },
                ::testing::ThrowsMessage<std::invalid_argument>(HasSubstr(complaint)));
  };
  const auto path = scratch.path / "l2";
  refuses("l2_size is 0, but must be at least 65536", {.l2_path = path});
  refuses("l2_path is empty", {.l2_size = mib});
  refuses("l2_write_rate", {.l2_path = path, .l2_size = mib, .l2_write_rate = 0});
  refuses("sublists", {.l2_path = path, .l2_size = mib, .sublists = 5000});
  EXPECT_FALSE(std::filesystem::exists(path));
}

template <class T>
T round_trip(const T& value) {
  std::string bytes = "x";
  codec<T>::encode(value, bytes);
  return codec<T>::decode(std::string_view(bytes).substr(1));
}

TEST(Codec, NumbersStringsAndByteVectorsComeBackAsTheyWere) {
  EXPECT_EQ(round_trip(std::int16_t{-2}), -2);
  EXPECT_EQ(round_trip(0.1), 0.1);
  EXPECT_TRUE(round_trip(true));
  EXPECT_EQ(round_trip(std::string("a\0b", 3)), std::string("a\0b", 3));
  EXPECT_EQ(round_trip(std::vector<std::uint8_t>{0, 255}), (std::vector<std::uint8_t>{0, 255}));
  EXPECT_TRUE(round_trip(std::vector<std::byte>()).empty());
  EXPECT_THROW(codec<int>::decode("abc"), std::length_error);
  EXPECT_NE(codec<std::int32_t>::name, codec<float>::name);

  using by_double = detail::hybrid_records<double, int, codec<int>, codec<double>>;
  EXPECT_EQ(by_double::encode_key(-0.0), by_double::encode_key(0.0));
}

}  // namespace
}  // namespace arcline::test
