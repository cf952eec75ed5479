#include <array>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/heap.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Faults);

struct injected : std::exception {};

constinit countdown users_code;

void maybe_throw() {
  if (users_code.strikes()) throw injected();
}

/// Its copy, its hash and its comparison can each throw, and it allocates.
struct fragile {
  explicit fragile(int value) : number{value} {}
  fragile(const fragile& other) : number(other.number) { maybe_throw(); }
  fragile& operator=(const fragile&) = delete;

  bool operator==(const fragile& other) const {
    maybe_throw();
    return number == other.number;
  }

  std::vector<int> number;
};

struct fragile_hash {
  std::size_t operator()(const fragile& key) const {
    maybe_throw();
    return static_cast<std::size_t>(key.number[0] / 8);  // Collisions make overflow buckets.
  }
};

template <class Form>
using fragile_cache = typename Form::template cache_of<fragile, fragile, fragile_hash>;

cache_options<fragile, fragile> fragile_options() {
  return {.capacity = 60,
          .weigher =
              [](const fragile& /*key*/, const fragile& /*value*/) {
                maybe_throw();
                return 2U;
              },
          .hash_seed = 1};
}

fragile copy_key(const fragile& key) { return key; }

/// Runs `work`, and says whether it threw an injected error.
bool is_interrupted(const std::function<void()>& work) {
  try {
    work();
    return false;
  } catch (const injected&) {
    return true;
  } catch (const std::bad_alloc&) {
    return true;
  }
}

TYPED_TEST(Faults, AnErrorWhileALoadCompletesReachesItsWaitersAndChargesNothing) {
  for (countdown* const fault : {&users_code, &heap::shortage}) {
    int interruptions = 0;
    for (int point = 0, struck = 1; struck != 0; ++point) {
      fragile_cache<TypeParam> cache(fragile_options());
      const fragile key(7);
      auto owner = cache.begin_load(key);
      const std::array waiters{cache.begin_load(key), cache.begin_load(key), cache.begin_load(key)};
      const std::function<void()> complete = [&] { owner.ticket.complete(key); };

      fault->fail_after(point);
      const bool interrupted = is_interrupted(complete);
      struck = fault->stop() ? 1 : 0;
      interruptions += interrupted ? 1 : 0;

      for (const auto& waiter : waiters) {
        EXPECT_EQ(is_interrupted([&] { EXPECT_EQ(*waiter.pending.get(), key); }), interrupted);
      }
      EXPECT_EQ(cache.weight(), interrupted ? 0U : 2U);
      EXPECT_EQ(*cache.get_or_load(key, copy_key), key);
    }
    EXPECT_GE(interruptions, 3);
  }
}

void use_the_other_loads(auto& cache, int number) {
  const std::array keys{fragile(number), fragile(number - 1), fragile(200 + number)};
  load_waiter waiter;
  const auto loader = [&](std::span<const fragile> missing) {
    waiter = cache.begin_load(keys.back()).pending.on_ready([] {});
    std::vector<std::pair<fragile, fragile>> rows;
    for (const fragile& key : missing) rows.emplace_back(key, key);
    return rows;
  };
  cache.get_or_load_many(keys, loader, [](const fragile& /*key*/, auto /*found*/) {});
  cache.compute(keys.front(), [&](const fragile* /*old*/) { return keys.front(); });
}

TYPED_TEST(Faults, AnErrorAtAnyPointLeavesTheCacheSoundAndLeaksNothing) {
  for (int round = 0; round < 4; ++round) {
    countdown* const fault = round % 2 == 0 ? &users_code : &heap::shortage;
    const bool has_deadlines = round >= 2;
    int point = 0;
    for (bool struck = true; struck; ++point) {
      const std::size_t bytes_before = heap::bytes_in_use();
      {
        manual_clock clock;
        auto options = fragile_options();
        if (has_deadlines) {
          options.lifetime = [](const fragile& /*key*/, const fragile& /*value*/) {
            maybe_throw();
            return std::chrono::seconds(20);
          };
          options.refresh_after = std::chrono::seconds(2);
          options.clock = clock.reader();
        }
        fragile_cache<TypeParam> cache(std::move(options));
        const std::function<void()> work = [&] {
          for (int step = 0; step < (has_deadlines ? 25 : 45); ++step) {
            clock.advance(std::chrono::seconds(1));
            const fragile key(step);
            cache.get_or_load(key, copy_key);
            if (step % 4 == 0) cache.put(key, key);
            if (step % 9 == 0) cache.erase(key);
            if (step % 9 == 1) cache.insert(fragile(100 + step), fragile(100 + step));
            if (has_deadlines && step % 6 == 5) use_the_other_loads(cache, step - 3);
          }
          cache.erase_if([](const fragile& key) { return key.number[0] % 5 == 0; });
        };
        fault->fail_after(point);
        is_interrupted(work);
        struck = fault->stop();

        ASSERT_EQ(cache.loads_in_flight(), 0U) << "fault at point " << point;
        ASSERT_TRUE(is_consistent(cache)) << "fault at point " << point;
        for (int key = 0; key < 45; ++key) {
          ASSERT_EQ(cache.get_or_load(fragile(key), copy_key)->number[0], key);
        }
        cache.set_capacity(0);
        ASSERT_EQ(cache.weight(), 0U) << "a pin was left behind at point " << point;
      }
      ASSERT_EQ(heap::bytes_in_use(), bytes_before) << "fault at point " << point;
    }
    EXPECT_GT(point, 100);
  }
}

}  // namespace
}  // namespace arcline::test
