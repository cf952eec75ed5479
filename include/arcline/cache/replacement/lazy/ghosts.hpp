#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/replacement/lazy/rules.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/segmented_array.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// Both of lazy_arc's ghost lists, as one lossy table of 8-byte records. Each bucket is a queue,
/// newest first. A ghost keeps its place in its list's evictions as a number, so nothing is linked
/// and nothing needs removing when it expires.
///
/// It takes no lock, and its records are relaxed: a race loses or repeats one ghost, which can
/// cost a hit but never gives a wrong value. The table is built at the first eviction, for the
/// entries that there are then; when they outgrow it, it is extended and starts afresh.
class lazy_ghosts {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  struct ghost {
    [[nodiscard]] std::uint32_t age(std::uint32_t now) const noexcept {
      return ticks_between(now << lost_stamp_bits, stamp << lost_stamp_bits) >> lost_stamp_bits;
    }

    arc_list list;
    std::uint32_t stamp;          ///< Less its top bits.
    std::size_t evictions_since;  ///< From the same list.
  };

  /// `entries` is the size of the cache; `batch` is how far the counts of evictions may lag.
  [[gnu::flatten]] void remember(hash_bits hash, arc_list list, std::uint32_t stamp,
                                 std::size_t entries, std::uint32_t batch) noexcept {
    if (buckets_for(entries) > size() + (size() / 4)) extend_towards(buckets_for(entries));
    const layout table = current_layout();
    if (table.buckets == 0) return;
    const std::uint32_t evictions = evictions_from(list).tick(batch);

    auto& records = bucket_of(hash, table);
    if (records.back().load(relaxed) != 0) counts_.add(event::dropped);
#pragma GCC unroll 8
    for (std::size_t slot = records.size() - 1; slot > 0; --slot) {
      records[slot].store(records[slot - 1].load(relaxed), relaxed);
    }
    records.front().store(record(hash, list, evictions >> table.order_shift, stamp).bits, relaxed);
  }

  /// Finds a key's ghost, and removes it.
  std::optional<ghost> recall(hash_bits hash, std::size_t entries) noexcept {
    const layout table = current_layout();
    if (table.buckets == 0) return std::nullopt;
    auto& records = bucket_of(hash, table);
#pragma GCC unroll 8
    for (std::size_t slot = 0; slot < records.size(); ++slot) {
      const record held(records[slot].load(relaxed));
      if (held.may_be(hash)) [[unlikely]] {
        close_gap(records, slot);
        return if_alive(held, table, entries);
      }
    }
    return std::nullopt;
  }

  [[gnu::always_inline]] void prefetch_bucket(hash_bits hash) const noexcept {
    if (const layout table = current_layout(); table.buckets != 0)
      prefetch_to_write(&bucket_of(hash, table));
  }

  /// Counts a sample of the table, and scales that up.
  [[nodiscard]] std::size_t estimate(arc_list list, std::size_t entries) noexcept {
    const layout table = current_layout();
    const std::size_t sampled = std::min<std::size_t>(table.buckets, 128);
    const std::size_t lifetime = lazy_rules::ghost_lifetime(list, entries);
    const std::uint16_t now = order_now(list, table);
    std::size_t alive = 0;
    for (std::size_t number = 0; number < sampled; ++number) {
      for (const auto& slot : buckets_[number].records) {
        const record held(slot.load(relaxed));
        const std::size_t since = held.evictions_until(now, table.order_shift);
        if (held.bits != 0 && held.list() == list && since < lifetime) ++alive;
      }
    }
    return sampled == 0 ? 0 : std::min(lifetime, alive * table.buckets / sampled);
  }

  /// Ghosts that were overwritten, or were found to have expired.
  [[nodiscard]] std::uint64_t dropped() const noexcept { return counts_.total(event::dropped); }

  void clear() noexcept {
    for (std::size_t number = size(); number-- > 0;) {
      for (auto& slot : buckets_[number].records) slot.store(0, relaxed);
    }
  }

 private:
  enum class event : std::uint8_t { dropped, count };

  static constexpr unsigned order_place = 20;
  static constexpr unsigned stamp_place = order_place + 16;
  static constexpr unsigned lost_stamp_bits = stamp_place - 32;
  static constexpr std::uint32_t print_mask = (1U << order_place) - 2;

