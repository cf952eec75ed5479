// The latency goal. Times here are the simulated disk's own, and the same on every machine.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <system_error>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "support/threads.hpp"
#include "vdev_queue/any_device.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using enum io_class;

ARCLINE_SUITE_FOR_BOTH_INTAKES(LatencyGoal);

/// A disk of 500 MB/s, on which 32 MiB of background requests of one size are always outstanding.
template <class Policy>
class busy_disk {
 public:
  struct outcome {
    std::chrono::nanoseconds longest_read;
    double megabytes_per_second;
  };

  busy_disk(std::chrono::nanoseconds goal, std::size_t size, io_class kind = async_write,
            bool prefers_sequential = false)
      : bytes_(size),
        kind_(kind),
        disk({.seek_time = 50us,
              .bytes_per_second = 500'000'000,
              .prefers_sequential = prefers_sequential,
              .keeps_data = false,
              .file_size = std::uint64_t{1} << 40U}),
        queue(disk, {.latency_goal = goal}) {
    for (std::size_t sent = 0; sent < 32 * mib; sent += size) keep_going();
  }
  busy_disk(const busy_disk&) = delete;
  busy_disk& operator=(const busy_disk&) = delete;
  ~busy_disk() { is_flooding_ = false; }

  /// The bandwidth is that of the background requests, as the disk serves them.
  outcome read_for(std::chrono::nanoseconds length) {
    std::size_t moved = 0;
    disk.set_script([&](const disk_command& command) {
      if (command.offset != 0) moved += command.size;
      return disk_fault{};
    });
    const aligned_bytes into(block);
    const io_time start = disk.now();
    std::chrono::nanoseconds longest{};
    for (; disk.now() < start + length; disk.run_for(1'234us)) {
      const io_time asked = disk.now();
      EXPECT_EQ(queue.read(0, into.all()), io_result{block});
      longest = std::max(longest, disk.now() - asked);
    }
    disk.set_script(nullptr);
    return {longest, static_cast<double>(moved) / static_cast<double>((disk.now() - start) / 1us)};
  }

 private:
  void keep_going() {
    const std::uint64_t offset = 2 * bytes_.all().size() * (1 + (next_++ * 7919 % 10'007));
    const auto again = [this](io_result result) {
      EXPECT_EQ(result, io_result{bytes_.all().size()});
      if (is_flooding_) keep_going();
    };
    if (kind_ == async_write) {
      queue.submit_write(offset, bytes_.all(), kind_, again);
    } else {
      queue.submit_read(offset, bytes_.all(), kind_, again);
    }
  }

  aligned_bytes bytes_;
  io_class kind_;
  std::uint64_t next_ = 0;
  bool is_flooding_ = true;

 public:
  simulated_disk disk;
  simulated_queue<Policy> queue;
};

TYPED_TEST(LatencyGoal, ReadsWaitNoLongerBehindWritesOfAnySizeWhichKeepTheirBandwidth) {
  for (const std::size_t size : {mib / 8, mib, 16 * mib}) {
    const auto without = busy_disk<TypeParam>(0ms, size).read_for(1s);
    const auto with = busy_disk<TypeParam>(2ms, size).read_for(1s);
    EXPECT_LE(with.longest_read, 3ms) << size;
    EXPECT_GE(with.megabytes_per_second, 0.85 * without.megabytes_per_second) << size;
    EXPECT_GT(without.longest_read, size < mib ? 1ms : 10ms) << size;
  }
}

TYPED_TEST(LatencyGoal, ItHoldsForPrefetchAndScrubToo) {
  for (const io_class kind : {async_read, scrub}) {
    const auto with = busy_disk<TypeParam>(2ms, 4 * mib, kind).read_for(200ms);
    EXPECT_LE(with.longest_read, 3ms);
    EXPECT_GT(with.megabytes_per_second, 400);
  }
}

TYPED_TEST(LatencyGoal, ItFollowsADiskThatSlowsTenfoldAndRecovers) {
  busy_disk<TypeParam> busy(2ms, mib);
  busy.read_for(100ms);
  EXPECT_NEAR(static_cast<double>(busy.queue.stats().window_bytes), 950'000, 50'000);

  busy.disk.set_bytes_per_second(50'000'000);
  busy.disk.run_for(25ms);  // What was in flight takes 20.
  const auto slow = busy.read_for(1s);
  EXPECT_LE(slow.longest_read, 3ms);
  EXPECT_GT(slow.megabytes_per_second, 0.85 * 50);

  busy.disk.set_bytes_per_second(500'000'000);
  busy.disk.run_for(25ms);
  EXPECT_GT(busy.read_for(100ms).megabytes_per_second, 0.85 * 500);
}

TYPED_TEST(LatencyGoal, OnADiskThatLetsLaterWritesPassAReadItAimsLower) {
  busy_disk<TypeParam> busy(2ms, 16 * mib, async_write, true);
  busy.disk.run_for(100ms);
  const std::uint64_t by_speed = busy.queue.stats().window_bytes;
  EXPECT_LE(busy.read_for(100ms).longest_read, 5ms);
  const auto settled = busy.read_for(1s);
  EXPECT_LE(settled.longest_read, 3ms);
  EXPECT_GT(settled.megabytes_per_second, 0.85 * 500);
  EXPECT_LT(busy.queue.stats().window_bytes, by_speed / 2);

  busy.disk.run_for(5s);
  EXPECT_GT(busy.queue.stats().window_bytes, by_speed * 9 / 10) << "the reads have stopped";
}

TYPED_TEST(LatencyGoal, BesideAReaderTheBackgroundClassesShareEvenTheSmallestWindow) {
  simulated_disk disk({.keeps_data = false, .file_size = 64 * mib});
  simulated_queue<TypeParam> queue(disk, {.merge_limit = 0, .latency_goal = 1ms});
  const aligned_bytes bytes(block);
  for (std::uint64_t number = 0; number < 200; ++number) {
    queue.submit_read(number * block, bytes.all(), async_read, ignore);
    queue.submit_write(number * block, bytes.all(), async_write, ignore);
    queue.submit_read(number * block, bytes.all(), scrub, ignore);
  }
  for (int step = 0; step < 150; ++step) queue.read(0, bytes.all());
  for (const io_class kind : {async_read, async_write, scrub}) {
    EXPECT_GE(queue.stats()[kind].requests, 40U) << to_string(kind);
  }
  queue.drain();
}

TYPED_TEST(LatencyGoal, OneThatCannotBeMetStopsNothing) {
  simulated_disk disk;
  simulated_queue<TypeParam> queue(disk, {.latency_goal = 1ns});
  const aligned_bytes bytes(mib);
  EXPECT_EQ(queue.write(0, bytes.all(), async_write), io_result{mib});
  EXPECT_EQ(queue.stats().device_requests, 64U);
  EXPECT_EQ(queue.write(0, bytes.all()), io_result{mib});
  EXPECT_EQ(queue.stats()[sync_write].device_requests, 1U);
}

TYPED_TEST(LatencyGoal, ASplitRequestCompletesOnceAndASyncWaitsForAllOfIt) {
  for (int steps = 0; steps < 6; ++steps) {
    simulated_disk disk({.seek_time = 0ms, .traits = {true, 512, 512}});
    simulated_queue<TypeParam> queue(disk, {.latency_goal = 300us});
    const aligned_bytes source((20 * block) + 512);
    fill_with_pattern(source.all());
    std::vector<io_result> results;
    queue.submit_write(512, source.all(), async_write,
                       [&](io_result got) { results.push_back(got); });
    for (int step = 0; step < steps; ++step) disk.step();
    EXPECT_FALSE(queue.sync());
    disk.cut_power();
    EXPECT_THAT(results, ::testing::ElementsAre(io_result{source.all().size()}));

    const aligned_bytes into(50 * block);
    EXPECT_EQ(queue.read(512, into.all(), scrub), io_result{source.all().size()}) << "it is short";
    EXPECT_TRUE(has_pattern(into.all().first(source.all().size())));
    const vdev_stats stats = queue.stats();
    EXPECT_EQ(stats.requests, 2U);
    EXPECT_EQ(stats.split, 2U);
    EXPECT_EQ(stats.bytes, 2 * source.all().size());
    EXPECT_GT(stats.device_requests, 10U);
  }
}

TYPED_TEST(LatencyGoal, ASplitRequestEndsAtItsFirstFailure) {
  simulated_disk disk;
  simulated_queue<TypeParam> queue(disk, {.latency_goal = 1ns});
  disk.set_script([](const disk_command& command) {
    if (command.offset == 4 * block) return disk_fault{.most_bytes = 10};
    if (command.offset == (4 * block) + 10) return disk_fault{std::errc::no_space_on_device};
    return disk_fault{command.offset == 12 * block ? std::errc::io_error : std::errc{}};
  });
  const aligned_bytes bytes(20 * block);
  EXPECT_EQ(queue.write(0, bytes.all(), async_write),
            (io_result{(4 * block) + 10, std::make_error_code(std::errc::no_space_on_device)}));
  EXPECT_EQ(queue.stats().errors, 1U);
  EXPECT_EQ(queue.sync(), std::errc::no_space_on_device);
}

TYPED_TEST(LatencyGoal, ThePromotedRestOfASplitReadGoesAtOnceAndMergesWithNothing) {
  simulated_disk disk({.file_size = 2 * mib});
  const disk_log log(disk);
  simulated_queue<TypeParam> queue(disk, {.merge_limit = 4 * mib, .latency_goal = 1ms});
  const aligned_bytes into(mib + block);
  std::vector<io_result> results;
  const auto note = [&](io_result got) { results.push_back(got); };
  const std::vector tickets{queue.submit_read(mib, into.all().last(block), scrub, ignore),
                            queue.submit_read(0, into.all().first(mib), async_read, note),
                            queue.submit_read(mib, into.all().last(block), scrub, note)};
  disk.step();
  EXPECT_EQ(queue.promote_together(tickets), 2U);
  queue.drain();
  EXPECT_THAT(results, ::testing::UnorderedElementsAre(io_result{mib}, io_result{block}));
  EXPECT_THAT(log.blocks(), ::testing::ElementsAre(mib / block, 0, 4, mib / block));
}

TYPED_TEST(LatencyGoal, PiecesThatEndOnManyThreadsMakeWholeRequestsOnEveryDevice) {
  for (const device_kind& kind : device_kinds) {
    const scratch_directory scratch;
    any_device disk(kind, scratch.path);
    vdev_queue<any_device, TypeParam> queue(disk, {.latency_goal = 200us});
    on_threads(3, [&](int thread) {
      const std::uint64_t offset = static_cast<std::uint64_t>(thread) * mib;
      const aligned_bytes source(mib);
      const aligned_bytes into(mib);
      fill_with_pattern(source.all(), offset);
      EXPECT_EQ(queue.write(offset, source.all(), async_write), io_result{mib}) << kind.name;
      EXPECT_EQ(queue.read(offset, into.all(), async_read), io_result{mib}) << kind.name;
      EXPECT_TRUE(has_pattern(into.all(), offset)) << kind.name;
    });
    EXPECT_EQ(queue.stats().requests, 6U);
    EXPECT_GE(queue.stats().split, 1U);
  }
}

}  // namespace
}  // namespace arcline::test
