#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "cache/contender.hpp"
#include "cache/rivals/packing.hpp"

#if defined(ARCLINE_WITH_LEVELDB)
#include <leveldb/cache.h>
#endif

namespace arcline::bench {

#if defined(ARCLINE_WITH_LEVELDB)

template <cache_item Item>
class leveldb_lru {
 public:
  using item_type = Item;

  explicit leveldb_lru(std::size_t capacity)
      : cache_(leveldb::NewLRUCache(weight_for<Item>(capacity))) {}

  [[gnu::always_inline]] bool fetch(Item item, std::invocable<std::uint64_t> auto use) {
    if (leveldb::Cache::Handle* const found =
            cache_->Lookup(as_slice<leveldb::Slice>(item.key()))) {
      use(as_value(cache_->Value(found)));
      cache_->Release(found);
      return true;
    }
    insert(item);
    return false;
  }

  void insert(Item item) {
    cache_->Release(cache_->Insert(as_slice<leveldb::Slice>(item.key()), as_pointer(item.value),
                                   Item::weight_of(item.value),
                                   [](const leveldb::Slice&, void*) {}));
  }

  void overwrite(Item item) { insert(item); }
  [[nodiscard]] std::size_t weight() const { return cache_->TotalCharge(); }

 private:
  std::unique_ptr<leveldb::Cache> cache_;
};

#else

template <cache_item>
using leveldb_lru = absent;

#endif

}  // namespace arcline::bench
