#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <source_location>

#include <arcline/cache/index/bucket.hpp>
#include <arcline/cache/index/chain.hpp>
#include <arcline/cache/index/item.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/function_ref.hpp>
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

/// A hash table that is read with no lock. It grows and shrinks a bucket at a time, in memory whose
/// addresses stay valid: no rehash, no tombstones, and no old table to free under a reader.
///
/// Locking: a writer holds one chain. Resizing holds `resize_lock_`, a parent chain, and its child.
template <indexable Item, lock_watch Watch = no_watch>
class hash_index {
  using site = std::source_location;
  using bucket = index_bucket<Item>;
  /// For every load of a reader: one that shows the effect of a move must be followed by a sight of
  /// the version or the epoch that announced it.
  static constexpr auto acquire = std::memory_order_acquire;

 public:
  using chain = locked_chain<Item, Watch>;

  hash_index() {
    if (buckets_.try_append() == nullptr) raise(std::bad_alloc());
    chain::unlock(buckets_[0]);
  }

  /// Where a hash belongs, for as long as the epoch lasts.
  struct address {
    bucket* home;
    std::uint64_t epoch;
  };

  [[nodiscard]] address address_of(hash_bits hash) const noexcept {
    const std::uint64_t before = epoch();
    return {&home_of(hash), before};
  }

  [[nodiscard, ARCLINE_ALWAYS_INLINE]] bucket& home_of(hash_bits hash) const noexcept {
    // The start of a range, less its trailing zeros and the 1 before them, counts the buckets of
    // its round; and the leading 1 those of all earlier rounds.
    const std::uint64_t start = (hash & shape().mask_for(hash)) | (std::uint64_t{1} << 32U);
    const auto zeros = static_cast<unsigned>(std::countr_zero(start));
    return buckets_.around(static_cast<std::size_t>(start >> zeros) * (sizeof(bucket) / 2), zeros);
  }

  /// Shows `visit` each slot that may hold this hash, until it answers other than `absent`. The
  /// slot can change at any time, and its item may already be destroyed. Read it with acquire.
  template <std::invocable<const std::atomic<Item>&> Visit>
  search_result search(hash_bits hash, Visit visit) const {
    const address known = address_of(hash);
    const std::uint64_t first_word = known.home->control.load(acquire);
    const bucket* each = known.home;
    for (std::uint64_t word = first_word;; word = each->control.load(acquire)) {
      auto hits = control_word::matches(word, hash);
      for (; hits != 0; hits &= hits - 1) {
        const search_result result = visit(each->slots[control_word::first_slot(hits)]);
        if (result != search_result::absent) return result;
      }
      each = each->next();
      // Before the link is followed too, since that of a freed bucket may lead anywhere.
      if (!control_word::same_version(first_word, known.home->control.load(acquire)) ||
          epoch() != known.epoch) {
        return search_result::unsure;
      }
      if (each == nullptr) return search_result::absent;
    }
  }

  /// For a chain that was just seen to have one bucket: true only if no item had this hash a moment
  /// ago. An item that is in a first bucket stays there, so no version is needed.
  [[nodiscard]] bool first_bucket_lacks(address known, hash_bits hash) const noexcept {
    return known.home->likely_slot(hash) == nullptr && epoch() == known.epoch;
  }

  /// The same for any chain.
  [[nodiscard, ARCLINE_NOINLINE]] bool lacks(hash_bits hash) const noexcept {
    const auto any = [](const std::atomic<Item>& /*slot*/) { return search_result::found; };
    return search(hash, any) == search_result::absent;
  }

  /// False proves nothing.
  [[nodiscard]] static bool seems_to_hold(address known, hash_bits hash, Item item) noexcept {
    const std::atomic<Item>* slot = known.home->likely_slot(hash);
    const bucket* const second = slot == nullptr ? known.home->next() : nullptr;
    if (second != nullptr) slot = second->likely_slot(hash);
    return slot != nullptr && slot->load(acquire) == item;
  }

  [[nodiscard]] chain lock(hash_bits hash, address known, site caller = site::current()) noexcept {
    Watch watch(lock_site{lock_name, 0, caller});
    bucket* const home = try_lock_at(known) ? known.home : wait_for_home(hash, watch);
    return {not_null(home), context_, watch};
  }

  [[nodiscard]] chain lock(hash_bits hash, site caller = site::current()) noexcept {
    return lock(hash, address_of(hash), caller);
  }

  /// The chain is false if it was busy, or the index was resized meanwhile.
  [[nodiscard]] chain try_lock(hash_bits hash, site caller = site::current()) noexcept {
    Watch watch(lock_site{lock_name, 0, caller});
    const address known = address_of(hash);
    const bool is_locked = try_lock_at(known);
    if (!is_locked) watch.refused();
    return {is_locked ? known.home : nullptr, context_, watch};
  }

  /// Locks the next chain of a walk, and shows it to `visit`.
  template <std::invocable<chain&> Visit>
  void visit_next(index_cursor& cursor, Visit visit, site caller = site::current()) {
    const auto hash = static_cast<hash_bits>(cursor.next);
    chain locked = lock(hash, caller);  // NOLINT(misc-const-correctness): some visitors change it
    visit(locked);
    cursor.next = std::uint64_t{hash | ~shape().mask_for(hash)} + 1;
  }

