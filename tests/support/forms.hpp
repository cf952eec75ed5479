#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/mode.hpp"

namespace arcline::test {

/// A cache in the reclaim mode of this run.
template <class Cache>
struct moded : Cache {
  explicit moded(std::size_t capacity) : moded(typename Cache::options{.capacity = capacity}) {}
  explicit moded(typename Cache::options chosen) : Cache(in_this_mode(std::move(chosen))) {}
};

/// A replacement under the policy that it is usually given.
template <complete_policy Policy, class Replacement>
struct form {
  using policy_type = Policy;
  using replacement = Replacement;

  template <class Key, class Value, class Hash = hash<Key>, class Equal = std::equal_to<>>
  using cache_of = moded<cache<Key, Value, Policy, Replacement, Hash, Equal>>;
};

struct lazy : form<default_policy, lazy_arc> {};
struct exact : form<multilist_policy, exact_arc> {};
using both_forms = ::testing::Types<lazy, exact>;

/// Options under which a key is weighed by its value.
template <class Key = int>
cache_options<Key, std::size_t> weighed_by_value(std::size_t capacity, std::size_t sublists = 0) {
  return {.capacity = capacity,
          .sublists = sublists,
          .weigher = [](const Key& /*key*/, std::size_t value) { return value; }};
}

/// A value that can be neither copied nor moved, and that acts when it is destroyed.
class witness {
 public:
  explicit witness(int value, std::function<void()> last_act = nullptr)
      : number(value), last_act_(std::move(last_act)) {}
  witness(const witness&) = delete;
  witness& operator=(const witness&) = delete;
  ~witness() {
    if (last_act_) last_act_();
  }

  int number;

 private:
  std::function<void()> last_act_;
};

// Tests share these where they can, since each further type of cache takes seconds to build.
template <class Form>
using int_cache = typename Form::template cache_of<int, int>;
template <class Form>
using sized_cache = typename Form::template cache_of<int, std::size_t>;
template <class Form>
using witness_cache = typename Form::template cache_of<int, witness>;

/// Reads through the cache, as a program would. True on a hit.
template <class Cache>
bool touch(Cache& cache, int key) {
  if (cache.get(key)) return true;
  cache.put(key, static_cast<typename Cache::mapped_type>(key));
  return false;
}

}  // namespace arcline::test

/// Declares a suite that runs for both replacements.
#define ARCLINE_SUITE_FOR_BOTH_FORMS(suite) \
  template <class Form>                     \
  class suite : public ::testing::Test {};  \
  TYPED_TEST_SUITE(suite, ::arcline::test::both_forms, )
