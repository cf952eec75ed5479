#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#include <arcline/platform/cache_line.hpp>

namespace arcline::detail {

/// The one capacity, and what is charged to it. A writer is granted weight before its entry goes
/// in, so no write takes the cache over its capacity and no sum wraps. The weight of a victim
/// passes straight to the newcomer, so a full cache of equal weights only reads these lines.
///
/// Seq_cst unless noted: a grant and a lowering of the capacity each write one field and then
/// read the other, and one of them must notice.
class budget {
 public:
  explicit budget(std::size_t capacity) noexcept : capacity_(capacity) {}

  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_.load(); }
  void set_capacity(std::size_t capacity) noexcept { capacity_.store(capacity); }

  [[nodiscard]] std::size_t weight() const noexcept { return weight_.load(); }

  /// One thread may erase an entry before its writer has counted it.
  [[nodiscard]] std::size_t entries() const noexcept {
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(0, entries_.load()));
  }

  [[nodiscard]] std::size_t excess() const noexcept {
    const std::size_t charged = weight();
    return charged - std::min(charged, capacity());
  }

  [[nodiscard]] bool try_grant(std::size_t amount) noexcept {
    for (std::size_t charged = weight();;) {
      const std::size_t limit = capacity();
      if (charged > limit || amount > limit - charged) return false;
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

  /// Whether pins have kept the cache above a lowered capacity. Every release of a handle asks;
  /// relaxed, since a late answer leaves the work to the next one.
  [[nodiscard]] bool overdue() const noexcept { return overdue_.load(std::memory_order_relaxed); }

  void note_excess() noexcept {
    if (excess() != 0) overdue_.store(true);
  }
  void begin_trim() noexcept {
    if (overdue_.load()) overdue_.store(false);
  }

 private:
  alignas(cache_line_size) std::atomic<std::size_t> capacity_;
  std::atomic<bool> overdue_{false};
  alignas(cache_line_size) std::atomic<std::size_t> weight_{0};
  std::atomic<std::ptrdiff_t> entries_{0};
};

}  // namespace arcline::detail
