#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <arcline/cache.hpp>

#include "cache/items.hpp"

namespace arcline::bench {

template <cache_item Item, class Cache = cache<typename Item::key_type, std::uint64_t>,
          std::size_t Sublists = 0>
class arcline_cache {
 public:
  using item_type = Item;

  explicit arcline_cache(std::size_t capacity, typename Cache::options further = {})
      : cache_(options_for(capacity, std::move(further))) {}

  [[gnu::always_inline]] bool fetch(Item item, std::invocable<std::uint64_t> auto use) {
    if (const auto found = cache_.get(item.key())) {
      use(*found);
      return true;
    }
    insert(item);
    return false;
  }

  /// Shows `use` the key and value of each hit, and returns how many there were.
  std::size_t fetch_many(std::span<const std::uint32_t> keys,
                         std::invocable<std::uint64_t, std::uint64_t> auto use) {
    return cache_.get_many(keys, [&](std::uint64_t key, typename Cache::handle found) {
      if (found) {
        use(key, *found);
      } else {
        insert(Item(key));
      }
    });
  }

  void insert(Item item) { cache_.put(item.key(), item.value); }
  void overwrite(Item item) { insert(item); }
  [[nodiscard]] std::size_t weight() const { return cache_.weight(); }

 private:
  static typename Cache::options options_for(std::size_t capacity, typename Cache::options chosen) {
    chosen.capacity = weight_for<Item>(capacity);
    chosen.sublists = Sublists;
    if constexpr (weighted<Item>) {
      chosen.weigher = [](const auto& /*key*/, std::uint64_t value) {
        return Item::weight_of(value);
      };
    }
    return chosen;
  }

  Cache cache_;
};

/// Fetches through `get_or_load`. A request that joins another thread's load counts as a hit.
class loading_cache {
 public:
  using item_type = plain_item;

  explicit loading_cache(std::size_t capacity) : cache_(capacity) {}

  [[gnu::always_inline]] bool fetch(plain_item item, std::invocable<std::uint64_t> auto use) {
    bool loaded = false;
    const auto found = cache_.get_or_load(item.key(), [&](std::uint64_t key) {
      loaded = true;
      return key;
    });
    if (!loaded) use(*found);
    return !loaded;
  }

 private:
  cache<std::uint64_t, std::uint64_t> cache_;
};

}  // namespace arcline::bench
