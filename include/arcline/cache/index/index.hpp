#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <optional>
#include <source_location>

#include <arcline/cache/index/bucket.hpp>
#include <arcline/cache/index/chain.hpp>
#include <arcline/cache/index/item.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/segmented_array.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>
#include <arcline/policy/watch.hpp>

namespace arcline::detail {

enum class search_result : std::uint8_t {
  absent,
  found,
  unsure,  ///< Something moved meanwhile: ask again under the lock.
};

/// How many buckets linear hashing has made so far. Each new one takes half of the hashes of its
/// parent, the bucket whose number is the same but for the top bit.
struct alignas(std::uint64_t) index_shape {
  [[nodiscard]] constexpr std::uint32_t bucket_of(hash_bits hash) const noexcept {
    const std::uint32_t wide = hash & mask;
    return wide & (mask >> (wide < buckets ? 0U : 1U));
  }

  /// The bits of a hash that decide whether it belongs in this bucket.
  [[nodiscard]] constexpr std::uint32_t mask_of(std::uint32_t bucket) const noexcept {
    const std::uint32_t top_bit = mask ^ (mask >> 1U);
    return (bucket | top_bit) < buckets ? mask : mask >> 1U;
  }

  [[nodiscard]] constexpr index_shape grown() const noexcept {
    return {buckets + 1, mask | buckets};
  }

  std::uint32_t buckets;
  std::uint32_t mask;
};

/// A hash table that is read with no lock, and grows a bucket at a time into memory that never
/// moves: no rehash, no tombstones, and no old table to free under a reader. It does not shrink.
///
/// Locking: a writer holds one chain. Growth holds `growth_lock_`, the parent chain, and then the
/// new chain, which nobody else can reach yet.
template <indexable Item, lock_watch Watch = no_watch>
class hash_index {
  using site = std::source_location;
  using bucket = index_bucket<Item>;

 public:
  using chain = locked_chain<Item, Watch>;

  hash_index() {
    if (buckets_.try_append() == nullptr) raise(std::bad_alloc());
  }

  /// Shows `visit` each slot that may hold this hash, until it answers other than `absent`. The
  /// slot can change at any time, and its item may already be destroyed. Read it with acquire.
  template <std::invocable<const std::atomic<Item>&> Visit>
  [[gnu::always_inline]] search_result search(hash_bits hash, Visit& visit) const {
    // Acquire throughout: each load that shows the effect of a move must be followed by a sight
    // of the version or the shape that announced it.
    constexpr auto acquire = std::memory_order_acquire;
    const std::uint32_t number = shape().bucket_of(hash);
    const bucket& home = buckets_[number];
    const std::uint64_t first_word = home.control.load(acquire);

    const bucket* each = &home;
    for (std::uint64_t word = first_word;; word = each->control.load(acquire)) {
      auto hits = control_word::matches(word, control_word::tag_of(hash));
      for (; hits != 0; hits &= hits - 1) {
        const search_result result = visit(each->slots[control_word::first_slot(hits)]);
        if (result != search_result::absent) return result;
      }
      each = each->overflow.load(acquire);
      if (each == nullptr) break;
    }
    const bool undisturbed = control_word::same_version(first_word, home.control.load(acquire)) &&
                             shape().bucket_of(hash) == number;
    return undisturbed ? search_result::absent : search_result::unsure;
  }

  /// The slot that most likely holds this hash, if its first bucket has one. As with `search`, it
  /// can change at any time; and null proves nothing.
  [[nodiscard, gnu::always_inline]] const std::atomic<Item>* likely_slot(
      hash_bits hash) const noexcept {
    const bucket& home = buckets_[shape().bucket_of(hash)];
    // Relaxed: the tags are only a hint here.
    const std::uint64_t word = home.control.load(std::memory_order_relaxed);
    const std::uint64_t hits = control_word::matches(word, control_word::tag_of(hash));
    return hits == 0 ? nullptr : &home.slots[control_word::first_slot(hits)];
  }

  /// True only if no item had this hash a moment ago.
  [[nodiscard]] bool lacks(hash_bits hash) const noexcept {
    auto any = [](const std::atomic<Item>& /*slot*/) { return search_result::found; };
    return search(hash, any) == search_result::absent;
  }

  [[nodiscard, gnu::flatten]] chain lock(hash_bits hash, site caller = site::current()) noexcept {
    Watch watch(lock_site{lock_name, 0, caller});
    for (backoff waiting;; waiting.pause()) {
      if (chain locked = try_once(hash, watch)) return locked;
      watch.waiting();
    }
  }

  [[nodiscard]] chain try_lock(hash_bits hash, site caller = site::current()) noexcept {
    Watch watch(lock_site{lock_name, 0, caller});
    chain locked = try_once(hash, watch);
    if (!locked) watch.refused();
    return locked;
  }

