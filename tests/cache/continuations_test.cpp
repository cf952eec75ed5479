// Waiting for a load without blocking, and giving up a wait.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/forms.hpp"
#include "support/stall.hpp"
#include "support/task.hpp"
#include "support/threads.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;

ARCLINE_SUITE_FOR_BOTH_FORMS(Continuations);

TYPED_TEST(Continuations, EachCallbackRunsOnceInOrderWithNoLockAndFindsTheValueCached) {
  int_cache<TypeParam> cache(1);
  cache.put(0, 0);
  auto first = cache.begin_load(1);
  std::vector<int> calls;
  const auto one = cache.begin_load(1).pending.on_ready([&] {
    EXPECT_EQ(detail::lock_count::held, 0);
    calls.push_back(*cache.get(1));
  });
  const auto two =
      first.ticket.pending().on_ready([&, own = std::make_unique<int>(1)](const auto& done) {
        calls.push_back(*done.get() + *own);
      });
  EXPECT_TRUE(calls.empty());
  first.ticket.complete(10);
  EXPECT_EQ(calls, (std::vector{10, 11}));
  EXPECT_TRUE(cache.put(2, 20).cached()) << "a waiter that has run pins nothing";
  EXPECT_EQ(cache.stats().joined_loads, 1U);
}

TYPED_TEST(Continuations, EveryEndOfALoadCallsBackAndSoDoesALoadThatHasEnded) {
  int_cache<TypeParam> cache(10);
  using ticket = typename int_cache<TypeParam>::load_ticket;
  const std::vector<std::function<void(ticket)>> ends{
      [](ticket own) { own.complete_empty(); }, [](ticket own) { own.complete_uncached(1); },
      [](ticket own) { own.fail(std::make_exception_ptr(1)); }, [](ticket /*dropped*/) {}};
  for (const auto& end : ends) {
    ticket own = cache.begin_load(1).ticket;
    const auto pending = own.pending();
    int calls = 0;
    const auto before = pending.on_ready([&] { ++calls; });
    end(std::move(own));
    EXPECT_EQ(calls, 1);
    const auto after = pending.on_ready([&] { ++calls; });
    EXPECT_EQ(calls, 2);
    EXPECT_TRUE(cache.empty());
  }
}

TYPED_TEST(Continuations, OneThatIsCancelledOrThrowsLeavesTheOthers) {
  int_cache<TypeParam> cache(10);
  auto ticket = cache.begin_load(1).ticket;
  const auto pending = ticket.pending();
  int calls = 0;
  load_waiter early = pending.on_ready([] { ADD_FAILURE(); });
  load_waiter late;
  load_waiter canceller = pending.on_ready([&, kept = std::make_unique<int>(1)] {
    late.cancel();
    canceller = {};
    calls += *kept;
  });
  late = pending.on_ready([] { ADD_FAILURE(); });
  const auto thrower = pending.on_ready([] { throw std::runtime_error("dropped"); });
  const auto last = pending.on_ready([&] { ++calls; });
  early.cancel();
  EXPECT_EQ(*ticket.complete(10), 10);
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(cache.stats().listener_errors, 1U);
}

TYPED_TEST(Continuations, CancellingWaitsForACallbackThatIsRunningButSleepersDoNot) {
  int_cache<TypeParam> cache(10);
  auto ticket = cache.begin_load(1).ticket;
  stall inside_callback;
  bool has_returned = false;
  load_waiter waiter = ticket.pending().on_ready([&] {
    inside_callback.pass();
    has_returned = true;
  });
  const std::jthread sleeper([&, pending = ticket.pending()] {
    EXPECT_EQ(*pending.get(), 10);
    inside_callback.await_arrival();
    inside_callback.open();
  });
  const std::jthread finisher([&] { ticket.complete(10); });
  inside_callback.await_arrival();
  waiter.cancel();
  EXPECT_TRUE(has_returned);
}

TYPED_TEST(Continuations, ACoroutineGetsTheValueOrTheErrorUnlessItIsDestroyed) {
  int_cache<TypeParam> cache(10);
  auto good = cache.begin_load(1).ticket;
  auto bad = cache.begin_load(2).ticket;
  std::vector results(4, 0);
  const task served = await_value(good.pending(), &results.at(0));
  const task failed = await_value(bad.pending(), &results.at(1));
  await_value(good.pending(), &results.at(2));
  auto late = good.pending();
  good.complete(10);
  bad.fail(std::make_exception_ptr(std::runtime_error("no")));
  await_value(std::move(late), &results.at(3));
  EXPECT_EQ(results, (std::vector{10, -1, 0, 10}));
}

/// Waits for its load, finishes the next, and waits for the last of all.
task relay(int_cache<lazy>* cache, std::vector<int_cache<lazy>::load_ticket>* tickets, int key,
           int* resumed) {
  const auto first = cache->begin_load(key);
  co_await first.pending;
  auto& next = tickets->at(static_cast<std::size_t>(key) + 1);
  if (next) next.complete(key);
  const auto second = cache->begin_load(-1);
  co_await second.pending;
  ++*resumed;
}

