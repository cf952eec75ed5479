#pragma once

// A source that includes this needs the rivals' definitions in CMakeLists.txt.

#include <concepts>
#include <type_traits>

#include "cache/contender.hpp"
#include "cache/rivals/leveldb_cache.hpp"
#include "cache/rivals/mutex_lru.hpp"
#include "cache/rivals/rocksdb_cache.hpp"
#include "cache/rivals/tbb_cache.hpp"

namespace arcline::bench {

/// Shows `visit` the name and type of each rival that can hold such items. The type may be
/// `absent`.
template <cache_item Item>
void for_each_rival(std::invocable<const char*, std::type_identity<absent>> auto visit) {
  visit("rocksdb_hyper_clock", std::type_identity<rocksdb_hyper_clock<Item>>{});
  visit("rocksdb_lru", std::type_identity<rocksdb_lru<Item>>{});
  visit("leveldb", std::type_identity<leveldb_lru<Item>>{});
  if constexpr (!weighted<Item>) visit("tbb_lru", std::type_identity<tbb_cache<Item>>{});
  visit("mutex_lru", std::type_identity<mutex_lru<Item>>{});
}

}  // namespace arcline::bench
