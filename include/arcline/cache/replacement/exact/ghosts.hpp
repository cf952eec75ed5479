#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/replacement/exact/rules.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// ARC's ghost lists, in exact order within a shard. A ghost is a hash, so the shard follows the
/// hash whatever the selector; and each ghost hit removes one from the middle, so the lists are
/// doubly linked whatever the list policy.
///
/// Locking: one lock a shard, taken last. The atomics are relaxed: they only steer or are
/// reported, and a shard's lock decides what it holds.
template <lock_policy Lock>
class exact_ghosts {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  explicit exact_ghosts(std::size_t shards) : shards_(shards) {}

  [[nodiscard]] exact_rules::counts sizes() const noexcept {
    return {sizes_[0].load(relaxed), sizes_[1].load(relaxed)};
  }

  /// Without memory the ghost is lost, which can only cost a hit.
  void remember(hash_bits hash, arc_list list) noexcept {
    const std::size_t number = shard_of(hash);
    shard& home = shards_[number];
    const guard lock(home.lock, lock_name, number);
    forget(home, hash);
    static_cast<void>(succeeds([&] {
      ghost& added = home.by_hash[hash];
      added.hash = hash;
      added.list = list;
      home.in_order[number_of(list)].push_back(added);
      sizes_[number_of(list)].fetch_add(1, relaxed);
    }));
  }

  /// Removes a key's ghost, and says which list had it.
  arc_list recall(hash_bits hash) noexcept {
    const std::size_t number = shard_of(hash);
    const guard lock(shards_[number].lock, lock_name, number);
    return forget(shards_[number], hash);
  }

  /// Drops the oldest ghost of the next shard that has one. False if none has.
  bool drop_oldest(arc_list list) noexcept {
    for (std::size_t tried = 0; tried < shards_.size(); ++tried) {
      const std::size_t number = turns_[number_of(list)].fetch_add(1, relaxed) % shards_.size();
      shard& each = shards_[number];
      const guard lock(each.lock, lock_name, number);
      if (const ghost* const oldest = each.in_order[number_of(list)].front()) {
        forget(each, oldest->hash);
        each.dropped.store(each.dropped.load(relaxed) + 1, relaxed);
        return true;
      }
    }
    return false;
  }

  /// Shrinks each table that has become far too large.
  void trim() noexcept {
    for (std::size_t number = 0; number < shards_.size(); ++number) {
      const guard lock(shards_[number].lock, lock_name, number);
      auto& table = shards_[number].by_hash;
      if (table.bucket_count() <= (4 * table.size()) + 64) continue;
      static_cast<void>(succeeds([&] { table.rehash(0); }));
    }
  }

  void describe(cache_stats& stats) const noexcept {
    stats.recent.ghosts = sizes().recent;
    stats.frequent.ghosts = sizes().frequent;
    for (const shard& each : shards_) stats.deleted += each.dropped.load(relaxed);
  }

 private:
  static constexpr const char* lock_name = "cache.ghosts";

  struct ghost : multilist_hook<tailq> {
    arc_list list = arc_list::none;
    hash_bits hash = 0;
  };

  struct shard {
    Lock lock;
    std::unordered_map<hash_bits, ghost> by_hash;
    std::array<typed_list<ghost, tailq>, 2> in_order;
    std::atomic<std::uint64_t> dropped{0};
  };

  static std::size_t number_of(arc_list list) noexcept { return static_cast<std::size_t>(list); }

  [[nodiscard]] std::size_t shard_of(hash_bits hash) const noexcept {
    return scale_to(hash, static_cast<std::uint32_t>(shards_.size()));
  }

  arc_list forget(shard& locked, hash_bits hash) noexcept {
    const auto found = locked.by_hash.find(hash);
    if (found == locked.by_hash.end()) return arc_list::none;
    const arc_list list = found->second.list;
    locked.in_order[number_of(list)].erase(found->second);
    locked.by_hash.erase(found);
    sizes_[number_of(list)].fetch_sub(1, relaxed);
    return list;
  }

  std::vector<shard> shards_;
  alignas(cache_line_size) std::array<std::atomic<std::size_t>, 2> sizes_{};
  std::array<std::atomic<std::size_t>, 2> turns_{};
};

}  // namespace arcline::detail