TEST(ManyCoroutines, NeedNoMoreStackThanOneWhetherTheyShareALoadOrFormAChain) {
  constexpr int count = 100'000;
  for (const bool is_chain : {false, true}) {
    int_cache<lazy> cache(10);
    std::vector<int_cache<lazy>::load_ticket> tickets;
    for (int key = 0; key <= (is_chain ? count : 1); ++key) {
      tickets.push_back(cache.begin_load(key).ticket);
    }
    auto last = cache.begin_load(-1).ticket;
    int resumed = 0;
    std::vector<task> tasks;
    tasks.reserve(count);
    for (int each = 0; each < count; ++each) {
      tasks.push_back(relay(&cache, &tickets, is_chain ? each : 0, &resumed));
    }
    tickets.front().complete(0);
    EXPECT_EQ(cache.loads_in_flight(), 1U);
    last.complete(0);
    EXPECT_EQ(resumed, count);
  }
}

TYPED_TEST(Continuations, AStopEndsOneWaitAndTheLoadGoesOn) {
  int_cache<TypeParam> cache(10);
  auto ticket = cache.begin_load(1).ticket;
  std::jthread patient([&](const std::stop_token& stop) {
    EXPECT_EQ(*cache.get_or_load(1, must_not_load, stop), 10);
  });
  std::jthread stopped([&](const std::stop_token& stop) {
    EXPECT_THROW(cache.get_or_load(1, must_not_load, stop), load_cancelled);
    EXPECT_THROW(static_cast<void>(cache.begin_load(1).pending.get(stop)), load_cancelled);
  });
  yield_until([&] { return cache.stats().joined_loads == 2; });
  stopped.request_stop();
  stopped.join();
  const auto pending = ticket.pending();
  ticket.complete(10);
  patient.join();
  EXPECT_EQ(*pending.get(stopped.get_stop_token()), 10) << "a result that is ready is given";
}

// The waiter may wake while the stopping thread is still inside `request_stop`.
TYPED_TEST(Continuations, AStopEndsTheWaitWhicheverThreadRunsFirst) {
  int_cache<TypeParam> cache(10);
  const auto ticket = cache.begin_load(1).ticket;
  for (std::uint64_t round = 1; round <= 200; ++round) {
    const std::jthread stopped(
        [&](const std::stop_token& stop) { EXPECT_FALSE(cache.begin_load(1).pending.wait(stop)); });
    yield_until([&] { return cache.stats().joined_loads == round; });
  }
}

TYPED_TEST(Continuations, FailLoadsReachesEveryWaiterEvenOfALoadThatAWriteHasOvertaken) {
  int_cache<TypeParam> cache(10);
  auto unwatched = cache.begin_load(0).ticket;
  auto watched = cache.begin_load(1).ticket;
  auto overtaken = cache.begin_load(2).ticket;
  int result = 0;
  const task waiting = await_value(cache.begin_load(2).pending, &result);
  cache.put(2, 20);
  std::jthread sleeper([pending = watched.pending()] {
    EXPECT_THROW(static_cast<void>(pending.get()), load_cancelled);
  });
  EXPECT_EQ(cache.fail_loads(), 3U);
  sleeper.join();
  EXPECT_EQ(result, -1);
  EXPECT_EQ(cache.fail_loads(), 0U);
  EXPECT_EQ(cache.loads_in_flight(), 3U);

  EXPECT_EQ(*cache.get_or_load(1, giving(11)), 11);
  EXPECT_EQ(*watched.complete(10), 10);
  EXPECT_FALSE(unwatched.complete(0).cached());
  overtaken.fail(nullptr);
  EXPECT_EQ(*cache.get(1), 11);
  EXPECT_EQ(cache.loads_in_flight(), 0U);
  EXPECT_EQ(cache.stats().load_errors, 3U);
}

TYPED_TEST(Continuations, AValueThatIsNotCacheableReachesTheWaitersAndEvictsNothing) {
  int_cache<TypeParam> cache(1);
  cache.put(0, 0);
  typename int_cache<TypeParam>::load_step joined;
  const auto loader = [&](int key) {
    joined = cache.begin_load(key);
    return load_result{10, key == 2};
  };
  EXPECT_FALSE(cache.get_or_load(1, loader).cached());
  EXPECT_EQ(*joined.pending.get(), 10);
  EXPECT_TRUE(cache.contains(0));
  EXPECT_EQ(cache.stats().rejections, 0U);
  EXPECT_TRUE(cache.get_or_load(2, loader).cached());
}

TYPED_TEST(Continuations, TheTimeOfEveryLoadIsCounted) {
  timed_cache<TypeParam> cache({});
  auto failed = cache->begin_load(1).ticket;
  cache->get_or_load(2, [&](int key) { return cache.advance(3ms), key; });
  EXPECT_EQ(cache->stats().load_time, 3ms);
  EXPECT_EQ(cache->stats().loads_in_flight, 1U);
  cache.advance(1s);
  failed = {};
  EXPECT_EQ(cache->stats().load_time, 1'006ms);
}

TEST(LoadTime, FollowsTheSystemsClock) {
  int_cache<lazy> cache(1);
  cache.get_or_load(1, [](int key) {
    const auto began = detail::coarse_now();
    yield_until([&] { return detail::coarse_now() >= began + 5ms; });
    return key;
  });
  EXPECT_GE(cache.stats().load_time, 5ms);
}

}  // namespace
}  // namespace arcline::test
