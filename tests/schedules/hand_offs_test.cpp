// Where one thread wakes another, or leaves work for it.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <thread>

#include <gtest/gtest.h>

#include <arcline/buffer_pool.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/vdev_queue.hpp>

#include "schedules/explorer.hpp"
#include "support/dice.hpp"
#include "support/threads.hpp"
#include "vdev_queue/manual_device.hpp"

namespace arcline::test {
namespace {

template <class Policy>
class HandOffSchedules : public ::testing::Test {};
using both_policies = ::testing::Types<default_policy, single_lock_policy>;
TYPED_TEST_SUITE(HandOffSchedules, both_policies, );

TYPED_TEST(HandOffSchedules, ABufferReachesEveryWaiterAndHasOneHolder) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    buffer_pool<TypeParam> pool({.buffers = 1, .buffer_size = 64, .sublists = 2});
    typename buffer_pool<TypeParam>::quota quota(pool, 1);
    std::atomic<int> holders = 0;
    on_threads(3, [&](int thread) {
      dice random((seed * 3) + thread);
      for (int step = 0; step < 2; ++step) {
        const std::chrono::nanoseconds limit(random.below(200));
        const int manner = random.below(4);
        detail::buffer_source<TypeParam>* source = &pool;
        if (manner % 2 == 1) source = &quota;
        const auto buffer = manner < 2 ? source->acquire() : source->acquire_for(limit);
        expect(buffer || manner >= 2);
        if (!buffer) continue;
        expect(++holders == 1, "a buffer has one holder");
        --holders;
      }
    });
    if (pool.stats().timeouts > 0 && pool.stats().waits > pool.stats().timeouts) reached_the_race();
    expect(static_cast<bool>(quota.try_acquire()), "neither the buffer nor the permit is lost");
  }));
}

TYPED_TEST(HandOffSchedules, WhoeverGetsTheLastBufferMayDestroyThePool) {
  EXPECT_TRUE(holds_in_every_schedule([](int /*seed*/) {
    auto pool = std::make_unique<buffer_pool<TypeParam>>(pool_options{1, 64, 2});
    const std::jthread holder([held = pool->acquire()]() mutable { held.reset(); });
    static_cast<void>(pool->acquire());
    if (pool->stats().waits > 0) reached_the_race();
    pool.reset();
  }));
}

TYPED_TEST(HandOffSchedules, EachRequestCompletesOnceAndBeforeASyncOrTheQueuesEnd) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    using queue_type = vdev_queue<manual_device, TypeParam>;
    manual_device disk(seed % 3 == 0);
    const std::jthread completer([&](const std::stop_token& stop) {
      for (detail::backoff waiting; !stop.stop_requested(); waiting.pause()) disk.finish_all();
    });
    const std::array<std::byte, 1> byte{};
    std::array<std::atomic<int>, 6> calls{};
    auto queue = std::make_unique<queue_type>(
        disk, vdev_options{.sync_write = {1, 1}, .max_queued_requests = 3, .sublists = 2});
    on_threads(3, [&](int thread) {
      const auto first = 2 * static_cast<std::size_t>(thread);
      for (std::size_t number = first; number < first + 2; ++number) {
        queue->submit_write(number, byte, io_class::sync_write,
                            [&, number](io_result) { ++calls.at(number); });
      }
      if (thread != 0) return;
      expect(!queue->sync() && queue->stats().requests >= 2, "a sync waits for earlier writes");
      if (queue->stats().device_requests < queue->stats().requests) reached_the_race();
    });
    queue.reset();
    for (const std::atomic<int>& count : calls) expect(count == 1);
  }));
}

TEST(WorkerSchedules, NoRingIsLost) {
  EXPECT_TRUE(holds_in_every_schedule([](int /*seed*/) {
    std::atomic<int> posted = 0;
    std::atomic<int> done = 0;
    std::atomic<int> passes = 0;
    detail::worker helper("worker", [&] {
      done += posted.exchange(0);
      ++passes;
    });
    on_threads(2, [&](int thread) {
      for (int step = 0; step < 2; ++step) {
        ++posted;
        helper.ring(thread == 0 ? detail::urgency::routine : detail::urgency::urgent);
      }
    });
    detail::step_until([&] { return done == 4; }, [] { return false; });
    if (passes > 1) reached_the_race();
  }));
}

}  // namespace
}  // namespace arcline::test
