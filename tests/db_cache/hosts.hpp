#pragma once

// The two databases' caches behind one face, so that a test runs on ours and on the host's own.

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>

#include <gtest/gtest.h>
#include <leveldb/cache.h>
#include <rocksdb/cache.h>

#include <arcline/leveldb_cache.hpp>
#include <arcline/rocksdb_cache.hpp>

namespace arcline::test {

/// A value that counts its deletions, and checks the key that it is deleted under.
struct tracked {
  static void count_deletion(void* value) { ++static_cast<tracked*>(value)->deletions; }

  template <class Slice>
  static void deleter(const Slice& key, void* value) {
    EXPECT_EQ(key.ToString(), static_cast<tracked*>(value)->key);
    count_deletion(value);
  }

  std::string key;
  std::atomic<int> deletions = 0;
};

struct leveldb_host {
  using handle = leveldb::Cache::Handle*;

  [[nodiscard]] handle insert(tracked& value, std::size_t charge = 1) const {
    return cache->Insert(value.key, &value, charge, tracked::deleter<leveldb::Slice>);
  }
  [[nodiscard]] std::size_t usage() const { return cache->TotalCharge(); }
  void evict_all() const { cache->Prune(); }

  std::unique_ptr<leveldb::Cache> cache;
};

struct rocksdb_host {
  using handle = rocksdb::Cache::Handle*;
  using priority = rocksdb::Cache::Priority;

#if ROCKSDB_MAJOR == 7
  static constexpr auto disposal = tracked::deleter<rocksdb::Slice>;

  rocksdb::Status offer(tracked& value, std::size_t charge, handle* held,
                        priority level = priority::LOW) const {
    return cache->Insert(value.key, &value, charge, disposal, held, level);
  }
  [[nodiscard]] auto disposal_of(handle held) const { return cache->GetDeleter(held); }
#else
  static inline const rocksdb::Cache::CacheItemHelper helper{
      rocksdb::CacheEntryRole::kMisc,
      [](void* value, rocksdb::MemoryAllocator*) { tracked::count_deletion(value); }};
  static constexpr auto disposal = &helper;

  rocksdb::Status offer(tracked& value, std::size_t charge, handle* held,
                        priority level = priority::LOW) const {
    return cache->Insert(value.key, &value, disposal, charge, held, level);
  }
  [[nodiscard]] auto disposal_of(handle held) const { return cache->GetCacheItemHelper(held); }
#endif

  [[nodiscard]] handle insert(tracked& value, std::size_t charge = 1) const {
    handle held = nullptr;
    EXPECT_TRUE(offer(value, charge, &held).ok());
    return held;
  }
  [[nodiscard]] std::size_t usage() const { return cache->GetUsage(); }
  void evict_all() const { cache->EraseUnRefEntries(); }

  std::shared_ptr<rocksdb::Cache> cache;
};

struct ours_for_leveldb : leveldb_host {
  explicit ours_for_leveldb(std::size_t capacity)
      : leveldb_host{std::make_unique<leveldb_cache<>>(capacity)} {}
};

struct leveldbs_own : leveldb_host {
  explicit leveldbs_own(std::size_t capacity)
      : leveldb_host{std::unique_ptr<leveldb::Cache>(leveldb::NewLRUCache(capacity))} {}
};

struct ours_for_rocksdb : rocksdb_host {
  explicit ours_for_rocksdb(std::size_t capacity)
      : rocksdb_host{std::make_shared<rocksdb_cache<>>(capacity)} {}
};

struct exact_for_rocksdb : rocksdb_host {
  explicit exact_for_rocksdb(std::size_t capacity)
      : rocksdb_host{std::make_shared<rocksdb_cache<multilist_policy, exact_arc>>(capacity)} {}
};

struct rocksdbs_own : rocksdb_host {
  explicit rocksdbs_own(std::size_t capacity) {
    rocksdb::LRUCacheOptions options;
    options.capacity = capacity;
    options.num_shard_bits = 0;
    options.metadata_charge_policy = rocksdb::kDontChargeCacheMetadata;
    cache = rocksdb::NewLRUCache(options);
  }
};

}  // namespace arcline::test
