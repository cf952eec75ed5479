#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <arcline/cache/expiry/clock.hpp>
#include <arcline/platform/links.hpp>

namespace arcline::detail {

struct timer : unlinkable {
  std::atomic<instant> deadline;
};

/// A hierarchical timing wheel, after Varghese and Lauck. It counts in ticks of half a millisecond,
/// and has a level for each digit of that count. A timer waits at the highest digit in which its
/// tick differs from the present one, and falls due when the present reaches that slot. That may be
/// early, so its owner looks at the deadline, and adds it again if need be: at most once a level.
///
/// A timer leaves by its own `unlink`. There is no lock here.
class timer_wheel {
 public:
  /// A deadline up to this is not worth a timer any more.
  static constexpr instant end_of_tick(instant time) noexcept {
    return std::min(time | ((instant{1} << tick_bits) - 1), never - 1);
  }

  void add(timer& added, instant time) noexcept {
    const std::uint64_t tick = time >> tick_bits;
    if (tick <= present_) {
      due_.push_back(added);
      return;
    }
    const unsigned level =
        (static_cast<unsigned>(std::bit_width(tick ^ present_)) - 1) / digit_bits;
    const std::size_t slot = (tick >> (level * digit_bits)) % slot_count;
    slots_[level][slot].push_back(added);
    occupied_[level] |= std::uint32_t{1} << slot;
  }

  /// However far it goes, it takes a step only for each slot that has had a timer. It never goes
  /// back, and returns the end of the tick that it has reached.
  instant advance(instant now) noexcept {
    const std::uint64_t tick = now >> tick_bits;
    if (tick <= present_) return end_of_tick(present_ << tick_bits);
    for (place first = earliest(); first.start <= now; first = earliest()) {
      due_.splice(due_.end(), slots_[first.level][first.slot]);
      occupied_[first.level] &= occupied_[first.level] - 1;
    }
    present_ = tick;
    return end_of_tick(now);
  }

  /// Null if there is none.
  [[nodiscard]] timer* pop_due() noexcept {
    if (due_.empty()) return nullptr;
    timer* const first = &due_.front();
    due_.pop_front();
    return first;
  }

  /// No timer falls due before this.
  [[nodiscard]] instant next_event() const noexcept { return due_.empty() ? earliest().start : 0; }

 private:
  static constexpr unsigned tick_bits = 19;
  static constexpr unsigned digit_bits = 5;
  static constexpr unsigned level_count = (64 - tick_bits) / digit_bits;
  static constexpr std::size_t slot_count = std::size_t{1} << digit_bits;
  static_assert(tick_bits + (level_count * digit_bits) == 64);

  struct place {
    instant start = never;
    unsigned level = 0;
    unsigned slot = 0;
  };

  /// Every slot of a level comes before any of the next level.
  [[nodiscard]] place earliest() const noexcept {
    for (unsigned level = 0; level < level_count; ++level) {
      if (occupied_[level] == 0) continue;
      const auto slot = static_cast<unsigned>(std::countr_zero(occupied_[level]));
      const unsigned shift = level * digit_bits;
      const std::uint64_t higher_digits = (present_ >> shift) & ~(std::uint64_t{slot_count} - 1);
      return {(higher_digits | slot) << (shift + tick_bits), level, slot};
    }
    return {};
  }

  std::uint64_t present_ = 0;
  /// A bit for each slot. It stays set when the slot's timers unlink themselves.
  std::array<std::uint32_t, level_count> occupied_{};
  unlinkable_list<timer> due_;
  std::array<std::array<unlinkable_list<timer>, slot_count>, level_count> slots_;
};

}  // namespace arcline::detail