  /// From the bottom: the list in 1 bit, a fingerprint in 19, the list's count of evictions,
  /// shifted right to fit, in 16, and the stamp in 28. It is 0 only if empty. A long scan votes by
  /// its mistaken fingerprints, so they must be rare.
  struct record {
    explicit record(std::uint64_t stored) noexcept : bits(stored) {}
    record(hash_bits hash, arc_list list, std::uint32_t order, std::uint32_t stamp) noexcept
        : bits((std::uint64_t{stamp} << stamp_place) |
               (std::uint64_t{order & 0xffffU} << order_place) | print_of(hash) |
               static_cast<unsigned>(list)) {}

    [[nodiscard]] bool may_be(hash_bits hash) const noexcept {
      return (bits & print_mask) == print_of(hash);
    }
    [[nodiscard]] arc_list list() const noexcept { return static_cast<arc_list>(bits & 1U); }
    [[nodiscard]] std::uint32_t stamp() const noexcept {
      return static_cast<std::uint32_t>(bits >> stamp_place);
    }
    [[nodiscard]] std::size_t evictions_until(std::uint16_t now,
                                              std::uint32_t order_shift) const noexcept {
      return std::size_t{ticks_between(now, static_cast<std::uint16_t>(bits >> order_place))}
             << order_shift;
    }

    std::uint64_t bits;
  };

  using queue = std::array<std::atomic<std::uint64_t>, fetch_size / sizeof(record)>;

  struct alignas(fetch_size) bucket {
    queue records{};
  };

  struct alignas(std::uint64_t) layout {
    std::uint32_t buckets;
    std::uint32_t order_shift;
  };

  /// A page's worth for each eviction, so that no call builds a large table alone.
  static constexpr std::size_t buckets_per_step = 64;

  /// Room for the 2 ghosts an entry that the rules allow.
  static std::size_t buckets_for(std::size_t entries) noexcept { return (entries / 4) + 10; }

  /// From the bottom of the hash; the top chooses the bucket. Even, and never 0.
  static unsigned print_of(hash_bits hash) noexcept { return std::max(hash & print_mask, 2U); }

  /// Acquire: the buckets that a layout counts are built.
  [[nodiscard]] layout current_layout() const noexcept {
    return layout_.load(std::memory_order_acquire);
  }
  [[nodiscard]] std::size_t size() const noexcept { return current_layout().buckets; }

  [[nodiscard]] queue& bucket_of(hash_bits hash, layout table) const noexcept {
    return buckets_[scale_to(hash, table.buckets)].records;
  }

  static void close_gap(queue& records, std::size_t slot) noexcept {
    for (; slot + 1 < records.size(); ++slot) {
      records[slot].store(records[slot + 1].load(relaxed), relaxed);
    }
    records.back().store(0, relaxed);
  }

  std::optional<ghost> if_alive(record held, layout table, std::size_t entries) noexcept {
    const arc_list list = held.list();
    const std::size_t since = held.evictions_until(order_now(list, table), table.order_shift);
    if (since < lazy_rules::ghost_lifetime(list, entries)) return ghost{list, held.stamp(), since};
    counts_.add(event::dropped);
    return std::nullopt;
  }

  batched_clock& evictions_from(arc_list list) noexcept {
    return evictions_[static_cast<std::size_t>(list)];
  }
  std::uint16_t order_now(arc_list list, layout table) noexcept {
    return static_cast<std::uint16_t>(evictions_from(list).now() >> table.order_shift);
  }

  [[gnu::noinline]] void extend_towards(std::size_t wanted) noexcept {
    const guard lock(std::try_to_lock, growth_lock_, "cache.ghosts");
    if (!lock) return;
    for (std::size_t step = 0; step < buckets_per_step && buckets_.size() < wanted; ++step) {
      if (buckets_.try_append() == nullptr) return;
    }
    if (buckets_.size() < wanted) return;
    // The 16 bits of an order then span at least five lifetimes either way.
    const auto built = static_cast<std::uint32_t>(buckets_.size());
    const auto shift = static_cast<std::uint32_t>(std::bit_width(built >> 10U));
    layout_.store({built, std::min(shift, 16U)}, std::memory_order_release);
  }

  std::atomic<layout> layout_{layout{0, 0}};
  segmented_array<bucket> buckets_;
  spinlock growth_lock_;
  std::array<batched_clock, 2> evictions_;
  striped_counters<event> counts_;
};

}  // namespace arcline::detail
