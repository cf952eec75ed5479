#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/inspector.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Loads);

/// Functions of one type, so that the load path is compiled once.
using loader = std::function<int(int)>;
loader giving(int value) {
  return [value](int /*key*/) { return value; };
}

struct source_error : std::exception {};

/// A miss is counted once its caller has joined the load.
template <class Cache>
void wait_for_callers(const Cache& cache, unsigned count) {
  yield_until([&] { return cache.stats().misses == count; });
}

TYPED_TEST(Loads, AWriteDuringALoadWinsOverIt) {
  using cache_type = int_cache<TypeParam>;
  const std::array<std::function<void(cache_type&)>, 6> writes{
      [](cache_type& cache) { cache.erase(7); },
      [](cache_type& cache) { cache.clear(); },
      [](cache_type& cache) { cache.erase_if([](int key) { return key == 7; }); },
      [](cache_type& cache) { cache.erase_if([](int, int value) { return value == 1; }); },
      [](cache_type& cache) { cache.put(7, 2); },
      [](cache_type& cache) { cache.insert(7, 2); }};
  for (const auto& write : writes) {
    cache_type cache(1);
    latch has_read(1);
    latch released(1);
    std::jthread slow([&] {
      const auto stale = cache.get_or_load(7, loader([&](int /*key*/) {
                                             has_read.count_down();
                                             released.wait();
                                             return 1;
                                           }));
      EXPECT_EQ(*stale, 1);
      EXPECT_FALSE(stale.cached());
    });
    has_read.wait();
    write(cache);
    EXPECT_EQ(*cache.get_or_load(7, giving(2)), 2);
    released.count_down();
    slow.join();
    EXPECT_EQ(*cache.get_or_load(7, giving(3)), 2);
    EXPECT_TRUE(is_consistent(cache));
  }
}

TYPED_TEST(Loads, EraseIfOnKeysSparesOtherLoadsAndCatchesOneThatCompletesMeanwhile) {
  int_cache<TypeParam> cache(10);
  auto spared = cache.begin_load(1);
  auto doomed = cache.begin_load(2);
  cache.erase_if([&](int key) { return key == 2 && doomed.ticket.complete(20).cached(); });
  EXPECT_TRUE(spared.ticket.complete(10).cached());
  EXPECT_FALSE(cache.contains(2));
}