  [[gnu::always_inline]] void prefetch_bucket(hash_bits hash) const noexcept {
    prefetch_to_write(&buckets_[shape().bucket_of(hash)]);
  }

  /// Starts to fetch a hash's bucket, for a search.
  [[gnu::always_inline]] void prefetch_for_search(hash_bits hash) const noexcept {
    prefetch_to_read(&buckets_[shape().bucket_of(hash)]);
  }

  /// Locks the next chain of a walk. `cursor` starts at 0, and is empty after the last chain. The
  /// walk counts with the bits reversed, which puts a bucket's children next to it: so however the
  /// index grows meanwhile, an item that stays is met exactly once.
  [[nodiscard]] chain lock_next(std::optional<hash_bits>& cursor,
                                site caller = site::current()) noexcept {
    const hash_bits hash = cursor.value_or(0);
    chain locked = lock(hash, caller);
    const index_shape now = shape();
    const std::uint32_t carry = std::bit_floor(~hash & now.mask_of(now.bucket_of(hash)));
    cursor = carry == 0 ? std::nullopt : std::optional((hash & (carry - 1)) | carry);
    return locked;
  }

  /// Takes a few steps towards the size that suits this many items. Hold no chain.
  void grow_towards(std::size_t items) noexcept {
    if (crowded(items)) grow(items);
  }

  [[nodiscard]] std::size_t bucket_count() const noexcept { return shape().buckets; }

 private:
  /// Far more than an insert needs, to catch up after a grower was preempted.
  static constexpr int splits_per_call = 4;
  static constexpr const char* lock_name = "cache.index";

  [[nodiscard]] chain try_once(hash_bits hash, const Watch& watch) noexcept {
    const std::uint32_t number = shape().bucket_of(hash);
    chain locked(buckets_[number], spares_);
    if (!locked || shape().bucket_of(hash) != number) return {};
    locked.report_to(watch);
    return locked;
  }

  /// At 3.5 items to six slots, about one item in 25 is in an overflow bucket.
  [[nodiscard]] bool crowded(std::size_t items) const noexcept {
    return std::uint64_t{2} * items > std::uint64_t{7} * shape().buckets;
  }

  /// Acquire: the buckets that a shape counts are built and filled.
  [[nodiscard]] index_shape shape() const noexcept {
    return shape_.load(std::memory_order_acquire);
  }

  [[gnu::noinline]] void grow(std::size_t items) noexcept {
    const guard lock(std::try_to_lock, growth_lock_, "cache.growth");
    if (!lock) return;
    for (int step = 0; step < splits_per_call && crowded(items); ++step) {
      if (!try_split()) return;
    }
    prefetch_next_splits();
  }

  /// A split reads the hash of each item in its parent, and those are seldom in the CPU's cache.
  /// Nor is an overflow bucket, so that is fetched a split sooner. Relaxed: all this is a hint, and
  /// what it reads may be gone already. But an overflow bucket that it looks into must be built,
  /// hence the acquire.
  void prefetch_next_splits() const noexcept {
    constexpr auto relaxed = std::memory_order_relaxed;
    const index_shape now = shape();
    const bucket& parent = buckets_[now.bucket_of(now.buckets)];
    for (const bucket* const each :
         std::array<const bucket*, 2>{&parent, parent.overflow.load(std::memory_order_acquire)}) {
      if (each == nullptr) break;
      for (const std::atomic<Item>& slot : each->slots) slot.load(relaxed).prefetch_hash();
    }
    prefetch_to_write(buckets_[now.bucket_of(now.buckets + 1)].overflow.load(relaxed));
  }

  /// Without memory it changes nothing, and the chains just get longer.
  bool try_split() noexcept {
    const index_shape grown = shape().grown();
    const std::uint32_t number = grown.buckets - 1;
    if (buckets_.size() == number && buckets_.try_append() == nullptr) return false;
    const auto moves = [&](Item item) { return grown.bucket_of(item.hash()) == number; };

    chain parent = lock(number);
    chain child(buckets_[number], spares_);
    bool copied = true;
    parent.for_each([&](Item item) {
      if (!copied || !moves(item)) return;
      const auto vacancy = child.vacancy();
      copied = static_cast<bool>(vacancy);
      if (copied) child.set(vacancy, item.hash(), item);
    });
    if (!copied) {
      child.remove_if(moves);
      return false;
    }
    // Copy, new shape, clear: a reader that misses an item in the parent sees the shape.
    shape_.store(grown, std::memory_order_release);
    parent.remove_if(moves);
    return true;
  }

  std::atomic<index_shape> shape_{index_shape{1, 0}};
  segmented_array<bucket> buckets_;
  spare_buckets<Item> spares_;
  spinlock growth_lock_;
};

}  // namespace arcline::detail
