#include <algorithm>
#include <atomic>
#include <cstddef>
#include <ranges>
#include <stdexcept>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/multilist.hpp>

#include "support/threads.hpp"
#include "support/user_policies.hpp"

namespace arcline::test {
namespace {

using ::testing::ElementsAre;

template <list_policy List>
struct job : multilist_hook<List> {
  int number = 0;
};

template <list_policy List>
std::vector<job<List>> numbered_jobs(std::size_t count) {
  std::vector<job<List>> jobs(count);
  for (int number = 0; job<List> & each : jobs) each.number = number++;
  return jobs;
}

std::vector<int> numbers_of(std::ranges::input_range auto&& jobs) {
  std::vector<int> numbers;
  for (const auto& each : jobs) numbers.push_back(each.number);
  return numbers;
}

template <list_policy List, selector_policy Selector>
using job_list = multilist<job<List>, policy<List, spinlock, Selector>>;

template <class List>
class Multilist : public ::testing::Test {};
using lists = ::testing::Types<tailq, slist, ring_list>;
TYPED_TEST_SUITE(Multilist, lists, );

TYPED_TEST(Multilist, KeepsOrderWithinASublist) {
  auto jobs = numbered_jobs<TypeParam>(5);
  job_list<TypeParam, single> list(32);
  EXPECT_EQ(list.sublist_count(), 1U);
  for (auto& each : jobs) list.insert(each);

  EXPECT_TRUE(list.remove(jobs[2]));
  EXPECT_TRUE(list.remove(jobs[4]));
  EXPECT_FALSE(list.remove(jobs[4]));
  list.insert(jobs[2]);
  list.lock(0).push_oldest(jobs[4]);
  EXPECT_THAT(numbers_of(list.lock(0)), ElementsAre(4, 0, 1, 3, 2));
  EXPECT_EQ(list.take_old(), &jobs[4]);
  EXPECT_EQ(list.size(), 4U);
}

TYPED_TEST(Multilist, AWalkMayRemoveTheElementThatItIsOn) {
  auto jobs = numbered_jobs<TypeParam>(6);
  job_list<TypeParam, single> list;
  for (auto& each : jobs) list.insert(each);
  auto locked = list.lock(0);
  for (auto& each : locked) {
    if (each.number % 2 == 1) locked.remove(each);
  }
  EXPECT_THAT(numbers_of(locked), ElementsAre(0, 2, 4));
}

TYPED_TEST(Multilist, LocksTheSublistOfAnElement) {
  auto jobs = numbered_jobs<TypeParam>(4);
  job_list<TypeParam, round_robin> list(3);
  EXPECT_FALSE(list.lock(jobs[0]));
  for (auto& each : jobs) list.insert(each);
  if (const auto locked = list.lock(jobs[3])) {
    EXPECT_THAT(numbers_of(*locked), ElementsAre(0, 3));
    EXPECT_FALSE(locked->contains(jobs[1]));
  } else {
    FAIL() << "the element is on a sublist";
  }
  EXPECT_EQ(list.sublist_size(0), 2U);
  EXPECT_EQ(list.sublist_size(2), 1U);
}

TYPED_TEST(Multilist, ACursorKeepsItsPlaceWhileTheLockIsDropped) {
  auto jobs = numbered_jobs<TypeParam>(6);
  job_list<TypeParam, single> list;
  for (auto& each : jobs) list.insert(each);

  typename job_list<TypeParam, single>::cursor place(list, 0);
  EXPECT_EQ(place.next(place.lock()), jobs.data());
  {
    typename job_list<TypeParam, single>::cursor other(list, 0);
    for (const std::size_t gone : {0U, 1U, 2U}) list.remove(jobs[gone]);
    EXPECT_EQ(other.next(other.lock()), &jobs[3]);
  }
  EXPECT_EQ(place.next(place.lock()), &jobs[3]);
  list.remove(jobs[5]);
  list.insert(jobs[1]);
  EXPECT_EQ(place.next(place.lock()), &jobs[4]);
  EXPECT_EQ(place.next(place.lock()), &jobs[1]);
  EXPECT_EQ(place.next(place.lock()), nullptr);
}

TYPED_TEST(Multilist, TakesOnlyTailsAndFindsTheLastElementAnywhere) {
  auto jobs = numbered_jobs<TypeParam>(64);
  job_list<TypeParam, round_robin> list(8);
  for (auto& each : jobs) list.insert(each);
  EXPECT_EQ(list.take_old_if([](const auto& each) { return each.number == 63; }), &jobs[63]);
  EXPECT_EQ(list.take_old_if([](const auto& /*each*/) { return false; }), nullptr);
  for (int left = 63; left > 0; --left) {
    const job<TypeParam>* const taken = list.take_old();
    ASSERT_NE(taken, nullptr);
    if (taken->number >= 8) {
      EXPECT_FALSE(jobs[static_cast<std::size_t>(taken->number - 8)].is_linked());
    }
  }
  EXPECT_EQ(list.take_old(), nullptr);
  EXPECT_TRUE(list.empty());
}

TEST(Multilist, WalksFromTheNewEnd) {
  auto jobs = numbered_jobs<tailq>(3);
  job_list<tailq, single> list;
  for (auto& each : jobs) list.insert(each);
  const auto locked = list.lock(0);
  EXPECT_THAT(numbers_of(locked.newest_first()), ElementsAre(2, 1, 0));
}

TEST(Multilist, SpreadsNeighbouringAddressesEvenly) {
  auto jobs = numbered_jobs<tailq>(16'000);
  job_list<tailq, by_hash> list(16);
  for (auto& each : jobs) list.insert(each);
  for (std::size_t index = 0; index < 16; ++index) {
    EXPECT_NEAR(static_cast<double>(list.sublist_size(index)), 1'000, 250);
  }
}

TEST(Multilist, HasAtLeastASublistForEachCpuUnlessTold) {
  EXPECT_GE((job_list<tailq, by_cpu>().sublist_count()), detail::cpu_count());
  EXPECT_EQ((job_list<tailq, by_cpu>(3).sublist_count()), 3U);
}

TEST(Multilist, AnElementMayBeOnTwoAndItsCopyIsOnNone) {
  struct by_age;
  struct both : multilist_hook<tailq>, multilist_hook<tailq, by_age> {};
  both element;
  multilist<both> first;
  multilist<both, default_policy, by_age> second;
  first.insert(element);
  second.insert(element);
  both copy = element;
  EXPECT_FALSE(first.remove(copy));
  EXPECT_TRUE(first.remove(element));
  EXPECT_EQ(second.take_old(), &element);
}

TEST(Multilist, RefusesMisuse) {
  using list_type = job_list<tailq, by_hash>;
  EXPECT_THAT([] { return list_type(max_sublists + 1).size(); },
              ::testing::ThrowsMessage<std::invalid_argument>(::testing::HasSubstr("sublists")));
  job<tailq> element;
  list_type list(2);
  list.insert(element);
  EXPECT_THROW(list.insert(element), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(list.lock(2)), std::out_of_range);
  list_type::cursor place(list, 0);
  EXPECT_THROW(place.next(list.lock(1)), std::invalid_argument);
  EXPECT_EQ(list.size(), 1U);
}

}  // namespace
}  // namespace arcline::test
