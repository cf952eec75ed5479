#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include <arcline/platform/mix.hpp>

#include "cache/contender.hpp"
#include "cache/rivals/packing.hpp"

#if defined(ARCLINE_WITH_ROCKSDB)
#include <rocksdb/version.h>
// HyperClockCache came in 7.7, and version 8 changed how entries are inserted.
#if ROCKSDB_MAJOR >= 8
#include <rocksdb/advanced_cache.h>
#elif ROCKSDB_MAJOR < 7 || ROCKSDB_MINOR < 7 || ROCKSDB_MINOR > 9
#undef ARCLINE_WITH_ROCKSDB
#endif
#include <rocksdb/cache.h>
#endif

namespace arcline::bench {

#if defined(ARCLINE_WITH_ROCKSDB)

/// HyperClockCache takes only 16 bytes.
using wide_key = std::array<std::uint64_t, 2>;

/// Two multiplications for each 16 bytes, of which there must be at least one.
inline wide_key hash_128(std::string_view text) {
  const auto fold = [](std::uint64_t left, std::uint64_t right) {
    const __uint128_t product = __uint128_t{left} * right;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
  };
  constexpr wide_key salt{detail::mix(1), detail::mix(2)};
  wide_key state{detail::mix(3) + text.size(), detail::mix(4)};
  for (std::size_t at = 0; at < text.size(); at += sizeof(wide_key)) {
    wide_key words;
    std::memcpy(words.data(), &text[std::min(at, text.size() - sizeof words)], sizeof words);
    state = {fold(words[0] ^ salt[0], words[1] ^ state[0]),
             fold(words[1] ^ salt[1], words[0] ^ state[1])};
  }
  return state;
}

struct hyper_clock_engine {
  /// Its `Insert` keeps the old value of a key that is present.
  static constexpr bool insert_replaces = false;

  static std::shared_ptr<rocksdb::Cache> make(std::size_t entries, std::size_t mean_charge) {
    rocksdb::HyperClockCacheOptions options(entries * mean_charge, mean_charge);
    options.metadata_charge_policy = rocksdb::kDontChargeCacheMetadata;
    return options.MakeSharedCache();
  }

  static wide_key key_for(std::uint64_t key) { return {key, 0}; }

  /// A user with longer keys has to hash them for each request. The hash is trusted: the full key
  /// is neither stored nor compared.
  static wide_key key_for(std::string_view key) { return hash_128(key); }
};

struct rocksdb_lru_engine {
  static constexpr bool insert_replaces = true;

  static std::shared_ptr<rocksdb::Cache> make(std::size_t entries, std::size_t mean_charge) {
    rocksdb::LRUCacheOptions options;
    options.capacity = entries * mean_charge;
    options.metadata_charge_policy = rocksdb::kDontChargeCacheMetadata;
    return rocksdb::NewLRUCache(options);
  }

  static wide_key key_for(std::uint64_t key) { return {key, 0}; }
  static std::string_view key_for(std::string_view key) { return key; }
};

template <class Engine>
concept rocksdb_engine =
    std::same_as<Engine, hyper_clock_engine> || std::same_as<Engine, rocksdb_lru_engine>;

template <cache_item Item, rocksdb_engine Engine>
class rocksdb_rival {
 public:
  using item_type = Item;

  explicit rocksdb_rival(std::size_t capacity)
      : cache_(Engine::make(capacity, weight_for<Item>(unit_charge))) {}

  [[gnu::always_inline]] bool fetch(Item item, std::invocable<std::uint64_t> auto use) {
    const auto key = Engine::key_for(item.key());
    const auto bytes = as_slice<rocksdb::Slice>(key);
    if (rocksdb::Cache::Handle* const found = cache_->Lookup(bytes)) {
      use(as_value(cache_->Value(found)));
      cache_->Release(found);
      return true;
    }
    insert(bytes, item.value);
    return false;
  }

  void insert(Item item) {
    insert(as_slice<rocksdb::Slice>(Engine::key_for(item.key())), item.value);
  }

  void overwrite(Item item) {
    const auto key = Engine::key_for(item.key());
    const auto bytes = as_slice<rocksdb::Slice>(key);
    if constexpr (!Engine::insert_replaces) cache_->Erase(bytes);
    insert(bytes, item.value);
  }

  [[nodiscard]] std::size_t weight() const { return cache_->GetUsage() / unit_charge; }

 private:
  /// An average entry is charged as about one block, so that RocksDB shards as it would for a block
  /// cache.
  static constexpr std::size_t unit_charge = block_size / weight_for<Item>(1);

  void insert(const rocksdb::Slice& bytes, std::uint64_t value) {
    const std::size_t charge = Item::weight_of(value) * unit_charge;
#if ROCKSDB_MAJOR >= 8
    static const rocksdb::Cache::CacheItemHelper no_deleter(rocksdb::CacheEntryRole::kMisc);
    cache_->Insert(bytes, as_pointer(value), &no_deleter, charge).PermitUncheckedError();
#else
    cache_->Insert(bytes, as_pointer(value), charge, nullptr).PermitUncheckedError();
#endif
  }

  std::shared_ptr<rocksdb::Cache> cache_;
};

template <cache_item Item>
using rocksdb_hyper_clock = rocksdb_rival<Item, hyper_clock_engine>;

template <cache_item Item>
using rocksdb_lru = rocksdb_rival<Item, rocksdb_lru_engine>;

#else

template <cache_item>
using rocksdb_hyper_clock = absent;

template <cache_item>
using rocksdb_lru = absent;

#endif

}  // namespace arcline::bench
