#include <cstddef>
#include <exception>
#include <functional>
#include <new>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/heap.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Faults);

struct injected : std::exception {};

/// Of all the calls to the user's code, the one after this many throws.
int calls_until_fault = -1;

void maybe_throw() {
  if (calls_until_fault < 0) return;
  if (calls_until_fault-- == 0) throw injected();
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

fragile load(const fragile& key) { return key; }

/// A kind of fault that can be set to strike at any of a sequence of points.
struct fault {
  std::function<void(int)> arm;
  std::function<bool()> disarm;  ///< True if it struck.
};

std::vector<fault> faults() {
  return {{[](int point) { calls_until_fault = point; },
           [] { return std::exchange(calls_until_fault, -1) < 0; }},
          {heap::fail_after, heap::stop_failing}};
}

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
  for (const fault& kind : faults()) {
    int interruptions = 0;
    for (int point = 0, struck = 1; struck != 0; ++point) {
      fragile_cache<TypeParam> cache(fragile_options());
      const fragile key(7);
      auto owner = cache.begin_load(key);
      const std::array waiters{cache.begin_load(key), cache.begin_load(key), cache.begin_load(key)};
      const std::function<void()> complete = [&] { owner.ticket.complete(key); };

      kind.arm(point);
      const bool interrupted = is_interrupted(complete);
      struck = kind.disarm() ? 1 : 0;
      interruptions += interrupted ? 1 : 0;

      for (const auto& waiter : waiters) {
        EXPECT_EQ(is_interrupted([&] { EXPECT_EQ(*waiter.pending.get(), key); }), interrupted);
      }
      EXPECT_EQ(cache.weight(), interrupted ? 0U : 2U);
      EXPECT_EQ(*cache.get_or_load(key, load), key);
    }
    EXPECT_GE(interruptions, 3);
  }
}

TYPED_TEST(Faults, AnErrorAtAnyPointLeavesTheCacheSoundAndLeaksNothing) {
  for (const fault& kind : faults()) {
    int point = 0;
    for (bool struck = true; struck; ++point) {
      const std::size_t bytes_before = heap::bytes_in_use();
      {
        fragile_cache<TypeParam> cache(fragile_options());
        const std::function<void()> work = [&] {
          for (int step = 0; step < 45; ++step) {
            const fragile key(step);
            cache.get_or_load(key, load);
            if (step % 4 == 0) cache.put(key, key);
            if (step % 9 == 0) cache.erase(key);
            if (step % 9 == 1) cache.insert(fragile(100 + step), fragile(100 + step));
          }
          cache.erase_if([](const fragile& key) { return key.number[0] % 5 == 0; });
        };
        kind.arm(point);
        is_interrupted(work);
        struck = kind.disarm();

        ASSERT_TRUE(is_consistent(cache)) << "fault at point " << point;
        for (int key = 0; key < 45; ++key) {
          ASSERT_EQ(cache.get_or_load(fragile(key), load)->number[0], key);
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
