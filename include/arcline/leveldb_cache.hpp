#pragma once

// LevelDB's block cache on ours. Opt-in: it needs LevelDB. See docs/databases.md.

#include <arcline/platform/standard.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <leveldb/cache.h>
#include <leveldb/db.h>

#include <arcline/db_cache/blocks.hpp>

static_assert(leveldb::kMajorVersion == 1 && leveldb::kMinorVersion >= 19,
              "arcline: leveldb_cache needs LevelDB 1.19 or a later 1.x");

namespace arcline {
namespace detail {

struct leveldb_deleter {
  void operator()(std::string_view key, void* value) const {
    if (function != nullptr) function({key.data(), key.size()}, value);
  }

  void (*function)(const leveldb::Slice&, void*);
};

}  // namespace detail

/// For `leveldb::Options::block_cache`. It must outlive the databases that use it.
template <detail::checked_policy Policy = default_policy,
          detail::replacement_for<Policy> Replacement = lazy_arc>
class leveldb_cache final : public leveldb::Cache {
 public:
  /// The capacity is in LevelDB's charges, which are bytes of blocks.
  explicit leveldb_cache(std::size_t capacity) : blocks_(capacity) {}

  Handle* Insert(const leveldb::Slice& key, void* value, std::size_t charge,
                 void (*deleter)(const leveldb::Slice&, void*)) override {
    return blocks_.insert({text_of(key), value, charge, {deleter}});
  }
  Handle* Lookup(const leveldb::Slice& key) override { return blocks_.find(text_of(key)); }
  void Release(Handle* handle) override { blocks_.release(handle); }
  void* Value(Handle* handle) override { return blocks::block_of(handle).value; }
  void Erase(const leveldb::Slice& key) override { blocks_.erase(text_of(key)); }
  std::uint64_t NewId() override { return blocks_.new_id(); }
  void Prune() override { blocks_.evict_all(); }
  [[nodiscard]] std::size_t TotalCharge() const override { return blocks_.usage(); }

  /// As `cache` has them, so that metrics and a `memory_governor` work with it.
  [[nodiscard]] cache_stats stats() const noexcept { return blocks_.stats(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return blocks_.capacity(); }
  [[nodiscard]] std::size_t weight() const noexcept { return blocks_.usage(); }
  void set_capacity(std::size_t capacity) noexcept { blocks_.set_capacity(capacity); }

 private:
  using blocks = detail::db_blocks<Handle, detail::leveldb_deleter, Policy, Replacement>;

  static std::string_view text_of(const leveldb::Slice& key) noexcept {
    return {key.data(), key.size()};
  }

  blocks blocks_;
};

}  // namespace arcline
