#pragma once

#include <concepts>
#include <cstdint>

#include <arcline/cache.hpp>

/// The tests' view of the inside of a cache.
struct arcline::detail::cache_inspector {
  template <class Cache>
  static auto& engine(Cache& cache) {
    return *cache.engine_;
  }
  static auto& core(auto& files) { return **files.core_; }
  static auto& levels(auto& hybrid) { return *hybrid.core_; }
  static auto& index(auto& cache) { return engine(cache).index_; }
  static auto& entries(auto& cache) { return engine(cache).entries_; }
  static auto* background(auto& cache) { return engine(cache).background_.get(); }
  static auto& list(auto& cache, arc_list name) {
    return engine(cache).replacement_.lists_.at(static_cast<std::size_t>(name));
  }
  static std::uint64_t seed(auto& cache) { return engine(cache).seed(); }
  static hash_bits hash(auto& cache, const auto& key) { return engine(cache).hash_of(key); }
};

namespace arcline::test {

using inside = detail::cache_inspector;

/// Shows `visit` each chain of an index, locked.
void for_each_chain(auto& index, auto visit) {
  for (detail::index_cursor cursor; cursor;) index.visit_next(cursor, visit);
}

}  // namespace arcline::test
