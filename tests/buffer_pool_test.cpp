#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/buffer_pool.hpp>

#include "support/child.hpp"
#include "support/dice.hpp"
#include "support/poison.hpp"
#include "support/threads.hpp"
#include "support/user_policies.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

using pool = buffer_pool<>;
using buffers = std::vector<pool::buffer>;

static_assert(!std::is_copy_constructible_v<pool::buffer>);
static_assert(std::is_nothrow_move_constructible_v<pool::buffer>);

buffers take_all(auto& source) {
  buffers taken;
  while (pool::buffer next = source.try_acquire()) taken.push_back(std::move(next));
  return taken;
}

void await_waiters(const auto& source, std::size_t count) {
  yield_until([&] { return source.stats().waiting == count; });
}

TEST(BufferPool, OneThreadCanHaveEveryBufferWhereverItLies) {
  for (const std::size_t count : {1U, 3U, 100U}) {
    pool source({.buffers = count, .buffer_size = 5'000, .sublists = 16});
    std::set<std::byte*> starts;
    for (const pool::buffer& each : take_all(source)) {
      EXPECT_EQ(each.bytes().size(), 5'000U);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(each.data()) % 4'096, 0U);
      EXPECT_EQ(source.stats().in_use, count);
      std::ranges::fill(each.bytes(), std::byte{1});
      starts.insert(each.data());
    }
    EXPECT_EQ(starts.size(), count);
    EXPECT_EQ(source.stats().in_use, 0U);
  }
}

TEST(BufferPool, ThreadsThatHandOverTheirBufferAndExitLoseNothing) {
  pool source({.buffers = 4, .buffer_size = 1});
  buffers held;
  for (int thread = 0; thread < 1'000; ++thread) {
    if (held.size() == 4) held.erase(held.begin());
    on_threads(1, [&](int /*number*/) {
      held.push_back(thread % 2 == 0 ? source.acquire() : source.try_acquire());
    });
    ASSERT_TRUE(held.back());
  }
  held.clear();
  EXPECT_EQ(take_all(source).size(), 4U);
  EXPECT_EQ(source.stats().waits, 0U);
}

/// With a buffer for each thread, one is always free; under `by_hash` it keeps moving.
TEST(BufferPool, NobodyWaitsOrIsRefusedWhileABufferIsFree) {
  buffer_pool<multilist_policy> source({.buffers = 4, .buffer_size = 1, .sublists = 16});
  on_threads(4, [&](int /*thread*/) {
    for (int step = 0; step < 50'000; ++step) {
      ASSERT_TRUE(step % 2 == 0 ? source.acquire() : source.try_acquire());
    }
  });
  EXPECT_EQ(source.stats().waits, 0U);
}

TEST(BufferPool, WithNoWaiterAGetAndAReleaseEachLockOneSublist) {
  buffer_pool<policy<tailq, counting_lock, by_thread>> source({.buffers = 64, .sublists = 8});
  const int before = counting_lock::taken;
  auto buffer = source.acquire();
  EXPECT_EQ(counting_lock::taken - before, 1);
  buffer.reset();
  EXPECT_EQ(counting_lock::taken - before, 2);
}

void expect_service_in_order(auto& source) {
  buffers held = take_all(source);
  std::vector<std::size_t> order;
  std::vector<std::jthread> waiters;
  for (std::size_t number = 0; number < 4; ++number) {
    waiters.emplace_back([&, number] {
      const pool::buffer mine = number == 1 ? source.acquire_for(24h) : source.acquire();
      order.push_back(number);
    });
    await_waiters(source, number + 1);
  }
  held.pop_back();
  const pool::buffer last = source.acquire();  // It does not jump the line.
  EXPECT_THAT(order, ElementsAre(0, 1, 2, 3));
}

TEST(BufferPool, WaitersAreServedInTheirOrder) {
  pool source({.buffers = 3, .buffer_size = 1});
  expect_service_in_order(source);
  pool::quota share(source, 2);
  expect_service_in_order(share);
}

TEST(BufferPool, AWaitThatRunsOutLeavesNoTrace) {
  pool source({.buffers = 1, .buffer_size = 1});
  pool::quota share(source, 1);
  pool::buffer only = source.acquire_for(0s);
  ASSERT_TRUE(only);
  EXPECT_FALSE(source.acquire_for(1ms));
  EXPECT_FALSE(source.acquire_for(std::chrono::hours::min()));
  EXPECT_FALSE(share.acquire_for(1ms));
  EXPECT_FALSE(share.try_acquire());
  EXPECT_EQ(source.stats().timeouts, 3U);
  EXPECT_EQ(source.stats().waiting + share.stats().in_use, 0U);

  std::jthread patient([&] { EXPECT_TRUE(share.acquire_for(std::chrono::hours::max())); });
  await_waiters(source, 1);
  EXPECT_FALSE(share.acquire_for(1ms));
  EXPECT_EQ(share.stats().timeouts, 1U);
  only.reset();
  patient.join();
  EXPECT_TRUE(share.try_acquire());
}

TEST(BufferPool, ASubsystemAtItsQuotaDoesNotStarveTheRest) {
  pool source({.buffers = 8, .buffer_size = 1});
  pool::quota greedy(source, 3);
  pool::quota generous(source, 100);
  buffers hoard = take_all(greedy);
  EXPECT_EQ(hoard.size(), 3U);
  std::jthread wants_more([&] { EXPECT_TRUE(greedy.acquire()); });
  await_waiters(greedy, 1);

  EXPECT_EQ(take_all(source).size(), 5U);
  EXPECT_EQ(take_all(generous).size(), 5U);
  EXPECT_EQ(greedy.stats().waiting, 1U);
  hoard.pop_back();
  wants_more.join();
  EXPECT_EQ(greedy.stats().in_use, 2U);
}

TEST(BufferPool, ManyThreadsKeepToEveryLimitAndLoseNoWakeUp) {
  pool source({.buffers = 3, .buffer_size = sizeof(int)});
  pool::quota share(source, 2);
  std::atomic<int> in_share = 0;
  on_threads(8, [&](int thread) {
    dice random(thread);
    const auto take = [&](auto& from) {
      const int choice = random.below(3);
      if (choice == 0) return from.acquire();
      return choice == 1 ? from.try_acquire() : from.acquire_for(20us);
    };
    const int counted = thread % 2;
    for (int step = 0; step < 3'000; ++step) {
      const pool::buffer mine = counted != 0 ? take(share) : take(source);
      if (!mine) continue;
      ASSERT_LE(in_share += counted, 2);
      mine.bytes()[0] = static_cast<std::byte>(thread);
      if (step % 4 == 0) std::this_thread::yield();
      ASSERT_EQ(mine.bytes()[0], static_cast<std::byte>(thread));
      in_share -= counted;
    }
  });
  EXPECT_EQ(take_all(share).size(), 2U);
  EXPECT_EQ(take_all(source).size(), 3U);
}

TEST(BufferPool, FreeBuffersArePoisoned) {
  if (!sees_poison()) GTEST_SKIP() << "needs AddressSanitizer";
  pool source({.buffers = 1, .buffer_size = 512});
  pool::buffer buffer = source.acquire();
  const std::span<std::byte> bytes = buffer.bytes();
  EXPECT_EQ(poisoned_bytes(bytes), 0U);
  buffer.reset();
  EXPECT_EQ(poisoned_bytes(bytes), 512U);
}

TEST(BufferPool, BadOptionsAreNamed) {
  const auto refuses = [](const char* field, const pool_options& options) {
    EXPECT_THAT([&] { return pool(options).buffer_size(); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(field)));
  };
  refuses("buffers", {.buffers = 0});
  refuses("buffers", {.buffers = detail::max_buffers + 1});
  refuses("buffer_size", {.buffer_size = 0});
  refuses("buffer_size", {.buffer_size = detail::max_block_size + 1});
  refuses("sublists", {.sublists = max_sublists + 1});
  EXPECT_THROW(pool({.buffers = detail::max_buffers, .buffer_size = detail::max_block_size}),
               std::bad_alloc);

  pool source;
  EXPECT_THAT([&] { return pool::quota(source, 0).buffer_size(); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("limit")));
}

TEST(BufferPoolOptions, AChildOfForkGetsACopyIfTheyAskForOne) {
  buffer_pool<> source({.buffers = 1, .inherit = inheritance::copy});
  const auto buffer = source.acquire();
  *buffer.data() = std::byte{1};
  EXPECT_TRUE(child_sees(buffer.data()));
  EXPECT_THROW(buffer_pool<>({.inherit = inheritance{7}}), std::invalid_argument);
}

}  // namespace
}  // namespace arcline::test
