#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <limits>

#include <arcline/platform/cache_line.hpp>

namespace arcline::detail {

/// How far a charge may take the weight. In caller mode there is no overflow, and they are one.
enum class ceiling : bool { capacity, overflow };

/// The one capacity, and what is charged to it. A writer reserves weight before its entry goes
/// in, so no write takes the cache past its overflow and no sum wraps.
///
/// Seq_cst unless noted: a charge and a lowering of the capacity each write one field and then
/// read the other, and one of them must notice.
class budget {
 public:
  static constexpr unsigned no_overflow = std::numeric_limits<std::size_t>::digits;

  budget(std::size_t capacity, unsigned overflow_shift) noexcept
      : capacity_(capacity), overflow_shift_(overflow_shift) {}

  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_.load(); }
  void set_capacity(std::size_t capacity) noexcept { capacity_.store(capacity); }

  [[nodiscard]] std::size_t overflow() const noexcept { return overflow_of(capacity()); }

  [[nodiscard]] std::size_t weight() const noexcept { return weight_.load(); }

  /// One thread may erase an entry before its writer has counted it.
  [[nodiscard]] std::size_t entries() const noexcept {
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(0, entries_.load()));
  }

  [[nodiscard]] std::size_t excess() const noexcept {
    const std::size_t charged = weight();
    return charged - std::min(charged, capacity());
  }

  [[nodiscard]] bool try_charge(std::size_t amount, ceiling up_to) noexcept {
    for (std::size_t charged = weight();;) {
      const std::size_t most = limit(up_to);
      if (charged > most || amount > most - charged) return false;
      if (weight_.compare_exchange_weak(charged, charged + amount)) break;
    }
    note_excess();
    return true;
  }

  void settle(std::ptrdiff_t entries_added, std::size_t weight_returned) noexcept {
    // The count goes first, so that it never passes the weight.
    if (entries_added != 0) entries_.fetch_add(entries_added);
    if (weight_returned != 0) weight_.fetch_sub(weight_returned);
  }

  /// Whether pins have kept the cache above its capacity. Every release of a handle asks. Relaxed:
  /// whoever sets it looks at the pins again. A release is missed only if its store is delayed past
  /// that look, and the next release or trim makes up for it.
  [[nodiscard]] bool overdue() const noexcept { return overdue_.load(std::memory_order_relaxed); }

  void set_overdue(bool overdue) noexcept {
    if (overdue_.load() != overdue) overdue_.store(overdue);
  }
  void note_excess() noexcept {
    if (weight() > limit(ceiling::overflow)) set_overdue(true);
  }

 private:
  [[nodiscard]] std::size_t overflow_of(std::size_t capacity) const noexcept {
    return overflow_shift_ < no_overflow ? std::min(capacity >> overflow_shift_, ~capacity) : 0;
  }

  [[nodiscard]] std::size_t limit(ceiling up_to) const noexcept {
    const std::size_t base = capacity();
    return up_to == ceiling::overflow ? base + overflow_of(base) : base;
  }

  alignas(cache_line_size) std::atomic<std::size_t> capacity_;
  unsigned overflow_shift_;
  std::atomic<bool> overdue_{false};
  alignas(cache_line_size) std::atomic<std::size_t> weight_{0};
  std::atomic<std::ptrdiff_t> entries_{0};
};

}  // namespace arcline::detail