  /// At 3.5 items to six slots, about one item in 25 is in an overflow bucket.
  [[nodiscard]] bool is_crowded(std::uint64_t items) const noexcept {
    return 2 * items > std::uint64_t{7} * bucket_count();
  }

  /// The constant spares a small index from resizing all the time.
  [[nodiscard]] bool is_sparse(std::uint64_t items) const noexcept {
    return (2 * items) + 16 < std::uint64_t{3} * bucket_count();
  }

  /// Takes a few steps towards the size that suits this many items, unless another thread is doing
  /// so. Hold no chain.
  [[ARCLINE_NOINLINE]] void resize_towards(std::size_t items) noexcept {
    const guard lock(std::try_to_lock, resize_lock_, resize_lock_name);
    if (!lock) return;
    // Far more than one write needs, to catch up after a thread was preempted here.
    for (int step = 0; step < 4; ++step) {
      if (!(is_crowded(items) ? try_split() : is_sparse(items) && try_merge())) break;
    }
    prefetch_next_splits();
  }

  /// Shrinks all the way, and gives back free overflow buckets. Hold no chain.
  [[ARCLINE_COLD]] void trim(function_ref<std::size_t()> count_items) noexcept {
    for (bool has_more = true; has_more;) {
      const guard lock(resize_lock_, resize_lock_name);
      const std::size_t items = count_items();
      for (int step = 0; has_more && step < 64; ++step) has_more = is_sparse(items) && try_merge();
    }
    context_.overflow_buckets.trim();
  }

  [[nodiscard]] std::uint32_t bucket_count() const noexcept {
    return bucket_count_.load(std::memory_order_relaxed);
  }

 private:
  static constexpr const char* lock_name = "cache.index";
  static constexpr const char* resize_lock_name = "cache.growth";

  [[nodiscard]] std::uint64_t epoch() const noexcept { return context_.epoch.load(acquire); }

  /// Acquire: the buckets that a shape counts are built and filled.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] index_shape shape() const noexcept {
    return shape_.load(acquire);
  }

  [[nodiscard]] bool try_lock_at(address known) noexcept {
    if (!chain::try_lock(*known.home)) return false;
    if (epoch() == known.epoch) [[likely]] {
      return true;
    }
    chain::unlock(*known.home);
    return false;
  }

  [[ARCLINE_NOINLINE]] bucket* wait_for_home(hash_bits hash, Watch& watch) noexcept {
    for (backoff waiting;; waiting.pause()) {
      if (const address known = address_of(hash); try_lock_at(known)) return known.home;
      watch.waiting();
    }
  }

  /// A split reads the hash of each item in its parent, and those are seldom in the CPU's cache.
  /// Nor is an overflow bucket, so that is fetched a split sooner. Relaxed: all this is a hint, and
  /// what it reads may be gone already. But an overflow bucket that it looks into must be built,
  /// hence the acquire.
  void prefetch_next_splits() const noexcept {
    constexpr auto relaxed = std::memory_order_relaxed;
    const bucket& parent = home_of(shape().next_parent());
    for (const bucket* const each : std::array<const bucket*, 2>{&parent, parent.next()}) {
      if (each == nullptr) break;
      for (const std::atomic<Item>& slot : each->slots) slot.load(relaxed).prefetch_hash();
    }
    prefetch_to_write(
        home_of(index_shape::of(bucket_count() + 1).next_parent()).overflow.load(relaxed));
  }

  bool try_split() noexcept {
    bucket* const added = buckets_.try_append();
    if (added == nullptr) return false;
    chain parent = lock(shape().next_parent());
    chain child(added, context_);
    if (try_move(parent, child, shape().next_child(), bucket_count() + 1)) return true;
    child.close();
    buckets_.shrink_to(bucket_count());
    return false;
  }

  [[ARCLINE_COLD]] bool try_merge() noexcept {
    const index_shape smaller = index_shape::of(bucket_count() - 1);
    {
      chain parent = lock(smaller.next_parent());
      chain child = lock(smaller.next_child());
      if (!try_move(child, parent, smaller.next_child(), bucket_count() - 1)) return false;
      child.close();
    }
    buckets_.shrink_to(bucket_count());
    return true;
  }

  /// Moves the items from hash `first` up, and changes the number of buckets. Without memory it
  /// changes nothing.
  [[ARCLINE_NOINLINE]] bool try_move(chain& from, chain& to, hash_bits first,
                                     std::uint32_t buckets) noexcept {
    const auto moves = [&](Item item) { return item.hash() >= first; };
    bool copied = true;
    from.for_each([&](Item item) {
      if (!copied || !moves(item)) return;
      const auto vacancy = to.vacancy();
      copied = static_cast<bool>(vacancy);
      if (copied) chain::set(vacancy, item.hash(), item);
    });
    if (copied) {
      // Copy, new shape, new epoch, clear. A reader with the old shape has the old epoch too, and
      // sees the new one if it misses an item.
      shape_.store(index_shape::of(buckets), std::memory_order_release);
      bucket_count_.store(buckets, std::memory_order_relaxed);
      context_.next_epoch();
    }
    (copied ? from : to).remove_if(moves);
    return copied;
  }

  std::atomic<index_shape> shape_{index_shape::of(1)};
  segmented_array<bucket> buckets_;
  chain_context context_;
  std::atomic<std::uint32_t> bucket_count_{1};  ///< Relaxed: without the lock, it only steers.
  spinlock resize_lock_;
};

}  // namespace arcline::detail
