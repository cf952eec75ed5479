#include <array>
#include <mutex>

#include <gtest/gtest.h>

#include <arcline/multilist.hpp>
#include <arcline/tbb_locks.hpp>

#include "support/threads.hpp"

namespace arcline::test {
namespace {

template <lock_policy Lock>
class TbbLocks : public ::testing::Test {};
using tbb_locks = ::testing::Types<tbb_spin_mutex, tbb_mutex, tbb_queuing_mutex>;
TYPED_TEST_SUITE(TbbLocks, tbb_locks, );

TYPED_TEST(TbbLocks, TheyGuardAMultilist) {
  struct guarded : multilist_hook<tailq> {
    int moves = 0;
  };
  std::array<guarded, 8> elements;
  multilist<guarded, policy<tailq, TypeParam, by_hash>> list(2);
  for (guarded& each : elements) list.insert(each);
  on_threads(2, [&](int /*thread*/) {
    for (int each = 0; each < 2'000; ++each) {
      guarded& taken = *list.take_old();
      ++taken.moves;
      list.insert(taken);
    }
  });
  int moves = 0;
  for (const guarded& each : elements) moves += each.moves;
  EXPECT_EQ(moves, 4'000);
  EXPECT_EQ(list.size(), elements.size());
}

TYPED_TEST(TbbLocks, ManyMayBeHeldAndReleasedInAnyOrder) {
  std::array<TypeParam, 10> locks;
  const auto free_ones = [&] {
    int count = 0;
    on_threads(1, [&](int /*thread*/) {
      for (TypeParam& each : locks) count += std::unique_lock(each, std::try_to_lock) ? 1 : 0;
    });
    return count;
  };
  for (TypeParam& each : locks) each.lock();
  EXPECT_EQ(free_ones(), 0);
  for (TypeParam& each : locks) each.unlock();
  EXPECT_EQ(free_ones(), 10);
}

}  // namespace
}  // namespace arcline::test
