#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/forms.hpp"
#include "support/heap.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Memory);

template <class Form>
using text_cache = typename Form::template cache_of<std::string, int>;

TYPED_TEST(Memory, AStringIsLookedUpByViewWithoutAllocating) {
  text_cache<TypeParam> cache(10);
  constexpr std::string_view key = "a key that is too long for a small string's own buffer";
  cache.put(key, 1);

  const auto before = heap::allocations_by_this_thread();
  const bool found = cache.get(key) && cache.peek(key) && cache.contains(key.data()) &&
                     *cache.get_or_load(key, [](const std::string&) { return 2; }) == 1 &&
                     !cache.get(key.substr(1)) && cache.erase(key);
  EXPECT_EQ(heap::allocations_by_this_thread(), before);
  EXPECT_TRUE(found);
}

TYPED_TEST(Memory, NothingIsAllocatedForAnUnusedCapacity) {
  const auto bytes_for = [](std::size_t capacity) {
    const std::size_t before = heap::bytes_in_use();
    text_cache<TypeParam> cache({.capacity = capacity, .hash_seed = 1});
    for (int key = 0; key < 100; ++key) cache.put(std::to_string(key), key);
    return static_cast<double>(heap::bytes_in_use() - before);
  };
  EXPECT_NEAR(bytes_for(std::numeric_limits<std::size_t>::max()), bytes_for(100), 4'096);
}

TEST(Memory, AnEmptyCacheIsSmall) {
  const std::size_t before = heap::bytes_in_use();
  const cache<std::string, int> empty(1'000'000);
  const std::size_t bytes = sizeof empty + heap::bytes_in_use() - before;
  EXPECT_LE(bytes, 1'024 * detail::stripe_count()) << "8 KiB with up to four CPUs";
}

TYPED_TEST(Memory, ThreadsThatComeAndGoLeaveNothingBehind) {
  text_cache<TypeParam> cache(100);
  const auto run_threads = [&](int first, int count) {
    for (int thread = first; thread < first + count; ++thread) {
      on_threads(1, [&](int /*number*/) {
        for (int key = 0; key < 20; ++key) {
          cache.get_or_load(std::to_string((thread * 20) + key), [](const auto&) { return 0; });
        }
      });
    }
    cache.clear();
    settle(cache);
    return static_cast<double>(heap::bytes_in_use());
  };
  const double warm = run_threads(0, 100);
  EXPECT_NEAR(run_threads(100, 1'000), warm, 8'192);
}

TYPED_TEST(Memory, ClearGivesBackTheEntriesMemory) {
  const std::size_t before = heap::bytes_in_use();
  text_cache<TypeParam> cache(50'000);
  for (int key = 0; key < 50'000; ++key) cache.put(std::to_string(key), key);
  const std::size_t full = heap::bytes_in_use() - before;
  cache.clear();
  settle(cache);
  EXPECT_LT(heap::bytes_in_use() - before, full / 2);
}

}  // namespace
}  // namespace arcline::test
