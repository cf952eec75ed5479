// Who is made to wait: the dirty budget, and the queue's bounds.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/metrics.hpp>
#include <arcline/vdev_queue.hpp>

#include "support/threads.hpp"
#include "vdev_queue/manual_device.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using enum io_class;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

ARCLINE_SUITE_FOR_BOTH_INTAKES(Throttle);

template <class Policy>
using manual_queue = vdev_queue<manual_device, Policy>;

std::shared_ptr<dirty_budget> budget_of(std::size_t blocks) {
  return std::make_shared<dirty_budget>(dirty_options{.limit = blocks * block});
}

TYPED_TEST(Throttle, AWriteOfTwiceTheLimitCompletesAndSmallOnesThenWaitForNothing) {
  simulated_disk disk;
  simulated_queue<TypeParam> queue(disk, {.max_queued_bytes = 16 * block, .dirty = budget_of(16)});
  const aligned_bytes bytes(32 * block);
  EXPECT_EQ(queue.write(0, bytes.all(), async_write), io_result{32 * block});
  for (std::uint64_t number = 0; number < 100; ++number) {
    const io_time before = disk.now();
    queue.submit_write(number * block, bytes.block_at(0), async_write, ignore);
    ASSERT_EQ(disk.now(), before);
    ASSERT_EQ(queue.stats().active, 1U);
    queue.drain();
  }
  const vdev_stats stats = queue.stats();
  EXPECT_EQ(stats.waits + stats.delayed + stats.dirty_bytes, 0U);
}

