#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "cache/contender.hpp"

#if defined(ARCLINE_WITH_TBB)
#define TBB_PREVIEW_CONCURRENT_LRU_CACHE 1
#include <oneapi/tbb/concurrent_lru_cache.h>
#endif

namespace arcline::bench {

#if defined(ARCLINE_WITH_TBB)

/// TBB's cache can only load through a function, which is how a miss is noticed. It has no weights
/// and no way to overwrite, and takes its key by value, so a string is built for each request.
template <cache_item Item>
  requires(!weighted<Item>)
class tbb_cache {
 public:
  using item_type = Item;

  explicit tbb_cache(std::size_t capacity) : cache_(load, capacity), capacity_(capacity) {}

  [[gnu::always_inline]] bool fetch(Item item, std::invocable<std::uint64_t> auto use) {
    request = {.value = item.value, .loaded = false};
    auto found = cache_[key_type(item.key())];
    if (!request.loaded) use(found.value());
    return !request.loaded;
  }

  void insert(Item item) {
    fetch(item, [](std::uint64_t /*value*/) {});
  }

  /// It cannot be asked, but once full it holds exactly this many.
  [[nodiscard]] std::size_t weight() const { return capacity_; }

 private:
  using key_type = typename Item::key_type;

  struct thread_request {
    std::uint64_t value;
    bool loaded;
  };

  static std::uint64_t load(const key_type& /*key*/) {
    request.loaded = true;
    return request.value;
  }

  static inline thread_local thread_request request{};
  tbb::concurrent_lru_cache<key_type, std::uint64_t, decltype(&load)> cache_;
  std::size_t capacity_;
};

#else

template <cache_item>
using tbb_cache = absent;

#endif

}  // namespace arcline::bench
