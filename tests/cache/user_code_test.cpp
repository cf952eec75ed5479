// Point 6 of the contract: of the user's code, only `Equal` runs under a lock of any kind.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/forms.hpp"
#include "support/inspector.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(UserCode);

void expect_no_lock(const char* where) { EXPECT_EQ(detail::lock_count::held, 0) << where; }

/// Both the key and the value.
struct outside_locks {
  outside_locks(int value) : number(value) { expect_no_lock("a constructor"); }
  outside_locks(const outside_locks& other) : number(other.number) { expect_no_lock("a copy"); }
  outside_locks& operator=(const outside_locks&) = delete;
  ~outside_locks() { expect_no_lock("a destructor"); }

  bool operator==(const outside_locks& other) const {
    if (detail::lock_count::held > 0) ++compared_under_a_lock;
    return number == other.number;
  }

  static inline std::atomic<int> compared_under_a_lock = 0;
  int number;
};

/// So poor that chains overflow.
struct hash_outside_locks {
  std::size_t operator()(const outside_locks& key) const {
    expect_no_lock("the hash");
    return static_cast<std::size_t>(key.number / 8);
  }
};

/// Uses every operation, on a cache with these further options.
template <class Form>
void use_everything_outside_locks(cache_options<outside_locks, outside_locks> options) {
  using item = outside_locks;
  const auto visit = [](const auto&... /*any*/) { expect_no_lock("a visitor or the listener"); };
  const auto judge = [](const item& key) {
    expect_no_lock("a predicate");
    return key.number % 7 == 0;
  };
  const auto load = [](const item& key) { return item(key.number); };
  options.capacity = 200;
  options.weigher = [](const item& /*key*/, const item& value) {
    expect_no_lock("the weigher");
    return value.number < 0 ? std::size_t{1'000} : 1;
  };
  options.on_removal = visit;
  typename Form::template cache_of<item, item, hash_outside_locks> cache(std::move(options));
  item::compared_under_a_lock = 0;

  for (int key = 0; key < 600; ++key) {
    const auto pinned = cache.put(key, key);
    cache.get_or_load(key - 300, load);
    cache.insert(key - 1, key);
    cache.emplace(key - 2, key % 5 == 0 ? -1 : key);
    cache.replace(pinned, key);
    cache.erase(key % 3 == 0 ? key : -key);
    auto overtaken = cache.begin_load(1'000 + key);
    const auto joined = cache.begin_load(1'000 + key);
    const auto waiter = joined.pending.on_ready([&, kept = item(key)] { visit(); });
    cache.compute(key - 3, [&](const item* /*old*/) { return item(key); });
    if (key % 150 == 0) cache.fail_loads();
    if (key % 2 == 0) cache.put(1'000 + key, key);
    if (key % 100 == 0) cache.erase_if(judge);
    if (key % 4 != 0) overtaken.ticket.complete(key);
  }
  EXPECT_GT(cache.get_many(std::array<item, 3>{599, 598, 5'000}, visit), 0U);
  cache.for_each(visit);
  cache.for_each_coldest(50, visit);
  cache.for_each_hottest(50, visit);
  EXPECT_GT(cache.erase_if([&](const item& key, const item& /*value*/) { return judge(key); }), 0U);
  cache.set_capacity(50);
  cache.flush();
  for (int key = 0; key < 100; ++key) cache.put(key, key);
  cache.clear();
  cache.reclaim();
  cache.put(1, 1);
  EXPECT_GT(item::compared_under_a_lock, 0) << "the count must see a bucket's lock";
}

TYPED_TEST(UserCode, NoneButEqualRunsUnderAnyLock) { use_everything_outside_locks<TypeParam>({}); }

TYPED_TEST(UserCode, NorDoTheClockAndTheLifetimes) {
  std::atomic<int> readings = 0;
  const auto lifetime = [](const outside_locks& key, const outside_locks& /*value*/) {
    expect_no_lock("a lifetime");
    return std::chrono::milliseconds(key.number % 2 == 0 ? 50 : 1'000'000);
  };
  const auto clock = [&] {
    expect_no_lock("the clock");
    return std::chrono::steady_clock::time_point(std::chrono::milliseconds(++readings));
  };
  use_everything_outside_locks<TypeParam>({.lifetime = lifetime,
                                           .refresh_after = std::chrono::seconds(1),
                                           .clock = clock,
                                           .freshness = lifetime});
}

TEST(LockCount, ItSeesTheLocksOfThePoolAndOfRetirement) {
  int_cache<lazy> cache(10);
  cache.put(1, 1);
  const std::size_t at_first = detail::lock_count::taken;
  inside::entries(cache).trim();
  const std::size_t after_the_pool = detail::lock_count::taken;
  inside::entries(cache).destroy_retired();
  EXPECT_GT(after_the_pool, at_first);
  EXPECT_GT(detail::lock_count::taken, after_the_pool);
  EXPECT_EQ(detail::lock_count::held, 0);
}

}  // namespace
}  // namespace arcline::test
