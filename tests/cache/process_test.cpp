#include <cstdlib>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "builds/other_library.hpp"
#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Process);

/// Uses a cache before `main` begins and after it ends.
template <class Form>
struct global_user {
  global_user() { cache.put(1, 10); }
  ~global_user() {
    if (*cache.put(2, 20) != 20 || !cache.contains(1)) std::abort();
  }

  int_cache<Form> cache{10};
};

template <class Form>
global_user<Form> global;  // NOLINT(*-throwing-static-initialization): being a global is the point

TYPED_TEST(Process, ACacheWorksAsAGlobal) { EXPECT_EQ(*global<TypeParam>.cache.get(1), 10); }

TYPED_TEST(Process, AThreadMayUseACacheAsItExits) {
  struct last_words {
    ~last_words() { cache->put(2, *pin + 1); }
    int_cache<TypeParam>* cache = nullptr;
    typename int_cache<TypeParam>::handle pin;
  };
  int_cache<TypeParam> cache(10);
  on_threads(1, [&](int /*thread*/) {
    thread_local last_words words;
    words.cache = &cache;
    words.pin = cache.put(1, 10);
  });
  EXPECT_EQ(*cache.get(2), 11);
}

TYPED_TEST(Process, ACacheIsSharedBetweenLibraries) {
  int_cache<TypeParam> cache(10);
  const auto pinned_there = put_elsewhere(cache, -1);
  const auto pinned_here = cache.put(-2, -2);
  on_threads(2, [&](int thread) {
    for (int key = 0; key < 2'000; ++key) {
      ASSERT_EQ(thread == 0 ? *put_elsewhere(cache, key) : *cache.put(key, key), key);
    }
  });
  EXPECT_TRUE(pinned_there.cached());
  EXPECT_TRUE(pinned_here.cached());
  EXPECT_TRUE(is_consistent(cache));
}

}  // namespace
}  // namespace arcline::test
