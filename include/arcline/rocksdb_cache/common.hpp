#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <arcline/db_cache/blocks.hpp>
#include <arcline/rocksdb_cache/version.hpp>

namespace arcline::detail {

/// The calls of `rocksdb::Cache` that are the same in every version.
template <complete_policy Policy, replacement_for<Policy> Replacement>
class rocksdb_common : public rocks::Cache {
  using blocks_type = db_blocks<Handle, rocksdb_deleter, Policy, Replacement>;
  using offer = block_offer<rocksdb_deleter>;

 public:
  rocksdb_common(std::size_t capacity, std::shared_ptr<rocks::MemoryAllocator> allocator)
      : Cache(std::move(allocator)), blocks_(capacity, true) {}

  [[nodiscard]] const char* Name() const override { return "ArclineCache"; }

  bool Ref(Handle* handle) override {
    blocks_type::add_reference(handle);
    return true;
  }

  using Cache::Release;
  bool Release(Handle* handle, bool erase_if_last_ref = false) override {
    return blocks_.release(handle, erase_if_last_ref);
  }

  void* Value(Handle* handle) override { return block_of(handle).value; }
  void Erase(const rocks::Slice& key) override { blocks_.erase(key.ToStringView()); }
  void EraseUnRefEntries() override { blocks_.evict_all(); }
  std::uint64_t NewId() override { return blocks_.new_id(); }

  void SetCapacity(std::size_t capacity) override { blocks_.set_capacity(capacity); }
  [[nodiscard]] std::size_t GetCapacity() const override { return blocks_.capacity(); }
  void SetStrictCapacityLimit(bool is_strict) override { is_strict_ = is_strict; }
  [[nodiscard]] bool HasStrictCapacityLimit() const override { return is_strict_; }

  [[nodiscard]] std::size_t GetUsage() const override { return blocks_.usage(); }
  [[nodiscard]] std::size_t GetPinnedUsage() const override { return blocks_.pinned_usage(); }
  [[nodiscard]] std::size_t GetOccupancyCount() const override { return blocks_.size(); }
  std::size_t GetUsage(Handle* handle) const override { return block_of(handle).charge; }
  std::size_t GetCharge(Handle* handle) const override { return block_of(handle).charge; }

  /// For the database's log.
  [[nodiscard]] std::string GetPrintableOptions() const override {
    return "    capacity : " + std::to_string(GetCapacity()) +
           "\n    strict_capacity_limit : " + (is_strict_ ? "1" : "0") +
           "\n    policy : " + Policy::name() + '/' + std::string(Replacement::name) + '\n';
  }

 protected:
  static const auto& block_of(Handle* handle) noexcept { return blocks_type::block_of(handle); }
  blocks_type& blocks() noexcept { return blocks_; }
  const blocks_type& blocks() const noexcept { return blocks_; }

  /// As in RocksDB's own caches, a value that nobody is to hold is never refused: it counts as
  /// inserted, and evicted at once.
  rocks::Status insert(offer offered, Handle** held, Priority priority) {
    offered.miss_cost_per_byte = miss_cost_at(priority);
    if (held == nullptr) {
      blocks_.insert_unheld(offered);
      return rocks::Status::OK();
    }
    *held = blocks_.insert(offered, is_strict_);
    return *held != nullptr
               ? rocks::Status::OK()
               : rocks::Status::MemoryLimit("arcline: what is not pinned would not make room");
  }

  /// Takes room for as long as the handle lasts, under a key that nobody looks up.
  Handle* reserve(offer offered, bool allow_uncharged) {
    const std::string key = "arcline reservation " + std::to_string(NewId());
    offered.key = key;
    Handle* made = blocks_.insert(offered, is_strict_);
    if (made == nullptr && allow_uncharged) {
      offered.charge = 0;
      made = blocks_.insert(offered);
    }
    if (made != nullptr) blocks_type::lease_of(made).is_only_for_this_lease = true;
    return made;
  }

 private:
  /// Index and filter blocks are high: a read needs them before it can ask for a data block. Blobs
  /// are at the bottom.
  static float miss_cost_at(Priority priority) noexcept {
    if (priority == Priority::HIGH) return 8;
    return priority == Priority::LOW ? 1 : 0.5F;
  }

  std::atomic<bool> is_strict_{false};
  blocks_type blocks_;
};

}  // namespace arcline::detail
