#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/platform/cpu.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

/// A hazard pointer: while it names an entry, that entry is neither evicted nor destroyed.
class hazard_pointer {
 public:
  /// Release: the holder's reads of the value come before its destruction.
  void release() noexcept { entry_.store(nullptr, std::memory_order_release); }

  /// Only the holder writes the count, and the slot's own hand-over orders the holders.
  void count_hit() noexcept {
    hits_.store(hits_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

 private:
  friend class hazard_table;

  /// Seq_cst, against `entry_status::vet` and the clearing of an index slot. The relaxed read
  /// only saves a failing exchange.
  [[gnu::always_inline]] bool try_fill(const void* entry) noexcept {
    const void* vacant = nullptr;
    return entry_.load(std::memory_order_relaxed) == nullptr &&
           entry_.compare_exchange_strong(vacant, entry, std::memory_order_seq_cst,
                                          std::memory_order_relaxed);
  }

  std::atomic<const void*> entry_{nullptr};
  std::atomic<std::uint64_t> hits_{0};
};

/// A line of pin slots for each stripe, so that a pin writes nothing that another thread uses.
class hazard_table {
 public:
  static constexpr std::size_t slots_per_line = 7;
  static constexpr std::size_t max_batch = 64;

  struct claim {
    hazard_pointer* slot = nullptr;  ///< Null if the line is full.
    /// The line's last slot is only lent: its holder takes a counted pin and gives it back. So a
    /// thread that keeps many handles still finds entries without a lock.
    bool lent = false;
  };

  /// The usual case of `fill_slot`: null unless this thread used its line last, and that slot is
  /// free.
  [[nodiscard, gnu::always_inline]] hazard_pointer* fill_first_slot(const void* entry) noexcept {
    const thread_hints& thread = this_thread_hints();
    line& mine = lines_.of(thread);
    const bool filled = mine.last_user.load(std::memory_order_relaxed) == thread.identity &&
                        mine.slots.front().try_fill(entry);
    return filled ? &mine.slots.front() : nullptr;
  }

  /// The entry may already be gone: it is not read here, nor by those who read the slots.
  [[nodiscard, gnu::always_inline]] claim fill_slot(const void* entry) noexcept {
    const thread_hints& thread = this_thread_hints();
    line& mine = lines_.of(thread);
    if (mine.last_user.load(std::memory_order_relaxed) != thread.identity) [[unlikely]] {
      take_over(mine, thread.identity);
    }
    if (mine.slots.front().try_fill(entry)) [[likely]] {
      return {&mine.slots.front(), false};
    }
    return fill_later_slot(mine, entry);
  }

  /// Shows `visit` what each full slot names, which may already be gone.
  void for_each_named(std::invocable<const void*> auto visit) const {
    lines_.for_each([&](const line& each) {
      for (const hazard_pointer& slot : each.slots) {
        // Seq_cst: the other half of `try_fill`. It also acquires `release`.
        if (const void* const named = slot.entry_.load(std::memory_order_seq_cst)) visit(named);
      }
    });
  }

  /// Which of up to `max_batch` entries some slot names, in one reading of the slots.
  template <cache_node Node>
  [[nodiscard]] std::bitset<max_batch> pinned_among(std::span<Node*> batch) const noexcept {
    std::bitset<max_batch> pinned;
    for_each_named([&](const void* named) {
      for (std::size_t at = 0; at < batch.size(); ++at) {
        if (batch[at] == named) pinned[at] = true;
      }
    });
    return pinned;
  }

  /// Relaxed: a count orders nothing.
  [[nodiscard]] std::uint64_t hits() const noexcept {
    std::uint64_t sum = 0;
    lines_.for_each([&](const line& each) {
      for (const hazard_pointer& slot : each.slots)
        sum += slot.hits_.load(std::memory_order_relaxed);
    });
    return sum;
  }

 private:
  struct line {
    std::atomic<std::uint32_t> last_user{0};  ///< Relaxed: only a hint.
    std::array<hazard_pointer, slots_per_line> slots;
  };
  static_assert(sizeof(line) <= cache_line_size);

  [[gnu::noinline]] static void take_over(line& shared, std::uint32_t identity) noexcept {
    if (shared.last_user.exchange(identity, std::memory_order_relaxed) != 0)
      note_stripe_collision();
  }

  [[gnu::noinline]] static claim fill_later_slot(line& mine, const void* entry) noexcept {
    for (hazard_pointer& slot : mine.slots) {
      if (slot.try_fill(entry)) return {&slot, &slot == &mine.slots.back()};
    }
    return {};
  }

  striped<line> lines_;
};

}  // namespace arcline::detail
