#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/segmented_array.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// Both of lazy_arc's ghost lists, as one lossy table of 8-byte records. Each bucket is a queue,
/// newest first. A ghost keeps its place in its list's evictions as a number, so nothing is linked.
/// It lasts until its key returns, or until newer ghosts fill its bucket.
///
/// Only resizing takes a lock, and the records are relaxed: a race loses or repeats one ghost,
/// which can cost a hit but never gives a wrong value. A change of size loses most of them.
class lazy_ghosts {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  /// From the bottom: a fingerprint in 19 bits, the list in 1, whether it has voted in 1, the
  /// list's count of evictions, shifted right to fit, in 15, and the stamp in 28. It is 0 only if
  /// empty. A long scan votes by its mistaken fingerprints, so they must be rare.
  struct ghost {
    explicit operator bool() const noexcept { return bits != 0; }
    [[nodiscard]] arc_list list() const noexcept {
      return static_cast<arc_list>((bits >> list_place) & 1U);
    }

    [[nodiscard]] bool has_voted() const noexcept { return (bits & voted_bit) != 0; }

    [[nodiscard]] std::uint32_t age(std::uint32_t now) const noexcept {
      const auto stamp = static_cast<std::uint32_t>(bits >> stamp_place);
      return ticks_between(now << lost_stamp_bits, stamp << lost_stamp_bits) >> lost_stamp_bits;
    }

    std::uint64_t bits = 0;
  };

  using queue = std::array<std::atomic<std::uint64_t>, fetch_size / sizeof(ghost)>;

  /// `evictions` is the list's count of them. True if an older ghost had to go.
  bool remember(hash_bits hash, arc_list list, std::uint32_t stamp,
                std::uint32_t evictions) noexcept {
    const layout table = current_layout();
    if (table.buckets == 0) return false;
    queue& records = bucket_of(hash, table);
    const bool was_full = records.back().load(relaxed) != 0;
    ARCLINE_UNROLL
    for (std::size_t slot = records.size() - 1; slot > 0; --slot) {
      records[slot].store(records[slot - 1].load(relaxed), relaxed);
    }
    const std::uint64_t order = (evictions >> table.order_shift) & order_mask;
    records.front().store((std::uint64_t{stamp} << stamp_place) | (order << order_place) |
                              (static_cast<unsigned>(list) << list_place) |
                              (hash & fingerprint_mask),
                          relaxed);
    return was_full;
  }

  /// Starts to fetch a hash's bucket, which stays valid. Null if there is no table.
  queue* prefetch(hash_bits hash) const noexcept {
    const layout table = current_layout();
    if (table.buckets == 0) return nullptr;
    queue& records = bucket_of(hash, table);
    prefetch_to_write(&records);
    return &records;
  }

  /// Finds a key's ghost, and removes it.
  static ghost recall(queue* records, hash_bits hash) noexcept {
    return may_hold(records, hash) ? take(*records, hash) : ghost{};
  }

  /// Finds a key's ghost if it has yet to vote, and notes that it now has.
  ghost call_to_vote(hash_bits hash) const noexcept {
    const layout table = current_layout();
    queue* const records = table.buckets == 0 ? nullptr : &bucket_of(hash, table);
    if (!may_hold(records, hash)) return {};
    const auto [slot, found] = find(*records, hash);
    if (!found || found.has_voted()) return {};
    (*records)[slot].store(found.bits | voted_bit, relaxed);
    return found;
  }

  /// How many evictions its list has had since the ghost's, if it has had `evictions` in all.
  [[nodiscard]] std::size_t depth_of(ghost found, std::uint32_t evictions) const noexcept {
    const std::uint32_t shift = current_layout().order_shift;
    const auto order = static_cast<std::uint32_t>(found.bits >> order_place);
    constexpr unsigned spare_bits = 32 - order_bits;
    const std::uint32_t distance =
        ticks_between((evictions >> shift) << spare_bits, order << spare_bits) >> spare_bits;
    return std::size_t{distance} << shift;
  }

  /// Counts a sample of the table, and scales that up.
  [[nodiscard]] std::size_t estimate(arc_list list) const noexcept {
    const std::size_t buckets = current_layout().buckets;
    const std::size_t sampled = std::min<std::size_t>(buckets, 128);
    std::size_t counted = 0;
    for (std::size_t number = 0; number < sampled; ++number) {
      for (const auto& slot : buckets_[number].records) {
        const ghost each{slot.load(relaxed)};
        if (each && each.list() == list) ++counted;
      }
    }
    return sampled == 0 ? 0 : counted * buckets / sampled;
  }

