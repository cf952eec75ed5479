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
    return detail::with_tag(detail::mix_to_32(value / Colliding));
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
    index.resize_towards(++size_);
  }

  void remove(std::uint64_t value) {
    const item removed{value};
    {
      auto chain = index.lock(removed.hash());
      chain.remove(chain.find(removed.hash(), removed));
    }
    index.resize_towards(--size_);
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

TEST(Index, AWalkMeetsEachLastingItemOnceWhileTheIndexGrowsAndShrinks) {
  number_set<1> numbers;
  constexpr std::uint64_t lasting = 300;
  std::uint64_t last = 0;
  while (last < lasting) numbers.add(++last);
  std::map<std::uint64_t, int> met;
  std::size_t met_again = 0;
  bool is_growing = true;
  for (detail::index_cursor cursor; cursor; is_growing = !is_growing) {
    numbers.index.visit_next(cursor, [&](const auto& chain) {
      chain.for_each([&](auto item) {
        if (cursor.has_passed(item.hash())) {
          ++met_again;
        } else {
          ++met[item.value];
        }
      });
    });
    while (is_growing && last < 4 * lasting) numbers.add(++last);
    while (!is_growing && last > lasting) numbers.remove(last--);
  }
  for (std::uint64_t value = 1; value <= lasting; ++value) ASSERT_EQ(met[value], 1) << value;
  EXPECT_TRUE(std::ranges::all_of(met, [](const auto& count) { return count.second == 1; }));
  EXPECT_GT(met_again, 0U) << "no merge came in the walk's way";
}

TEST(Index, ShrinksWithItsItems) {
  number_set<1> numbers;
  for (int round = 0; round < 2; ++round) {
    for (std::uint64_t value = 1; value <= 20'000; ++value) numbers.add(value);
    EXPECT_GT(numbers.index.bucket_count(), 5'000U);
    for (std::uint64_t value = 20'000; value > 0; --value) {
      ASSERT_EQ(numbers.search(value), search_result::found);
      numbers.remove(value);
      ASSERT_LE(numbers.index.bucket_count(), value + 5);
    }
  }
}

/// The split and the merge leave the shape as the search found it.
TEST(Index, ASearchNoticesThatTheIndexGrewAndShrankAgain) {
  number_set<1> numbers;
  for (std::uint64_t value = 1; value <= 100; ++value) numbers.add(value);
  numbers.index.resize_towards(0);
  const std::size_t buckets = numbers.index.bucket_count();
  const auto resize = [&](const std::atomic<number<1>>& /*slot*/) {
    numbers.index.resize_towards(1'000);
    numbers.index.resize_towards(0);
    return search_result::absent;
  };
  EXPECT_EQ(numbers.index.search(number<1>{1}.hash(), resize), search_result::unsure);
  EXPECT_EQ(numbers.index.bucket_count(), buckets);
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
