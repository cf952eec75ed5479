#pragma once

// RocksDB's block cache on ours. Opt-in: it needs RocksDB. See docs/databases.md.

#include <arcline/platform/standard.hpp>

#include <cstddef>
#include <memory>
#include <utility>

#include <arcline/rocksdb_cache/common.hpp>
#include <arcline/rocksdb_cache/version.hpp>

namespace arcline {

/// For `rocksdb::BlockBasedTableOptions::block_cache`, or wherever else RocksDB takes a cache.
template <detail::checked_policy Policy = default_policy,
          detail::replacement_for<Policy> Replacement = lazy_arc>
class rocksdb_cache final
    : public detail::rocksdb_version<detail::rocksdb_common<Policy, Replacement>> {
 public:
  /// The capacity is in RocksDB's charges, which are bytes. RocksDB gets its blocks' memory from
  /// the allocator, if there is one.
  explicit rocksdb_cache(std::size_t capacity,
                         std::shared_ptr<ROCKSDB_NAMESPACE::MemoryAllocator> allocator = nullptr)
      : rocksdb_cache::rocksdb_version(capacity, std::move(allocator)) {}

  /// As `cache` has them, so that metrics and a `memory_governor` work with it.
  [[nodiscard]] cache_stats stats() const noexcept { return this->blocks().stats(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return this->blocks().capacity(); }
  [[nodiscard]] std::size_t weight() const noexcept { return this->blocks().usage(); }
  void set_capacity(std::size_t capacity) noexcept { this->blocks().set_capacity(capacity); }
};

}  // namespace arcline
