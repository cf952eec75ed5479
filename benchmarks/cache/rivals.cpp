#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cache/contender.hpp"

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

#if defined(ARCLINE_WITH_LEVELDB)
#include <leveldb/cache.h>
#endif

#if defined(ARCLINE_WITH_TBB)
#define TBB_PREVIEW_CONCURRENT_LRU_CACHE 1
#include <oneapi/tbb/concurrent_lru_cache.h>
#endif

namespace arcline::bench {
namespace {

// RocksDB and LevelDB hold a pointer. The value is packed into it, which spares them an allocation
// and a cache miss that a real user would pay.
[[maybe_unused]] void* as_pointer(std::uint64_t value) {
  return reinterpret_cast<void*>(value + 1);  // NOLINT(performance-no-int-to-ptr)
}
[[maybe_unused]] std::uint64_t as_value(void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) - 1;
}

#if defined(ARCLINE_WITH_ROCKSDB)

// Each entry is charged as one block, so that RocksDB shards as it would for a block cache.

std::shared_ptr<rocksdb::Cache> make_hyper_clock(std::size_t entries) {
  rocksdb::HyperClockCacheOptions options(entries * block_size, block_size);
  options.metadata_charge_policy = rocksdb::kDontChargeCacheMetadata;
  return options.MakeSharedCache();
}

std::shared_ptr<rocksdb::Cache> make_rocksdb_lru(std::size_t entries) {
  rocksdb::LRUCacheOptions options;
  options.capacity = entries * block_size;
  options.metadata_charge_policy = rocksdb::kDontChargeCacheMetadata;
  return rocksdb::NewLRUCache(options);
}

template <std::shared_ptr<rocksdb::Cache> (*Make)(std::size_t)>
class rocksdb_cache {
 public:
  explicit rocksdb_cache(std::size_t capacity) : cache_(Make(capacity)) {}

  bool fetch(std::uint64_t key, std::invocable<std::uint64_t> auto use) {
    const std::array<std::uint64_t, 2> wide{key, 0};  // HyperClockCache takes only 16 bytes.
    const rocksdb::Slice bytes(reinterpret_cast<const char*>(wide.data()), sizeof wide);
    if (rocksdb::Cache::Handle* const found = cache_->Lookup(bytes)) {
      use(as_value(cache_->Value(found)));
      cache_->Release(found);
      return true;
    }
#if ROCKSDB_MAJOR >= 8
    static const rocksdb::Cache::CacheItemHelper no_deleter(rocksdb::CacheEntryRole::kMisc);
    cache_->Insert(bytes, as_pointer(key), &no_deleter, block_size).PermitUncheckedError();
#else
    cache_->Insert(bytes, as_pointer(key), block_size, nullptr).PermitUncheckedError();
#endif
    return false;
  }

 private:
  std::shared_ptr<rocksdb::Cache> cache_;
};

#endif

#if defined(ARCLINE_WITH_LEVELDB)

class leveldb_cache {
 public:
  explicit leveldb_cache(std::size_t capacity) : cache_(leveldb::NewLRUCache(capacity)) {}

  bool fetch(std::uint64_t key, std::invocable<std::uint64_t> auto use) {
    const leveldb::Slice bytes(reinterpret_cast<const char*>(&key), sizeof key);
    if (leveldb::Cache::Handle* const found = cache_->Lookup(bytes)) {
      use(as_value(cache_->Value(found)));
      cache_->Release(found);
      return true;
    }
    cache_->Release(cache_->Insert(bytes, as_pointer(key), 1, [](const leveldb::Slice&, void*) {}));
    return false;
  }

 private:
  std::unique_ptr<leveldb::Cache> cache_;
};

#endif

#if defined(ARCLINE_WITH_TBB)

/// TBB's cache can only load through a function, which is how a miss is noticed.
class tbb_cache {
 public:
  explicit tbb_cache(std::size_t capacity) : cache_(load, capacity) {}

  bool fetch(std::uint64_t key, std::invocable<std::uint64_t> auto use) {
    loaded = false;
    auto found = cache_[key];
    if (!loaded) use(found.value());
    return !loaded;
  }

 private:
  static std::uint64_t load(std::uint64_t key) {
    loaded = true;
    return key;
  }

  static inline thread_local bool loaded = false;
  tbb::concurrent_lru_cache<std::uint64_t, std::uint64_t> cache_;
};

#endif

/// What most programs begin with. It has no pins, so the value is copied out of the lock.
class mutex_lru {
 public:
  explicit mutex_lru(std::size_t capacity) : capacity_(capacity) { places_.reserve(capacity); }

  bool fetch(std::uint64_t key, std::invocable<std::uint64_t> auto use) {
    std::unique_lock lock(mutex_);
    if (const auto found = places_.find(key); found != places_.end()) {
      order_.splice(order_.end(), order_, found->second);
      const std::uint64_t value = found->second->second;
      lock.unlock();
      use(value);
      return true;
    }
    if (places_.size() == capacity_) {
      places_.erase(order_.front().first);
      order_.pop_front();
    }
    places_.emplace(key, order_.emplace(order_.end(), key, key));
    return false;
  }

 private:
  using order = std::list<std::pair<std::uint64_t, std::uint64_t>>;

  std::size_t capacity_;
  std::mutex mutex_;
  order order_;
  std::unordered_map<std::uint64_t, order::iterator> places_;
};

}  // namespace

std::vector<contender> rivals() {
  return {
#if defined(ARCLINE_WITH_ROCKSDB)
      make_contender<rocksdb_cache<make_hyper_clock>>("rocksdb_hyper_clock"),
      make_contender<rocksdb_cache<make_rocksdb_lru>>("rocksdb_lru"),
#else
      {"rocksdb_hyper_clock", nullptr},
      {"rocksdb_lru", nullptr},
#endif
#if defined(ARCLINE_WITH_LEVELDB)
      make_contender<leveldb_cache>("leveldb"),
#else
      {"leveldb", nullptr},
#endif
#if defined(ARCLINE_WITH_TBB)
      make_contender<tbb_cache>("tbb_lru"),
#else
      {"tbb_lru", nullptr},
#endif
      make_contender<mutex_lru>("mutex_lru"),
  };
}

}  // namespace arcline::bench
