#pragma once

#include <chrono>
#include <cstddef>

#include "cache/arcline_cache.hpp"

namespace arcline::bench {

struct cache_expiring_after_write : arcline_cache<plain_item> {
  explicit cache_expiring_after_write(std::size_t capacity)
      : arcline_cache(capacity, {.expire_after_write = std::chrono::hours(1)}) {}
};

struct cache_expiring_after_access : arcline_cache<plain_item> {
  explicit cache_expiring_after_access(std::size_t capacity)
      : arcline_cache(capacity, {.expire_after_access = std::chrono::minutes(10)}) {}
};

}  // namespace arcline::bench
