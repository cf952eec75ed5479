#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include <gtest/gtest.h>

#include <arcline/cache/index/index.hpp>

#include "support/dice.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using detail::search_result;

/// A number that is its own item. Runs of `Colliding` numbers have the same hash.
template <std::uint64_t Colliding>
struct number {
  void prefetch_hash() const noexcept {}
  [[nodiscard]] detail::hash_bits hash() const noexcept {
    return static_cast<detail::hash_bits>(detail::mix(value / Colliding));
  }
  explicit operator bool() const noexcept { return value != 0; }
  bool operator==(const number&) const = default;

  std::uint64_t value = 0;
};

template <std::uint64_t Colliding>
class number_set {
  using item = number<Colliding>;

 public:
  void add(std::uint64_t value) {
    const item added{value};
    {
      auto chain = index.lock(added.hash());
      chain.set(chain.vacancy(), added.hash(), added);
    }
    index.grow_towards(++size_);
  }

  void remove(std::uint64_t value) {
    const item removed{value};
    auto chain = index.lock(removed.hash());
    chain.remove(chain.find(removed.hash(), removed));
    --size_;
  }

  [[nodiscard]] search_result search(std::uint64_t value) const {
    auto compare = [&](const std::atomic<item>& slot) {
      return slot.load().value == value ? search_result::found : search_result::absent;
    };
    return index.search(item{value}.hash(), compare);
  }

  detail::hash_index<item> index;

 private:
  std::atomic<std::size_t> size_{0};
};

TEST(Index, AgreesWithASetThroughGrowthAndLongChains) {
  number_set<20> numbers;
  std::set<std::uint64_t> model;
  dice random(1);
  for (int step = 0; step < 60'000; ++step) {
    const auto value = static_cast<std::uint64_t>(random.below(1 + (step / 10))) + 1;
    const bool present = model.contains(value);
    ASSERT_EQ(numbers.search(value), present ? search_result::found : search_result::absent);
    if (present) {
      numbers.remove(value);
      model.erase(value);
    } else {
      numbers.add(value);
      model.insert(value);
    }
  }
  EXPECT_GE(numbers.index.bucket_count(), model.size() / 4);
}

TEST(Index, AWalkMeetsEachLastingItemOnceWhileTheIndexGrows) {
  number_set<1> numbers;
  constexpr std::uint64_t lasting = 300;
  std::uint64_t added = 0;
  while (added < lasting) numbers.add(++added);

  std::map<std::uint64_t, int> met;
  for (std::optional<detail::hash_bits> cursor = 0; cursor;) {
    numbers.index.lock_next(cursor).for_each([&](auto item) { ++met[item.value]; });
    for (int step = 0; step < 9 && added < 20'000; ++step) numbers.add(++added);
  }
  for (std::uint64_t value = 1; value <= lasting; ++value) ASSERT_EQ(met[value], 1) << value;
  EXPECT_TRUE(std::ranges::all_of(met, [](const auto& count) { return count.second == 1; }));
}

/// A move that overtakes a search must make it unsure, not wrong. The visitor plays the writer.
TEST(Index, ASearchNoticesAnItemMovingBehindIt) {
  number_set<100> numbers;
  for (std::uint64_t value = 1; value <= 7; ++value) numbers.add(value);
  bool moved = false;
  auto compare = [&](const std::atomic<number<100>>& slot) {
    const bool found = slot.load().value == 7;
    if (!std::exchange(moved, true)) numbers.remove(slot.load().value);
    return found ? search_result::found : search_result::absent;
  };
  EXPECT_EQ(numbers.index.search(number<100>{7}.hash(), compare), search_result::unsure);
}

TEST(Index, SpareBucketsDoNotGatherInStripesThatOnlyGiveBack) {
  detail::spare_buckets<number<1>> spares;
  std::set<const void*> made;
  on_threads(1, [&](int /*thread*/) {
    std::uint32_t& stripe = detail::this_thread_hints().stripe;
    for (std::uint32_t round = 0; round < 10'000; ++round) {
      stripe = 0;
      auto* const taken = spares.take();
      made.insert(taken);
      stripe = round;
      spares.give_back(*taken);
    }
  });
  EXPECT_LE(made.size(), 2 * detail::stripe_count());
}

TEST(Index, ReadersNeverMissAnItemThatStays) {
  number_set<8> numbers;
  constexpr std::uint64_t last = 120'000;
  std::atomic<std::uint64_t> newest{0};
  std::atomic<int> false_misses{0};
  on_threads(3, [&](int thread) {
    dice random(thread);
    // Multiples of 4 stay; the others come and go around them.
    for (std::uint64_t base = 4; thread == 0 && base <= last; base += 4) {
      for (std::uint64_t value = base + 3; value >= base; --value) numbers.add(value);
      newest = base;
      for (std::uint64_t value = base + 1; value < base + 3; ++value) numbers.remove(value);
    }
    for (std::uint64_t seen = 0; (seen = newest) < last;) {
      if (seen == 0) continue;
      const auto older =
          4 * static_cast<std::uint64_t>(1 + random.below(static_cast<int>(seen / 4)));
      for (const std::uint64_t value : {seen, older}) {
        if (numbers.search(value) == search_result::absent) ++false_misses;
      }
    }
  });
  EXPECT_EQ(false_misses, 0);
}

}  // namespace
}  // namespace arcline::test
