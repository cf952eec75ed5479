#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/inspector.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Keys);

struct constant_hash {
  std::size_t operator()(int /*key*/) const noexcept { return 42; }
};

TYPED_TEST(Keys, AHitIsThatVeryKeysValueWhenEveryHashCollides) {
  typename TypeParam::template cache_of<int, int, constant_hash> cache(100);
  for (int key = 0; key < 300; ++key) cache.put(key, -key);
  cache.erase_if([](int key) { return key % 10 == 0; });
  std::size_t hits = 0;
  for (int key = 0; key < 300; ++key) {
    if (const auto found = cache.get(key)) {
      ASSERT_EQ(*found, -key);
      ++hits;
    }
  }
  EXPECT_EQ(hits, cache.size());
  EXPECT_GE(hits, 70U);
  EXPECT_TRUE(is_consistent(cache));
}

TYPED_TEST(Keys, PatternedKeysSpreadAsRandomOnesDo) {
  for (const unsigned shift : {0U, 12U, 32U, 48U}) {
    typename TypeParam::template cache_of<std::uint64_t, int> cache(20'000);
    for (std::uint64_t key = 0; key < 20'000; ++key) cache.put(key << shift, 0);
    std::size_t longest_chain = 0;
    for_each_chain(inside::index(cache), [&](const auto& chain) {
      std::size_t length = 0;
      chain.for_each([&](auto /*item*/) { ++length; });
      longest_chain = std::max(longest_chain, length);
    });
    EXPECT_LE(longest_chain, 30U) << "keys shifted by " << shift;
  }
}

/// How many different hashes these keys have in a cache with that seed.
template <class Key>
std::size_t hashes_among(const std::vector<Key>& keys, std::optional<std::uint64_t> seed) {
  cache<Key, int> any({.hash_seed = seed});
  std::set<detail::hash_bits> hashes;
  for (const Key& key : keys) hashes.insert(inside::hash(any, key));
  return hashes.size();
}

TEST(Keys, ThoseMadeToCollideUnderOneSeedDoNotUnderAnother) {
  cache<int, int> known({.hash_seed = 7});
  const std::uint64_t secret = inside::seed(known);
  const std::uint64_t zeroing = secret ^ detail::mix(detail::golden_step);
  std::vector<std::pair<std::uint64_t, std::uint64_t>> pairs;
  std::vector<std::string> strings;
  for (std::uint64_t number = 0; number < 100; ++number) {
    pairs.emplace_back(number, detail::combine(detail::combine(secret, number), 0));
    // A factor of 0 leaves only an exclusive or, and the second half undoes the first.
    const std::array words{zeroing, number, zeroing, number};
    strings.emplace_back(reinterpret_cast<const char*>(words.data()), sizeof words);
  }
  // They are made for the hashes of a 64-bit platform.
  if (sizeof(std::size_t) == sizeof secret) {
    EXPECT_EQ(hashes_among(pairs, 7), 1U);
    EXPECT_EQ(hashes_among(strings, 7), 1U);
  }
  EXPECT_EQ(hashes_among(pairs, 8), 100U);
  EXPECT_EQ(hashes_among(strings, 8), 100U);
  EXPECT_GT(hashes_among(strings, std::nullopt), 90U);
}

TEST(Keys, ThoseThatShareABucketAndASublistInOneCacheDoNotInTheNext) {
  std::array<cache<int, int, multilist_policy>, 2> caches{
      cache<int, int, multilist_policy>({.sublists = 16}),
      cache<int, int, multilist_policy>({.sublists = 16})};
  const auto place_in = [](auto& cache, int key) {
    const detail::hash_bits hash = inside::hash(cache, key);
    return std::pair(hash >> 28U,
                     inside::list(cache, detail::arc_list::recent).sublists().select(hash));
  };
  std::set<detail::hash_bits> buckets;
  std::set<std::size_t> sublists;
  for (int key = 0, found = 0; found < 100; ++key) {
    if (place_in(caches[0], key) != place_in(caches[0], 0)) continue;
    ++found;
    buckets.insert(place_in(caches[1], key).first);
    sublists.insert(place_in(caches[1], key).second);
  }
  EXPECT_GT(std::min(buckets.size(), sublists.size()), 8U);
}

TEST(Keys, AHashThatExtendsOursGivesAKeyOneHashInAllItsForms) {
  struct with_letters : hash<std::string> {
    using hash<std::string>::operator();
    std::size_t operator()(char letter) const { return (*this)(std::string_view(&letter, 1)); }
  };
  const detail::hash_seed seed{7};
  EXPECT_EQ(hash_with(with_letters(), std::string("a"), seed),
            hash_with(with_letters(), 'a', seed));
}

TEST(Keys, PairsAndTuplesAreHashedByDefault) {
  cache<std::tuple<std::string, std::pair<int, int>>, int> blocks(10);
  blocks.put({"file", {1, 2}}, 12);
  EXPECT_EQ(*blocks.get({"file", {1, 2}}), 12);
  EXPECT_FALSE(blocks.get({"file", {2, 1}}));

  std::set<std::size_t> hashes;
  for (int first = 0; first < 100; ++first) {
    for (int second = 0; second < 100; ++second) {
      hashes.insert(hash<std::pair<int, int>>{}({first, second}));
    }
  }
  EXPECT_EQ(hashes.size(), 10'000U);
}

TEST(Keys, EveryBitAndTheLengthOfAStringCount) {
  std::set<std::size_t> hashes;
  std::size_t strings = 0;
  for (std::size_t size = 0; size <= 70; ++size) {
    // Exactly as long as it says, so that a read past either end is seen.
    std::vector<char> text(size);
    const auto add = [&] {
      hashes.insert(hash<std::string>{}({text.data(), size}));
      ++strings;
    };
    add();
    for (char& each : text) {
      for (unsigned bit = 0; bit < 8; ++bit) {
        each = static_cast<char>(1U << bit);
        add();
      }
      each = 0;
    }
  }
  EXPECT_EQ(hashes.size(), strings);
}

TEST(Keys, NumberedStringsDoNotCollide) {
  std::vector<std::size_t> hashes;
  for (const std::string_view prefix : {"", "user:", "tenant/0042/objects/"}) {
    for (int number = 0; number < 30'000; ++number) {
      std::string key = std::string(prefix) + std::to_string(number);
      hashes.push_back(hash<std::string>{}(key));
      key += '/' + key;
      hashes.push_back(hash<std::string>{}(key));
    }
  }
  std::ranges::sort(hashes);
  // So many random numbers of 32 bits have four collisions on average.
  EXPECT_LE(std::ranges::unique(hashes).size(), sizeof(std::size_t) == 4 ? 12U : 0U);
}

TEST(Keys, GetManyTakesViewsAndKeysThatAreMadeOnTheWay) {
  cache<std::string, int> names(10);
  names.put("2", 2);
  const auto check = [](std::string_view key, const auto& found) {
    EXPECT_EQ(found ? *found : 0, key == "2" ? 2 : 0);
  };
  EXPECT_EQ(names.get_many(std::array<std::string_view, 3>{"1", "2", "2"}, check), 2U);
  EXPECT_EQ(names.get_many(std::array{"1", "2"}, check), 1U);
  const auto numerals = std::views::iota(0, 50) |
                        std::views::transform([](int number) { return std::to_string(number); });
  EXPECT_EQ(names.get_many(numerals, check), 1U);
}

/// A lookup key that compares equal to a `Key` must hash alike, whatever its own type.
TEST(Keys, AnotherIntegerTypeFindsTheSameKey) {
  cache<std::uint64_t, int> numbers(10);
  numbers.put(7, 70);
  EXPECT_EQ(*numbers.get(std::uint8_t{7}), 70);
  EXPECT_TRUE(numbers.erase(7));
}

}  // namespace
}  // namespace arcline::test
