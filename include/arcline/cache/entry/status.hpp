#pragma once

#include <atomic>
#include <cassert>
#include <cstdint>
#include <stdexcept>

#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

/// The word in which an entry's readers, its evictor and its last owner meet. An entry is pinned by
/// a hazard pointer or by the count in this word, which also has these flags:
///
///   evictable  no hazard pointer named it when they were last read, and none has done so since
///   parked     it left its list because of counted pins; the last of them puts it back
///   removed    it is out of the cache, or never got in
///   orphaned   removed, and no hazard pointer names it; the last counted pin destroys it
///   weighed    a weight is stored in front of it (never changes)
///
/// A reader sets a hazard pointer and then reads this word; an evictor sets `evictable` and then
/// reads the hazard pointers. All four are seq_cst, so either the evictor finds the pointer, or the
/// reader finds the flag and clears it. That lets one scan of the pointers serve many evictions.
class entry_status {
 public:
  /// Leaves room in the count for threads that pass the check together.
  static constexpr std::uint32_t max_pins = 100'000'000;

  enum class after_unpin : std::uint8_t { still_pinned, nothing, unpark_first, destroy };

  explicit entry_status(bool has_weight) noexcept : word_(has_weight ? weighed : 0) {}

  [[nodiscard]] bool is_weighed() const noexcept { return (peek() & weighed) != 0; }
  [[nodiscard]] bool is_evictable() const noexcept { return (peek() & evictable) != 0; }
  [[nodiscard]] bool is_removed() const noexcept { return (peek() & removed) != 0; }
  [[nodiscard]] std::uint32_t counted_pins() const noexcept { return peek() / one_pin; }

  /// Either of these follows the setting of a hazard pointer. If the first is true, the pointer
  /// protects the entry. The second is false only if the entry left before that.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] bool is_plain() const noexcept {
    return (word_.load(std::memory_order_seq_cst) & (evictable | removed)) == 0;
  }
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] bool confirm_hazard() noexcept {
    if (is_plain()) [[likely]] {
      return true;
    }
    return (word_.fetch_and(~evictable, std::memory_order_seq_cst) & removed) == 0;
  }

  /// The caller already keeps the entry alive, by a pin or a lock, so relaxed is enough.
  void add_pin() {
    if (counted_pins() >= max_pins) [[unlikely]] {
      refuse_pin();
    }
    add_unchecked_pin();
  }

  /// For the cache's own pins, which are few.
  void add_unchecked_pin() noexcept { word_.fetch_add(one_pin, std::memory_order_relaxed); }

  /// With `unpark_first` the pin is still held, so that the entry survives being put back.
  [[nodiscard]] after_unpin drop_pin() noexcept {
    for (std::uint32_t word = peek();;) {
      assert(word >= one_pin);
      const bool last = word < 2 * one_pin;
      if (last && (word & parked) != 0) return after_unpin::unpark_first;
      // Each holder releases its reads of the value; whoever destroys it acquires them all.
      if (word_.compare_exchange_weak(word, word - one_pin, std::memory_order_acq_rel,
                                      std::memory_order_relaxed)) {
        if (!last) return after_unpin::still_pinned;
        return (word & orphaned) != 0 ? after_unpin::destroy : after_unpin::nothing;
      }
    }
  }

  // The next five are called under the lock of the entry's sublist, while it has one. That lock
  // orders the lists, so relaxed is enough unless noted; the first is seq_cst, as explained above.

  void set_evictable() noexcept { word_.fetch_or(evictable, std::memory_order_seq_cst); }
  void clear_evictable() noexcept { word_.fetch_and(~evictable, std::memory_order_relaxed); }
  void unpark() noexcept { word_.fetch_and(~parked, std::memory_order_relaxed); }

  [[nodiscard]] bool try_park() noexcept {
    for (std::uint32_t word = peek(); word >= one_pin;) {
      if (word_.compare_exchange_weak(word, word | parked, std::memory_order_relaxed)) return true;
    }
    return false;
  }

  /// Succeeds only while the entry has no pin of either kind. Acquire: a counted pin may have come
  /// and gone since the scan, and its holder's use of the value comes before the listener's.
  [[nodiscard]] bool try_evict() noexcept {
    std::uint32_t word = (peek() & weighed) | evictable;
    return word_.compare_exchange_strong(word, word | removed, std::memory_order_acquire,
                                         std::memory_order_relaxed);
  }

  /// Relaxed: the index decides what a lookup finds, and this only informs handles.
  void mark_removed() noexcept { word_.fetch_or(removed, std::memory_order_relaxed); }

  /// Gives up the cache's own claim. True if the caller must destroy the entry. Ordered as
  /// `drop_pin` is.
  [[nodiscard]] bool orphan() noexcept {
    assert(is_removed());
    // No pin can be added to an entry that has none and cannot be found.
    if (word_.load(std::memory_order_acquire) < one_pin) return true;
    return word_.fetch_or(orphaned, std::memory_order_acq_rel) < one_pin;
  }

  /// For an entry that no other thread has seen: its one owner is now a counted pin.
  void hand_out_uncached() noexcept {
    word_.store(peek() | removed | orphaned | one_pin, std::memory_order_relaxed);
  }

 private:
  static constexpr std::uint32_t evictable = 1U << 0U;
  static constexpr std::uint32_t parked = 1U << 1U;
  static constexpr std::uint32_t removed = 1U << 2U;
  static constexpr std::uint32_t orphaned = 1U << 3U;
  static constexpr std::uint32_t weighed = 1U << 4U;
  static constexpr std::uint32_t one_pin = 1U << 5U;

  [[noreturn, ARCLINE_NOINLINE]] static void refuse_pin() {
    raise(std::length_error("arcline: one entry may have at most 100,000,000 handles"));
  }

  /// Relaxed: an exchange checks it again before an entry is parked, evicted or destroyed. For the
  /// rest, a stale reading is no worse than one that is outdated as soon as it is made.
  [[nodiscard]] std::uint32_t peek() const noexcept {
    return word_.load(std::memory_order_relaxed);
  }

  std::atomic<std::uint32_t> word_;
};

}  // namespace arcline::detail
