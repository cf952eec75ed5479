#pragma once

// All that differs between the versions of RocksDB: how a value is offered, and how it is deleted.

#include <concepts>
#include <cstddef>
#include <functional>
#include <string_view>

#include <rocksdb/version.h>

#if ROCKSDB_MAJOR == 7 && ROCKSDB_MINOR == 8
#include <rocksdb/cache.h>
#elif (ROCKSDB_MAJOR == 8 && ROCKSDB_MINOR >= 9) || (ROCKSDB_MAJOR >= 9 && ROCKSDB_MAJOR <= 11)
#include <rocksdb/advanced_cache.h>
#else
#error "arcline: rocksdb_cache needs RocksDB 7.8, or 8.9 to 11: its Cache class keeps changing"
#endif

namespace arcline::detail {

namespace rocks = ROCKSDB_NAMESPACE;

#if ROCKSDB_MAJOR == 7

struct rocksdb_deleter {
  void operator()(std::string_view key, void* value) const {
    if (function != nullptr) function(key, value);
  }

  rocks::Cache::DeleterFn function;
};

/// The calls of this version, on those that `Common` has for all.
template <std::derived_from<rocks::Cache> Common>
class rocksdb_version : public Common {
  using handle = rocks::Cache::Handle;
  using priority = rocks::Cache::Priority;
  using deleter = rocks::Cache::DeleterFn;

 public:
  using Common::Common;
  using Common::Insert;
  using Common::Lookup;

  rocks::Status Insert(const rocks::Slice& key, void* value, std::size_t charge, deleter function,
                       handle** held = nullptr, priority level = priority::LOW) override {
    return this->insert({key.ToStringView(), value, charge, {function}}, held, level);
  }

  handle* Lookup(const rocks::Slice& key, rocks::Statistics* /*unused*/ = nullptr) override {
    return this->blocks().find(key.ToStringView());
  }

  deleter GetDeleter(handle* held) const override {
    return Common::block_of(held).deleter.function;
  }

  void ApplyToAllEntries(
      const std::function<void(const rocks::Slice&, void*, std::size_t, deleter)>& visit,
      const rocks::Cache::ApplyToAllEntriesOptions& /*unused*/) override {
    this->blocks().for_each([&](const auto& each) {
      visit(each.key(), each.value, each.charge, each.deleter.function);
    });
  }
};

#else

struct rocksdb_deleter {
  void operator()(std::string_view /*key*/, void* value) const {
    if (helper->del_cb != nullptr) helper->del_cb(value, allocator);
  }

  const rocks::Cache::CacheItemHelper* helper;
  rocks::MemoryAllocator* allocator;
};

/// The calls of this version, on those that `Common` has for all.
template <std::derived_from<rocks::Cache> Common>
class rocksdb_version : public Common {
  using handle = rocks::Cache::Handle;
  using priority = rocks::Cache::Priority;
  using helper = const rocks::Cache::CacheItemHelper*;
  using visitor = std::function<void(const rocks::Slice&, void*, std::size_t, helper)>;

 public:
  using Common::Common;

  rocks::Status Insert(const rocks::Slice& key, void* value, helper kind, std::size_t charge,
                       handle** held = nullptr, priority level = priority::LOW,
                       const rocks::Slice& /*compressed*/ = {},
                       rocks::CompressionType /*unused*/ = rocks::kNoCompression) override {
    return this->insert({key.ToStringView(), value, charge, {kind, this->memory_allocator()}}, held,
                        level);
  }

  handle* CreateStandalone(const rocks::Slice& /*key*/, void* value, helper kind,
                           std::size_t charge, bool allow_uncharged) override {
    return this->reserve({{}, value, charge, {kind, this->memory_allocator()}}, allow_uncharged);
  }

  handle* Lookup(const rocks::Slice& key, helper /*unused*/ = nullptr,
                 rocks::Cache::CreateContext* /*unused*/ = nullptr,
                 priority /*ignored*/ = priority::LOW,
                 rocks::Statistics* /*unused*/ = nullptr) override {
    return this->blocks().find(key.ToStringView());
  }

  helper GetCacheItemHelper(handle* held) const override {
    return Common::block_of(held).deleter.helper;
  }

  void ApplyToAllEntries(const visitor& visit,
                         const rocks::Cache::ApplyToAllEntriesOptions& /*unused*/) override {
    this->blocks().for_each([&](const auto& each) { show(each, visit); });
  }

// It came during 9, and to some patch releases, so no version number tells whether it overrides.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsuggest-override"
#if defined(__clang__)
#pragma clang diagnostic ignored "-Winconsistent-missing-override"
#endif
  void ApplyToHandle(rocks::Cache* /*owner*/, handle* held, const visitor& visit) {
    show(Common::block_of(held), visit);
  }
#pragma GCC diagnostic pop

 private:
  static void show(const auto& block, const visitor& visit) {
    visit(block.key(), block.value, block.charge, block.deleter.helper);
  }
};

#endif

}  // namespace arcline::detail
