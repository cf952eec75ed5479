#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/process.hpp"
#include "support/stall.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Notifier);

cache_options<int, witness> listened_to(std::size_t capacity, std::size_t backlog_limit,
                                        std::function<void(int key)> listener) {
  return {
      .capacity = capacity,
      .weigher = [](int, const witness& value) { return static_cast<std::size_t>(value.number); },
      .on_removal = [listener = std::move(listener)](int key, const witness&,
                                                     removal_cause) { listener(key); },
      .reclaim = reclaim_mode::background,
      .backlog_limit = backlog_limit};
}

template <class Cache>
void await_writers_at_gate(const Cache& cache, unsigned count) {
  yield_until([&] { return cache.stats().backlog_waits >= count; });
}

TYPED_TEST(Notifier, TheListenerAndTheDestructorsRunOnOneOtherThread) {
  std::set<std::thread::id> threads;
  int calls = 0;
  const auto note = [&] {
    threads.insert(std::this_thread::get_id());
    ++calls;
  };
  witness_cache<TypeParam> cache(listened_to(300, 4'096, [&](int) { note(); }));
  for (int step = 0; step < 1'000; ++step) {
    cache.emplace(step / 2, 1, note);
    if (step % 7 == 0) cache.erase(step / 2);
  }
  cache.clear();
  cache.reclaim();
  EXPECT_EQ(calls, 2'000);
  EXPECT_EQ(threads.size(), 1U);
  EXPECT_FALSE(threads.contains(std::this_thread::get_id()));
}

TYPED_TEST(Notifier, AStalledListenerStallsNothingUntilTheBacklogIsAtItsBound) {
  // Light values reach the bound on the count, and heavy ones that on the weight.
  for (const auto& [weight, bound] : {std::pair(1, 50), std::pair(10, 5)}) {
    stall listener;
    std::atomic<int> alive = 0;
    std::atomic<int> heard = 0;
    witness_cache<TypeParam> cache(listened_to(200, 50, [&](int) {
      listener.pass();
      ++heard;
    }));
    const int resident = 200 / weight;
    std::jthread writer([&] {
      for (int key = 0; key < 100 * resident; ++key) {
        ++alive;
        cache.emplace(key, weight, [&] { --alive; });
      }
    });
    await_writers_at_gate(cache, 1);
    EXPECT_EQ(alive, resident + bound);
    EXPECT_EQ(cache.stats().backlog, static_cast<std::size_t>(bound));

    // Only calls that add a value wait.
    EXPECT_TRUE(cache.get(resident + bound - 1));
    cache.erase(resident + bound - 2);
    cache.set_capacity(100);
    cache.flush();
    cache.clear();
    EXPECT_EQ(alive, resident + bound);

    listener.open();
    writer.join();
    cache.reclaim();
    EXPECT_EQ(heard + static_cast<int>(cache.size()), 100 * resident);
    EXPECT_EQ(alive, static_cast<int>(cache.size()));
    EXPECT_EQ(cache.stats().backlog, 0U);
  }
}

TYPED_TEST(Notifier, AWriterMayWaitForRoomWhileItHoldsWhatTheListenerNeeds) {
  for (const bool from_listener : {true, false}) {
    std::mutex shared;
    std::atomic<int> arrived = 0;
    int done = 0;
    const auto need_it = [&] {
      ++arrived;
      const std::lock_guard lock(shared);
      ++done;
    };
    witness_cache<TypeParam> cache(listened_to(8, 4'096, [&](int) {
      if (from_listener) need_it();
    }));
    {
      const std::lock_guard lock(shared);
      for (int key = 0; key < 1'008; ++key) {
        EXPECT_TRUE(
            cache.emplace(key, 1, from_listener ? std::function<void()>() : need_it).cached());
        if (key == 8) yield_until([&] { return arrived == 1; });
      }
    }
    cache.reclaim();
    EXPECT_EQ(cache.stats().reclaim_waits, 1'000U);
    EXPECT_EQ(done, 1'000);
  }
}

TYPED_TEST(Notifier, TheListenersOwnWritesNeverWaitForTheBacklog) {
  stall listener;
  std::optional<witness_cache<TypeParam>> cache;
  cache.emplace(listened_to(4, 2, [&](int key) {
    if (key != 0) return;
    listener.pass();
    for (int added = 0; added < 100; ++added) cache->emplace(1'000 + added, 1);
    EXPECT_GE(cache->stats().backlog, 100U);
    cache->reclaim();
  }));
  cache->emplace(0, 1);
  cache->erase(0);
  std::jthread writer([&] {
    for (int key = 1; key <= 5; ++key) cache->emplace(key, 1);
  });
  await_writers_at_gate(*cache, 1);
  listener.open();
  writer.join();
  EXPECT_TRUE(is_consistent(*cache));
  EXPECT_EQ(cache->stats().backlog_waits, 1U);
}

TYPED_TEST(Notifier, TheListenerMayWaitForALoadWhoseLoaderWrites) {
  stall listener;
  stall source;
  int seen = 0;
  std::optional<witness_cache<TypeParam>> cache;
  cache.emplace(listened_to(4, 2, [&](int key) {
    if (key != 0) return;
    listener.pass();
    seen = cache->get_or_load(-1, [](int) { return witness(1); })->number;
  }));
  cache->emplace(0, 1);
  cache->erase(0);
  std::jthread loading([&] {
    cache->get_or_load(-1, [&](int) {
      for (int key = 1; key < 100; ++key) cache->emplace(key, 1);
      source.pass();
      return witness(2);
    });
  });
  await_writers_at_gate(*cache, 1);
  listener.open();
  source.await_arrival();

  // Any other writer still waits.
  const auto waits = static_cast<unsigned>(cache->stats().backlog_waits);
  std::atomic<bool> has_written = false;
  std::jthread other([&] { has_written = static_cast<bool>(cache->emplace(100, 1)); });
  await_writers_at_gate(*cache, waits + 1);
  for (int turn = 0; turn < 1'000; ++turn) std::this_thread::yield();
  EXPECT_FALSE(has_written);
  source.open();
  other.join();
  loading.join();
  cache->reclaim();
  EXPECT_EQ(seen, 2);
}

TYPED_TEST(Notifier, AfterAShrinkAWriterWaitsOnlyForItsOwnShareOfTheBacklog) {
  std::atomic<int> allowed = 0;
  std::atomic<int> heard = 0;
  witness_cache<TypeParam> cache(listened_to(2'000, 10, [&](int) {
    yield_until([&] { return heard < allowed; });
    ++heard;
  }));
  for (int key = 0; key < 2'000; ++key) cache.emplace(key, 1);
  cache.set_capacity(100);
  std::atomic<bool> has_written = false;
  const std::jthread writer([&] { has_written = static_cast<bool>(cache.emplace(-1, 1)); });
  await_writers_at_gate(cache, 1);
  allowed = 1'000;
  yield_until([&] { return has_written.load(); });
  EXPECT_GE(cache.stats().backlog, 900U);
  allowed = 10'000;
}

TYPED_TEST(Notifier, ReclaimFollowsTheListenersOwnShrinking) {
  for (int round = 0; round < 20; ++round) {
    int heard = 0;
    std::optional<witness_cache<TypeParam>> cache;
    cache.emplace(listened_to(100, 4'096, [&](int) {
      if (++heard == 1) cache->set_capacity(0);
    }));
    for (int key = 0; key < 100; ++key) cache->emplace(key, 1);
    cache->erase(0);
    cache->reclaim();
    ASSERT_EQ(heard, 100);
  }
}

TYPED_TEST(Notifier, ReclaimFollowsTheListenersOwnWrites) {
  int last = 0;
  std::optional<witness_cache<TypeParam>> cache;
  cache.emplace(listened_to(1, 4'096, [&](int key) {
    last = key;
    if (key < 10) cache->erase(cache->emplace(key + 1, 1));
  }));
  cache->emplace(0, 1);
  cache->erase(0);
  cache->reclaim();
  EXPECT_EQ(last, 10);
}

TYPED_TEST(Notifier, DestructionDeliversWhatIsDueAndJoinsBothThreads) {
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> alive = 0;
    std::atomic<int> heard = 0;
    std::uint64_t evicted_while_alive = 0;
    {
      std::function<void(int)> add;
      witness_cache<TypeParam> cache(listened_to(512, 4'096, [&](int key) {
        ++heard;
        add(key + 10'000);  // So the threads are never done.
      }));
      add = [&](int key) {
        ++alive;
        cache.emplace(key, 1, [&] { --alive; });
      };
      on_threads(3, [&](int thread) {
        for (int key = 0; key < 200; ++key) add((thread * 1'000) + key);
      });
#if defined(__linux__)
      EXPECT_EQ(library_threads().size(), 2U);
#endif
      evicted_while_alive = cache.stats().evictions;
    }
    EXPECT_EQ(alive, 0);
    EXPECT_GE(heard, evicted_while_alive);
#if defined(__linux__)
    yield_until([] { return library_threads().empty(); });  // The kernel lists them a while longer.
#endif
  }
}

}  // namespace
}  // namespace arcline::test