TYPED_TEST(Throttle, WritesInFlightRampWithDirtyBytesAndThenWritersAreDelayed) {
  simulated_disk disk({.keeps_data = false});
  simulated_queue<TypeParam> queue(disk, {.dirty = budget_of(100)});
  const aligned_bytes bytes(block);
  disk.hold();
  std::uint64_t written = 0;
  const auto delay_of_write_number = [&](std::uint64_t number) {
    io_time before;
    for (; written < number; ++written) {
      before = disk.now();
      queue.submit_write(2 * written * block, bytes.all(), async_write, ignore);
    }
    return disk.now() - before;
  };
  EXPECT_EQ(delay_of_write_number(30), 0ns);
  EXPECT_EQ(queue.stats().active, 2U);
  EXPECT_EQ(delay_of_write_number(45), 0ns);
  EXPECT_EQ(queue.stats().active, 6U);
  EXPECT_EQ(delay_of_write_number(61), 0ns);
  EXPECT_EQ(queue.stats().active, 10U);
  EXPECT_EQ(delay_of_write_number(81), 500us);
  EXPECT_EQ(delay_of_write_number(91), 1'500us);
  EXPECT_EQ(queue.stats().delayed, 30U);
  EXPECT_EQ(queue.stats().dirty_bytes, 91 * block);
  disk.hold(false);
  queue.drain();
}

TYPED_TEST(Throttle, AFloodSettlesAtTheDisksPaceWithoutBlocking) {
  simulated_disk disk({.seek_time = 1ms, .keeps_data = false});
  simulated_queue<TypeParam> queue(disk, {.dirty = budget_of(100)});
  const aligned_bytes bytes(block);
  for (std::uint64_t number = 0; number < 2'000; ++number) {
    queue.submit_write(2 * number * block, bytes.all(), async_write, ignore);
  }
  // There the delay is the disk's millisecond.
  EXPECT_NEAR(static_cast<double>(queue.stats().dirty_bytes) / block, 87, 1.5);
  EXPECT_EQ(queue.stats().waits, 0U);
  queue.drain();
}

TEST(Throttle, DelaysAddUpSoThatMoreWritersAreNoFaster) {
  detail::write_throttle throttle({});
  const io_time start(1s);
  EXPECT_EQ(throttle.turn_after(start, 1ms), start + 1ms);
  EXPECT_EQ(throttle.turn_after(start, 1ms), start + 2ms);
  EXPECT_EQ(throttle.turn_after(start + 1s, 1ms), start + 1s + 1ms);
}

TYPED_TEST(Throttle, QueuesThatShareABudgetBlockTogether) {
  const auto budget = budget_of(8);
  manual_device busy_disk;
  manual_device idle_disk;
  manual_queue<TypeParam> busy(busy_disk, {.dirty = budget});
  manual_queue<TypeParam> idle(idle_disk, {.dirty = budget});
  const aligned_bytes bytes(8 * block);
  busy.submit_write(0, bytes.all(), async_write, ignore);
  EXPECT_EQ(budget->dirty_bytes(), 8 * block);

  EXPECT_FALSE(
      idle.submit_write(0, bytes.block_at(0), async_write, ignore, {.if_full = when_full::refuse}));
  EXPECT_TRUE(idle.submit_write(0, bytes.block_at(0), sync_write, ignore)) << "it is not throttled";
  std::jthread writer([&] { idle.submit_write(0, bytes.block_at(0), async_write, ignore); });
  yield_until([&] { return idle.stats().waits == 1; });
  EXPECT_EQ(idle.stats()[async_write].outstanding, 0U);

  busy_disk.finish_all();
  writer.join();
  idle_disk.finish_all();
  EXPECT_EQ(budget->dirty_bytes(), 0U);
}

TYPED_TEST(Throttle, AtAClasssBoundItsCallersWaitOrAreRefusedAndOthersGoOn) {
  const aligned_bytes into(block);
  for (const vdev_options& bounded :
       {vdev_options{.max_queued_requests = 4}, vdev_options{.max_queued_bytes = 4 * block}}) {
    manual_device disk;
    manual_queue<TypeParam> queue(disk, bounded);
    const auto owned = std::make_shared<int>();
    std::atomic<int> calls = 0;
    const auto submit = [&](io_class kind, when_full if_full) {
      return queue.submit_read(0, into.all(), kind, [&, owned](io_result) { ++calls; },
                               {.if_full = if_full});
    };
    for (int request = 0; request < 4; ++request) EXPECT_TRUE(submit(scrub, when_full::refuse));
    EXPECT_FALSE(submit(scrub, when_full::refuse));
    EXPECT_EQ(owned.use_count(), 5) << "the queue keeps no copy";
    auto move_only = [kept = std::make_unique<int>(7)](io_result) { EXPECT_EQ(*kept, 7); };
    EXPECT_FALSE(queue.submit_read(0, into.all(), scrub, std::move(move_only),
                                   {.if_full = when_full::refuse}));
    move_only({});  // NOLINT(bugprone-use-after-move): a refusal leaves it with the caller
    EXPECT_TRUE(submit(sync_read, when_full::refuse));

    std::jthread patient([&] { EXPECT_TRUE(submit(scrub, when_full::wait)); });
    yield_until([&] { return queue.stats().waits == 1; });
    EXPECT_EQ(queue.stats()[scrub].outstanding, 4U);
    disk.finish_all();
    patient.join();
    disk.finish_all();
    EXPECT_EQ(calls, 6);
    EXPECT_EQ(queue.stats().refused, 2U);
  }
}

TYPED_TEST(Throttle, ACallbacksSubmissionsNeverWait) {
  manual_device disk;
  manual_queue<TypeParam> queue(disk, {.max_queued_requests = 1, .dirty = budget_of(1)});
  const aligned_bytes bytes(block);
  queue.submit_write(0, bytes.all(), async_write, [&](io_result) {
    for (int more = 0; more < 10; ++more) queue.submit_write(0, bytes.all(), async_write, ignore);
  });
  disk.finish_all();
  EXPECT_EQ(queue.stats().requests, 11U);
  EXPECT_THAT(to_kstat(queue.stats()), HasSubstr("\nasync_write_requests            4    11\n"));
  EXPECT_THAT(to_kstat(queue.stats()), HasSubstr("\nasync_write_merged              4    " +
                                                 std::to_string(queue.stats().merged) + '\n'));
}

TYPED_TEST(Throttle, NorDoThoseToAnotherQueue) {
  const auto budget = budget_of(1);
  manual_device disk(true);
  manual_queue<TypeParam> first(disk, {.dirty = budget});
  manual_queue<TypeParam> mirror(disk, {.dirty = budget});
  const aligned_bytes bytes(block);
  first.submit_write(0, bytes.all(), async_write,
                     [&](io_result) { mirror.submit_write(0, bytes.all(), async_write, ignore); });
  EXPECT_EQ(mirror.stats().requests, 1U);
}

TEST(Throttle, AWaiterIsNotOvertakenForEver) {
  detail::admission line;
  line.set_bounds(64, SIZE_MAX);
  std::vector<detail::admission::count*> inside;
  const auto try_enter = [&] {
    detail::admission::count* const entered = line.try_enter(1);
    if (entered != nullptr) inside.push_back(entered);
    return entered != nullptr;
  };
  const auto leave = [&] {
    line.leave(*inside.back(), 1, 1);
    inside.pop_back();
  };
  while (try_enter()) {
  }
  std::atomic<bool> is_in = false;
  const std::jthread waiter([&] {
    static_cast<void>(line.wait_and_enter(1));
    is_in = true;
  });
  // A rival takes back each place at once, for as long as it is allowed to.
  do {
    std::this_thread::yield();
    leave();
  } while (try_enter());
  for (int more = 0; more < 8; ++more) leave();
  yield_until([&] { return is_in.load(); });
  EXPECT_EQ(line.requests(), 56U);
}

TYPED_TEST(Throttle, ThreadsThatWaitOnASimulatedDiskKeepItMoving) {
  simulated_disk disk;
  simulated_queue<TypeParam> queue(disk, {.max_queued_requests = 1});
  const aligned_bytes into(block);
  for (int round = 0; round < 300; ++round) {
    on_threads(3, [&](int thread) {
      for (int step = 0; step < 3; ++step) queue.submit_read(0, into.all(), scrub, ignore);
      if (thread == 0) queue.drain();
    });
  }
  queue.drain();
  EXPECT_EQ(queue.stats().requests, 2'700U);
}

TEST(Throttle, BadOptionsAreNamed) {
  simulated_disk disk;
  const auto refuses = [](const char* field, const auto& make) {
    EXPECT_THAT(make, ThrowsMessage<std::invalid_argument>(HasSubstr(field)));
  };
  const auto queue_refuses = [&](const char* field, const vdev_options& options) {
    refuses(field, [&] { simulated_queue<default_policy>(disk, options).drain(); });
    refuses(field, [&] { simulated_queue<single_lock_policy>(disk, options).drain(); });
  };
  queue_refuses("scrub.min_active", {.scrub = {0, 3}});
  queue_refuses("sync_write.min_active", {.sync_write = {4, 3}});
  queue_refuses("async_read.max_active", {.async_read = {1, 5'000}});
  queue_refuses("max_active", {.max_active = 0});
  queue_refuses("merge_limit", {.merge_limit = SIZE_MAX});
  queue_refuses("max_age", {.max_age = 0s});
  queue_refuses("scrub_credit", {.scrub_credit = 0});
  queue_refuses("max_queued_requests", {.max_queued_requests = 0});
  queue_refuses("max_queued_bytes", {.max_queued_bytes = 0});
  queue_refuses("latency_goal", {.latency_goal = -1ns});
  queue_refuses("sublists", {.sublists = max_sublists + 1});

  const auto budget_refuses = [&](const char* field, const dirty_options& options) {
    refuses(field, [&] { return dirty_budget(options).dirty_bytes(); });
  };
  budget_refuses("limit", {.limit = 0});
  budget_refuses("ramp_start_percent", {.ramp_start_percent = 60});
  budget_refuses("delay_start_percent", {.delay_start_percent = 59});
  budget_refuses("delay_start_percent", {.delay_start_percent = 101});
  budget_refuses("delay_scale", {.delay_scale = -1ns});
  budget_refuses("max_delay", {.max_delay = -1ns});
  refuses("bytes_per_second", [] { return simulated_disk({.bytes_per_second = 0}).now(); });
  refuses("bytes_per_second", [&] { disk.set_bytes_per_second(0); });
  refuses("traits", [] { return simulated_disk({.traits = {.offset_alignment = 3}}).now(); });
}

}  // namespace
}  // namespace arcline::test
