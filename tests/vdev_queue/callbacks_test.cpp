#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "support/heap.hpp"
#include "support/stall.hpp"
#include "support/threads.hpp"
#include "support/user_policies.hpp"
#include "vdev_queue/manual_device.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using enum io_class;

ARCLINE_SUITE_FOR_BOTH_INTAKES(Callbacks);

/// The same form, under a lock that counts how often it is taken.
template <class Policy>
using watched_queue =
    vdev_queue<manual_device, policy<tailq, counting_lock, typename Policy::selector>>;

TYPED_TEST(Callbacks, TheyRunWithNoLockHeldAndMaySubmitWithoutRecursing) {
  manual_device disk(true);
  watched_queue<TypeParam> queue(disk);
  const aligned_bytes into(block);
  int left = 100'000;
  int depth = 0;
  std::function<void(io_result)> again = [&](io_result result) {
    ASSERT_EQ(detail::lock_count::held, 0);
    ASSERT_EQ(++depth, 1);
    // Every other one is invalid, and is answered without the device.
    if (--left > 0)
      queue.submit_read(0, into.all(), result.error ? scrub : sync_write, std::ref(again));
    --depth;
  };
  queue.submit_read(0, into.all(), scrub, std::ref(again));
  EXPECT_EQ(left, 0);
  EXPECT_EQ(queue.stats().invalid, 50'000U);
}

TYPED_TEST(Callbacks, OneThatWouldWaitForItsOwnQueueIsToldSo) {
  manual_device disk(true);
  watched_queue<TypeParam> queue(disk);
  watched_queue<TypeParam> other(disk);
  const aligned_bytes bytes(block);
  queue.submit_read(0, bytes.all(), scrub, [&](io_result) {
    EXPECT_EQ(queue.read(0, bytes.all()).error, std::errc::resource_deadlock_would_occur);
    EXPECT_EQ(queue.write(0, bytes.all()).error, io_errc::in_callback);
    EXPECT_EQ(queue.sync(), io_errc::in_callback);
    EXPECT_THROW(queue.drain(), std::system_error);
    EXPECT_EQ(other.read(0, bytes.all()), io_result{block});
  });
  EXPECT_EQ(other.stats().requests, 1U);
}

TYPED_TEST(Callbacks, OneThatThrowsCostsNoOtherItsCall) {
  manual_device disk;
  watched_queue<TypeParam> queue(disk);
  const aligned_bytes bytes(block);
  for (std::uint64_t number = 0; number < 10; ++number) {
    queue.submit_write(number * block, bytes.all(), async_write,
                       [](io_result) { throw std::runtime_error("callback"); });
  }
  disk.finish_all();
  const vdev_stats stats = queue.stats();
  EXPECT_EQ(stats.callback_errors, 10U);
  EXPECT_EQ(stats.outstanding + stats.dirty_bytes, 0U);
}

TYPED_TEST(Callbacks, TheyMayBeLargeOrMoveOnlyOrDestroyTheirOwnRequest) {
  manual_device disk;
  watched_queue<TypeParam> queue(disk);
  const aligned_bytes into(block);
  int sum = 0;
  queue.submit_read(0, into.all(), sync_read,
                    [&, large = std::array<int, 100>{1}](io_result) { sum += large[0]; });
  auto storage = std::make_unique<typename watched_queue<TypeParam>::request>();
  auto* const place = storage.get();
  queue.submit_read(0, into.all(), sync_read,
                    [&, owned = std::move(storage)](io_result) mutable {
                      owned.reset();
                      sum += 2;
                    },
                    {.storage = place});
  disk.finish_all();
  EXPECT_EQ(sum, 3);
}

TYPED_TEST(Callbacks, SmallOnesAndTheCallersOwnRequestsCostNoAllocation) {
  manual_device disk(true);
  watched_queue<TypeParam> queue(disk);
  typename watched_queue<TypeParam>::request mine;
  const aligned_bytes bytes(block);
  const std::array<std::uint64_t, 6> captured{};
  const auto work = [&] {
    queue.submit_write(0, bytes.all(), async_write,
                       [captured](io_result) { static_cast<void>(captured); });
    queue.submit_read(0, bytes.all(), scrub, ignore, {.storage = &mine});
    queue.read(0, bytes.all());
  };
  work();
  const auto before = heap::allocations_by_this_thread();
  for (int round = 0; round < 1'000; ++round) work();
  EXPECT_EQ(heap::allocations_by_this_thread(), before);
}

TYPED_TEST(Callbacks, AFailedAllocationLeavesNothingOutstanding) {
  const aligned_bytes bytes(block);
  for (int point = 0, struck = 1; struck != 0; ++point) {
    manual_device disk(true);
    watched_queue<TypeParam> queue(disk);
    int calls = 0;
    bool threw = false;
    heap::shortage.fail_after(point);
    try {
      queue.submit_write(0, bytes.all(), async_write,
                         [&, large = std::array<int, 100>{1}](io_result) { calls += large[0]; });
    } catch (const std::bad_alloc&) {
      threw = true;
    }
    struck = heap::shortage.stop() ? 1 : 0;
    EXPECT_EQ(calls, threw ? 0 : 1);
    EXPECT_EQ(queue.stats().outstanding, 0U);
    // If there was no memory to remember the file, no sync can be promised.
    EXPECT_EQ(static_cast<bool>(queue.sync()), struck != 0 && !threw);
  }
}

TYPED_TEST(Callbacks, DrainAndTheDestructorWaitForThemAndForWhatTheySubmit) {
  for (const bool destroying : {false, true}) {
    manual_device disk;
    auto owner = std::make_unique<watched_queue<TypeParam>>(disk);
    auto& queue = *owner;
    const aligned_bytes into(block);
    stall in_callback;
    std::atomic<bool> has_ended = false;
    // The follow-up is in a class that a drain has already found idle.
    queue.submit_read(0, into.all(), scrub, [&](io_result) {
      in_callback.pass();
      queue.submit_read(0, into.all(), sync_read, [&](io_result) {
        for (int turn = 0; turn < 1'000; ++turn) std::this_thread::yield();
        has_ended = true;
      });
    });
    const std::jthread device([&] { disk.finish_all(); });
    in_callback.await_arrival();
    const std::jthread opener([&] {
      for (int turn = 0; turn < 1'000; ++turn) std::this_thread::yield();
      in_callback.open();
    });
    destroying ? owner.reset() : queue.drain();
    EXPECT_TRUE(has_ended);
  }
}

template <class Buffer>
concept can_be_written_later =
    requires(watched_queue<default_policy>& queue, Buffer&& bytes, int offset) {
      queue.submit_write(offset, std::forward<Buffer>(bytes), async_write, ignore);
    };
static_assert(can_be_written_later<std::vector<std::byte>&> &&
              can_be_written_later<std::span<std::byte>>);
static_assert(!can_be_written_later<std::vector<std::byte>>);

TEST(Callbacks, OneMayLetGoOfItsFileBeforeTheSchedulerHearsOfTheCompletion) {
  manual_device disk;
  detail::dispatcher<manual_device, default_policy> engine(disk, {});
  const aligned_bytes bytes(block);
  auto file = std::make_shared<device_file>();
  const std::weak_ptr<device_file> watched = file;
  auto& job = engine.make_job(sync_write, bytes.all(), engine.admit(sync_write, block, true),
                              nullptr, [&](auto& slot) { slot.fill([file](io_result) {}); });
  job.file = std::exchange(file, nullptr).get();
  engine.submit(job, false);
  engine.exclusively([&] { on_threads(1, [&](int /*thread*/) { disk.finish_all(); }); });
  ASSERT_FALSE(watched.expired());
  EXPECT_TRUE(engine.state.syncs.lists(*watched.lock()));
}

TYPED_TEST(Callbacks, AThreadThatHandsBackAFailedMergeStillHoldsOffTheDestructor) {
  struct failing_merges : manual_device {
    void start(device_request& request) noexcept {
      observe();
      if (request.buffers.size() == 1) {
        manual_device::start(request);
      } else if (request.advance(-EIO)) {
        request.finish();
      }
    }
    std::function<void()> observe;
  } disk;
  vdev_queue<failing_merges, TypeParam> queue(disk, {.max_active = 1});
  std::size_t most = 0;
  disk.observe = [&] { most = std::max(most, queue.stats()[scrub].outstanding); };
  const aligned_bytes into(block);
  queue.submit_read(0, into.all(), sync_read, ignore);
  queue.submit_read(0, into.all(), scrub, ignore);
  queue.submit_read(block, into.all(), scrub, ignore);
  disk.finish_all();
  EXPECT_EQ(most, 3U) << "the two requests, and the thread's stand-in";
  EXPECT_EQ(queue.stats().outstanding, 0U);
}

TEST(Callbacks, TheSingleLockFormTakesItOnceToSubmitAndOnceToComplete) {
  manual_device disk;
  watched_queue<single_lock_policy> queue(disk);
  const aligned_bytes into(block);
  const int before = counting_lock::taken;
  queue.submit_read(0, into.all(), sync_read, ignore);
  EXPECT_EQ(counting_lock::taken - before, 1);
  disk.finish_all();
  EXPECT_EQ(queue.stats().requests, 1U);
  EXPECT_EQ(counting_lock::taken - before, 2);
}

TEST(Callbacks, InTheMultilistFormNobodyWaitsForABusySchedulerAndOrderIsKept) {
  using policy_type = policy<slist, spinlock, round_robin>;
  manual_device disk;
  detail::dispatcher<manual_device, policy_type> engine(disk, {.max_active = 1, .sublists = 100});
  const aligned_bytes into(block);
  std::vector<int> order;
  const auto submit = [&](int number) {
    const auto note = [&, number](io_result) { order.push_back(number); };
    auto& job = engine.make_job(sync_read, into.all(), engine.admit(sync_read, block, true),
                                nullptr, [&](auto& slot) { slot.fill(note); });
    job.file = disk.default_file().get();
    // Each has a time of its own, by which the sublists are merged.
    for (const io_time start = engine.now(); engine.now() == start;) {
    }
    engine.submit(job, false);
  };
  submit(0);
  engine.exclusively([&] {
    on_threads(1, [&](int /*thread*/) {
      for (int number = 1; number < 300; ++number) submit(number);
      disk.finish_all();
    });
    EXPECT_EQ(order.size(), 1U);
  });
  disk.finish_all();
  EXPECT_EQ(order.size(), 300U);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

}  // namespace
}  // namespace arcline::test