  /// Whether the table is near enough to the size for a cache of this many entries.
  [[nodiscard]] bool suits(std::size_t entries) const noexcept {
    const std::size_t size = current_layout().buckets;
    return buckets_for(entries) <= size + (size / 4) && size <= 2 * buckets_for(entries);
  }

  /// Takes one step, so that no call builds or frees a large table alone.
  void resize_towards(std::size_t entries) noexcept {
    const guard lock(std::try_to_lock, resize_lock_, lock_name);
    if (!lock) return;
    const std::size_t wanted = buckets_for(entries);
    for (std::size_t step = 0; step < growth_step && buckets_.size() < wanted; ++step) {
      bucket* const added = buckets_.try_append();
      if (added == nullptr) return;
      for (auto& slot : added->records) slot.store(0, relaxed);
    }
    if (buckets_.size() < wanted) return;
    shrink_to(buckets_.size() - std::min(buckets_.size() - wanted, shrink_step));
  }

  /// Frees a table that is too large for this many entries.
  void trim(std::size_t entries) noexcept {
    const guard lock(resize_lock_, lock_name);
    if (buckets_.size() > 2 * buckets_for(entries)) shrink_to(buckets_for(entries));
  }

  void clear() noexcept {
    const guard lock(resize_lock_, lock_name);
    shrink_to(0);
  }

 private:
  static constexpr const char* lock_name = "cache.ghosts";
  static constexpr unsigned list_place = 19;
  static constexpr std::uint64_t voted_bit = std::uint64_t{1} << (list_place + 1);
  static constexpr unsigned order_place = list_place + 2;
  static constexpr unsigned order_bits = 15;
  static constexpr std::uint32_t order_mask = (1U << order_bits) - 1;
  static constexpr unsigned stamp_place = order_place + order_bits;
  static constexpr unsigned lost_stamp_bits = stamp_place - 32;
  /// The bottom of a hash, since its top chooses the bucket.
  static constexpr std::uint32_t fingerprint_mask = (1U << list_place) - 1;
  static constexpr std::size_t growth_step = 64;  ///< These two are in buckets.
  static constexpr std::size_t shrink_step = 1024;

  struct alignas(fetch_size) bucket {
    queue records{};
  };

  struct alignas(std::uint64_t) layout {
    std::uint32_t buckets;
    std::uint32_t order_shift;
  };

  /// Room for 2 ghosts an entry.
  static std::size_t buckets_for(std::size_t entries) noexcept { return (entries / 4) + 10; }

  /// Acquire: the buckets that a layout counts are built.
  [[nodiscard]] layout current_layout() const noexcept {
    return layout_.load(std::memory_order_acquire);
  }

  [[nodiscard]] queue& bucket_of(hash_bits hash, layout table) const noexcept {
    return buckets_[scale_to(hash, table.buckets)].records;
  }

  /// Comparing a part of each fingerprint takes fewer steps than `find`.
  static bool may_hold(const queue* records, hash_bits hash) noexcept {
    if (records == nullptr) return false;
    ARCLINE_UNROLL
    for (const auto& slot : *records) {  // NOLINT(readability-use-anyofallof): it is unrolled
      const std::uint64_t bits = slot.load(relaxed);
      if (static_cast<std::uint16_t>(bits) == static_cast<std::uint16_t>(hash)) [[unlikely]] {
        return true;
      }
    }
    return false;
  }

  /// A key's slot and its ghost, which is empty if there is none.
  static std::pair<std::size_t, ghost> find(const queue& records, hash_bits hash) noexcept {
    for (std::size_t slot = 0; slot < records.size(); ++slot) {
      const ghost each{records[slot].load(relaxed)};
      if (((each.bits ^ hash) & fingerprint_mask) == 0) return {slot, each};
    }
    return {0, ghost{}};
  }

  [[ARCLINE_NOINLINE]] static ghost take(queue& records, hash_bits hash) noexcept {
    auto [slot, taken] = find(records, hash);
    if (!taken) return {};
    for (; slot + 1 < records.size(); ++slot) {
      records[slot].store(records[slot + 1].load(relaxed), relaxed);
    }
    records.back().store(0, relaxed);
    return taken;
  }

  /// Puts this many of the buckets to use, and frees the rest.
  void shrink_to(std::size_t size) noexcept {
    // An order then spans at least four times the ghosts that the table holds, either way.
    const auto shift = static_cast<std::uint32_t>(std::bit_width(size >> 9U));
    layout_.store({static_cast<std::uint32_t>(size), std::min(shift, 32 - order_bits)},
                  std::memory_order_release);
    buckets_.shrink_to(size);
  }

  std::atomic<layout> layout_{layout{0, 0}};
  segmented_array<bucket, table_pages::base> buckets_;  ///< Writers prefetch what they need of it.
  spinlock resize_lock_;
};

}  // namespace arcline::detail