TYPED_TEST(Loads, SixteenCallersShareOneLoadAndOneValue) {
  for (const int weight : {1, 1'000}) {
    int_cache<TypeParam> cache({.capacity = 10, .weigher = [](int, int value) {
                                  return static_cast<std::size_t>(value);
                                }});
    std::array<typename int_cache<TypeParam>::handle, 16> results;
    on_threads(16, [&](int thread) {
      results.at(static_cast<std::size_t>(thread)) =
          cache.get_or_load(7, loader([&](int /*key*/) {
                              wait_for_callers(cache, 16);
                              return weight;
                            }));
    });
    EXPECT_EQ(cache.stats().loads, 1U);
    for (const auto& result : results) {
      EXPECT_EQ(&*result, &*results[0]);
      EXPECT_EQ(result.cached(), weight == 1);
    }
  }
}

TYPED_TEST(Loads, EveryWaiterGetsTheLoadersOrTheWeighersError) {
  for (const bool loader_throws : {true, false}) {
    int_cache<TypeParam> cache({.capacity = 10, .weigher = [](int, int value) -> std::size_t {
                                  if (value < 0) throw source_error();
                                  return 1;
                                }});
    // The error outlives the threads: ThreadSanitizer cannot see the count that protects it.
    std::array<std::exception_ptr, 4> errors;
    on_threads(4, [&](int thread) {
      try {
        cache.get_or_load(7, loader([&](int /*key*/) {
                            wait_for_callers(cache, 4);
                            if (loader_throws) throw source_error();
                            return -1;
                          }));
      } catch (const source_error&) {
        errors.at(static_cast<std::size_t>(thread)) = std::current_exception();
      }
    });
    for (const std::exception_ptr& error : errors) EXPECT_TRUE(error);
    EXPECT_EQ(cache.weight(), 0U);
    EXPECT_EQ(cache.stats().load_errors, 1U);
    EXPECT_EQ(*cache.get_or_load(7, giving(5)), 5);
  }
}

TYPED_TEST(Loads, AnEmptyOptionalCachesNothingAndReachesEveryWaiter) {
  int_cache<TypeParam> cache(10);
  std::optional<int> source;
  const auto look_up = [&](int /*key*/) {
    if (!source) wait_for_callers(cache, 3);
    return source;
  };
  on_threads(3, [&](int /*thread*/) { EXPECT_FALSE(cache.get_or_load(7, look_up)); });
  EXPECT_EQ(cache.stats().loads, 1U);
  EXPECT_TRUE(cache.empty());
  source = 5;
  EXPECT_EQ(*cache.get_or_load(7, look_up), 5);
}

TEST(Loads, AnOptionalThatIsTheValueTypeIsCachedEvenWhenEmpty) {
  cache<int, std::optional<int>> absences(10);
  EXPECT_TRUE(absences.get_or_load(7, [](int) { return std::optional<int>(); }).cached());
}

TYPED_TEST(Loads, ALoaderMayLoadOtherKeysButNotItsOwn) {
  int_cache<TypeParam> cache(100);
  loader fibonacci = [&](int n) {
    return n < 2 ? n : *cache.get_or_load(n - 1, fibonacci) + *cache.get_or_load(n - 2, fibonacci);
  };
  EXPECT_EQ(*cache.get_or_load(30, fibonacci), 832'040);

  loader flip = [&](int key) { return *cache.get_or_load(key == 50 ? 51 : 50, flip); };
  EXPECT_THROW(cache.get_or_load(50, flip), load_cycle);
  EXPECT_EQ(*cache.get_or_load(50, giving(1)), 1);
}

TYPED_TEST(Loads, ACycleBetweenThreadsIsBrokenWithAnError) {
  for (const int threads : {2, 3}) {
    int_cache<TypeParam> cache(10);
    latch all_loading(threads);
    std::atomic<int> refused{0};
    on_threads(threads, [&](int thread) {
      const auto loaded =
          cache.get_or_load(thread, loader([&](int key) {
                              all_loading.arrive_and_wait();
                              try {
                                return *cache.get_or_load((key + 1) % threads, giving(0));
                              } catch (const load_cycle&) {
                                return ++refused;
                              }
                            }));
      EXPECT_EQ(*loaded, 1);
    });
    EXPECT_EQ(refused, 1);
  }
}

TYPED_TEST(Loads, AWaitCanHaveATimeLimit) {
  int_cache<TypeParam> cache(10);
  auto step = cache.begin_load(7);
  EXPECT_THROW(cache.get_or_load(7, giving(0), std::chrono::milliseconds(1)), load_timeout);
  EXPECT_THROW(cache.get_or_load(7, giving(0), std::chrono::milliseconds::min()), load_timeout);
  EXPECT_EQ(*cache.get_or_load(8, giving(8), std::chrono::milliseconds(0)), 8);

  const std::jthread completer([&] {
    wait_for_callers(cache, 5);
    step.ticket.complete(5);
  });
  EXPECT_EQ(*cache.get_or_load(7, giving(0), std::chrono::milliseconds::max()), 5);
}

TYPED_TEST(Loads, AStepIsATicketThenAWaitThenAHit) {
  int_cache<TypeParam> cache(10);
  auto first = cache.begin_load(7);
  const auto second = cache.begin_load(7);
  ASSERT_TRUE(first.ticket && !first.pending && !first.hit);
  ASSERT_TRUE(!second.ticket && second.pending && !second.hit);
  EXPECT_EQ(first.ticket.key(), 7);
  EXPECT_FALSE(second.pending.ready());
  EXPECT_FALSE(cache.contains(7));

  on_threads(1, [&](int /*thread*/) { first.ticket.complete(5); });
  EXPECT_TRUE(second.pending.ready());
  EXPECT_EQ(*second.pending.get(), 5);
  EXPECT_EQ(*cache.begin_load(7).hit, 5);
  EXPECT_THROW(first.ticket.complete(6), std::logic_error);
  EXPECT_THROW(static_cast<void>(first.pending.get()), std::logic_error);
}

TYPED_TEST(Loads, TheIndexGrowsForLoadsThatAreStillInProgress) {
  int_cache<TypeParam> cache(10);
  std::vector<typename int_cache<TypeParam>::load_step> steps(20'000);
  for (int key = 0; auto& step : steps) step = cache.begin_load(key++);
  EXPECT_GE(inside::index(cache).bucket_count(), steps.size() / 16);
}

TYPED_TEST(Loads, ATicketMayFailOrBeEmptyOrBeDropped) {
  int_cache<TypeParam> cache(10);
  using ticket = typename int_cache<TypeParam>::load_ticket;
  const auto outcome_of = [&](const std::function<void(ticket&)>& finish) {
    auto owner = cache.begin_load(7);
    const auto waiter = cache.begin_load(7);
    finish(owner.ticket);
    return waiter.pending.get();
  };
  EXPECT_THROW(outcome_of([](ticket& held) { held.fail(std::make_exception_ptr(source_error())); }),
               source_error);
  EXPECT_THROW(outcome_of([](ticket& held) { held = ticket(); }), load_abandoned);
  EXPECT_FALSE(outcome_of([](ticket& held) { held.complete_empty(); }));
  EXPECT_EQ(*outcome_of([](ticket& held) { held.complete(5); }), 5);
}

}  // namespace
}  // namespace arcline::test
