#include <cstddef>
#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <string>

#include <gtest/gtest.h>

#include <arcline/multilist.hpp>
#include <arcline/policy.hpp>

#include "support/threads.hpp"
#include "support/user_policies.hpp"

namespace arcline::test {
namespace {

struct list_without_erase : private tailq {
  using tailq::front, tailq::next, tailq::node, tailq::push_back, tailq::push_front;
};
struct throwing_list : tailq {
  void push_back(node& added) { tailq::push_back(added); }
};
struct lock_without_try {
  void lock() {}
  void unlock() {}
};
struct signed_selector {
  int operator()(std::uint64_t /*hash*/) const noexcept { return -1; }
};
struct mutating_selector {
  std::size_t operator()(std::uint64_t /*hash*/) noexcept { return turn++; }
  std::size_t turn = 0;
};

static_assert(list_policy<tailq> && list_policy<slist> && list_policy<ring_list>);
static_assert(reversible_list_policy<tailq> && !reversible_list_policy<slist>);
static_assert(!list_policy<int> && !list_policy<list_without_erase> && !list_policy<throwing_list>);
static_assert(lock_policy<std::shared_mutex> && lock_policy<cache_aligned<counting_lock>>);
static_assert(!lock_policy<int> && !lock_policy<lock_without_try>);
static_assert(selector_policy<by_cpu> && selector_policy<round_robin>);
static_assert(!selector_policy<signed_selector> && !selector_policy<mutating_selector>);
static_assert(complete_policy<policy<ring_list, counting_lock, round_robin>>);
static_assert(!complete_policy<tailq>);

struct element : multilist_hook<> {};

template <lock_policy Lock>
using sublist_under = detail::sublist<element, policy<tailq, Lock, by_hash>, void>;

static_assert(sizeof(sublist_under<spinlock>) <= cache_line_size / 2, "plain locks pack");
static_assert(alignof(sublist_under<cache_aligned<spinlock>>) == cache_line_size);
static_assert(sizeof(cache_aligned<spinlock>) == cache_line_size);

TEST(Policy, HasAPrintableName) {
  EXPECT_EQ(single_lock_policy::name(), "tailq/mutex/single");
  EXPECT_EQ((policy<slist, cache_aligned<spinlock>, by_cpu>::name()),
            "slist/aligned_spinlock/by_cpu");
  EXPECT_EQ((policy<ring_list, counting_lock, round_robin>::name()), "custom/counting/custom");
}

TEST(Spinlock, TryLockFailsOnlyWhileHeld) {
  spinlock lock;
  EXPECT_TRUE(lock.try_lock());
  EXPECT_FALSE(lock.try_lock());
  lock.unlock();
  EXPECT_TRUE(lock.try_lock());
}

TEST(Spinlock, ExcludesAndProgressesWithFarMoreThreadsThanCpus) {
  spinlock lock;
  int total = 0;
  on_threads(256, [&](int /*number*/) {
    for (int step = 0; step < 200; ++step) {
      const std::lock_guard hold(lock);
      const int seen = total;
      if (step == 0) std::this_thread::yield();
      total = seen + 1;
    }
  });
  EXPECT_EQ(total, 256 * 200);
}

struct curious_lock : std::mutex {
  using std::mutex::lock, std::mutex::try_lock;
  void lock(const lock_site& site) {
    lock();
    last_site = site;
  }
  bool try_lock(const lock_site& /*site*/) { return try_lock(); }

  static inline lock_site last_site;
};

TEST(Policy, ALockThatAsksIsToldItsNameAndItsCaller) {
  multilist<element, policy<tailq, cache_aligned<curious_lock>, by_hash>> list(4, "jobs");
  const std::source_location above = std::source_location::current();
  const auto locked = list.lock(3);
  EXPECT_EQ(curious_lock::last_site.name, "jobs");
  EXPECT_EQ(curious_lock::last_site.index, 3U);
  EXPECT_EQ(curious_lock::last_site.caller.line(), above.line() + 1);
}

}  // namespace
}  // namespace arcline::test
