#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include <arcline/l2_store/format.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/mix.hpp>

namespace arcline::detail {

enum class l2_state : std::uint8_t {
  unwritten,  ///< It is in the batch that is being gathered or written.
  listed,     ///< It can be read, and the file's index has it.
  damaged,    ///< A read of it failed. It stays, since the file's index must still be told.
  moving,     ///< It can be read, but its segment has been freed, and it is about to be copied.
};

/// What RAM knows of a record: part of its key's hash, and where it is.
class l2_slot {
 public:
  l2_slot() = default;

  /// `number` is that of its entry in its segment.
  l2_slot(std::uint64_t hash, std::uint64_t position, std::size_t size, std::uint32_t number,
          l2_state first) noexcept
      : word_((hash & ~low_bits) | size_code_of(size) |
              (static_cast<std::uint64_t>(first) << state_shift)),
        place_((position / l2_format::record_alignment << number_bits) | number) {}

  static std::uint64_t tag_of(std::uint64_t hash) noexcept { return hash >> 16U; }

  explicit operator bool() const noexcept { return word_ != 0; }
  [[nodiscard]] std::uint64_t tag() const noexcept { return tag_of(word_); }
  [[nodiscard]] std::uint64_t position() const noexcept {
    return (place_ >> number_bits) * l2_format::record_alignment;
  }
  [[nodiscard]] std::uint32_t number() const noexcept {
    return static_cast<std::uint32_t>(place_ % l2_format::max_segment_entries);
  }
  /// Rounded up, by less than 1%. The record itself has the exact size.
  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>((word_ & 0xffU) << ((word_ >> 8U) & 0xfU)) *
           l2_format::record_alignment;
  }
  [[nodiscard]] l2_state state() const noexcept {
    return static_cast<l2_state>((word_ >> state_shift) & 3U);
  }
  [[nodiscard]] bool is_used() const noexcept { return (word_ & used_bit) != 0; }

  void set_state(l2_state next) noexcept {
    word_ = (word_ & ~(std::uint64_t{3} << state_shift)) |
            (static_cast<std::uint64_t>(next) << state_shift);
  }
  void mark_used() noexcept { word_ |= used_bit; }
  void mark_unused() noexcept { word_ &= ~used_bit; }

 private:
  static constexpr unsigned number_bits = std::countr_zero(l2_format::max_segment_entries);
  static constexpr std::uint64_t low_bits = 0xffff;
  static constexpr unsigned state_shift = 12;
  static constexpr std::uint64_t used_bit = 1U << 14U;

  /// A byte that is not 0, and above it four bits that say how far to shift that.
  static std::uint64_t size_code_of(std::size_t size) noexcept {
    const std::uint64_t last_unit = (size / l2_format::record_alignment) - 1;
    std::uint64_t shift = 0;
    while ((last_unit >> shift) >= 0xffU) ++shift;
    return (shift << 8U) | ((last_unit >> shift) + 1);
  }

  std::uint64_t word_ = 0;  ///< From the top: the tag, the used bit, the state and the size.
  std::uint64_t place_ = 0;
};
static_assert(sizeof(l2_slot) == 16);

/// A hash table with linear probing, whose slots are in the order of their tags. A search thus ends
/// early even when it is 7/8 full, and resizing is one pass. It stays at least 2/3 full, which
/// makes 24 bytes a record.
class l2_table {
 public:
  l2_table() = default;

  /// Of slots with one tag, it keeps the first, and shows `refuse` the others. It reuses the
  /// vector's memory if that suits. `scratch` only spares an allocation for each call.
  l2_table(std::vector<l2_slot> slots, std::vector<l2_slot>& scratch,
           std::invocable<const l2_slot&> auto refuse)
      : homes_(homes_for(slots.size())) {
    // In order, each goes at the end, with no search whose branches the CPU would mispredict.
    sort_by_byte(slots, 24, scratch);
    sort_by_byte(scratch, 32, slots);
    sort_by_byte(slots, 40, scratch);
    if (2 * slots.capacity() <= 3 * slots.size()) slots_ = std::move(slots);
    slots_.assign(std::max(with_margin(homes_), slots_.capacity()), {});

    std::vector<l2_slot> out_of_order;
    std::size_t end = 0;
    for (const l2_slot& each : scratch) {
      const std::size_t at = std::max(end, home_of(each.tag()));
      if (at == slots_.size() || (end != 0 && each.tag() <= slots_[end - 1].tag())) {
        out_of_order.push_back(each);
        continue;
      }
      slots_[at] = each;
      end = at + 1;
    }
    count_ = scratch.size() - out_of_order.size();
    for (const l2_slot& each : out_of_order) {
      if (!insert(each)) refuse(each);
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return count_; }
  [[nodiscard]] std::size_t memory() const noexcept { return slots_.capacity() * sizeof(l2_slot); }

  [[nodiscard]] l2_slot* find(std::uint64_t tag) noexcept {
    const std::size_t at = lower_bound(tag);
    return has_at(at, tag) ? &slots_[at] : nullptr;
  }

  /// False if it has the tag already.
  bool insert(l2_slot added) {
    if (8 * (count_ + 1) > 7 * homes_ && homes_for(count_ + 1) > homes_)
      resize(homes_for(count_ + 1));
    const std::size_t at = lower_bound(added.tag());
    if (has_at(at, added.tag())) return false;
    std::size_t vacant = at;
    while (vacant < slots_.size() && slots_[vacant]) ++vacant;
    if (vacant == slots_.size()) {
      slots_.reserve(with_margin(vacant + 1));
      slots_.resize(slots_.capacity());
    }
    std::copy_backward(slots_.data() + at, slots_.data() + vacant, slots_.data() + vacant + 1);
    slots_[at] = added;
    ++count_;
    return true;
  }

  /// Call `shrink` afterwards.
  void erase(l2_slot& gone) noexcept {
    auto at = static_cast<std::size_t>(&gone - slots_.data());
    for (; at + 1 < slots_.size() && slots_[at + 1] && home_of(slots_[at + 1].tag()) <= at; ++at) {
      slots_[at] = slots_[at + 1];
    }
    slots_[at] = {};
    --count_;
  }

  void erase_if(std::predicate<l2_slot&> auto doomed) noexcept {
    for (l2_slot& each : slots_) {
      while (each && doomed(each)) erase(each);
    }
  }

  void for_each(std::invocable<l2_slot&> auto visit) {
    for (auto& each : slots_) {
      if (each) visit(each);
    }
  }

  /// Without memory it stays as it is.
  void shrink() noexcept {
    if (2 * slots_.capacity() <= 3 * count_ || homes_for(count_) >= homes_) return;
    static_cast<void>(succeeds([&] { resize(homes_for(count_)); }));
  }

 private:
  /// A pass of a radix sort, by that byte of the tag.
  static void sort_by_byte(const std::vector<l2_slot>& from, unsigned shift,
                           std::vector<l2_slot>& to) {
    std::array<std::size_t, 256> places{};
    for (const l2_slot& each : from) ++places[(each.tag() >> shift) & 0xffU];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), std::size_t{0});
    to.resize(from.size());
    for (const l2_slot& each : from) to[places[(each.tag() >> shift) & 0xffU]++] = each;
  }

  /// It is then 3/4 full.
  [[nodiscard]] static std::size_t homes_for(std::size_t count) noexcept {
    return count + (count / 3);
  }

  /// The last run goes on past the last home, and not round to the first.
  [[nodiscard]] static std::size_t with_margin(std::size_t slots) noexcept {
    return slots + (slots / 128);
  }

  [[nodiscard]] static std::size_t home_among(std::size_t homes, std::uint64_t tag) noexcept {
    return scale_to(static_cast<std::uint32_t>(tag >> 16U), static_cast<std::uint32_t>(homes));
  }
  [[nodiscard]] std::size_t home_of(std::uint64_t tag) const noexcept {
    return home_among(homes_, tag);
  }

  [[nodiscard]] bool has_at(std::size_t at, std::uint64_t tag) const noexcept {
    return at < slots_.size() && slots_[at] && slots_[at].tag() == tag;
  }

  [[nodiscard]] std::size_t lower_bound(std::uint64_t tag) const noexcept {
    std::size_t at = home_of(tag);
    while (at < slots_.size() && slots_[at] && slots_[at].tag() < tag) ++at;
    return at;
  }

  void resize(std::size_t homes) {
    const auto place_all = [&](std::invocable<std::size_t, l2_slot> auto place) {
      std::size_t end = 0;
      for (const l2_slot& each : slots_) {
        if (!each) continue;
        end = std::max(end, home_among(homes, each.tag())) + 1;
        place(end - 1, each);
      }
      return end;
    };
    std::vector<l2_slot> next(std::max(with_margin(homes), place_all([](std::size_t, l2_slot) {})));
    place_all([&](std::size_t at, l2_slot each) { next[at] = each; });
    slots_.swap(next);
    homes_ = homes;
  }

  std::vector<l2_slot> slots_;
  std::size_t homes_ = 0;  ///< The slots at which a search may begin.
  std::size_t count_ = 0;
};

}  // namespace arcline::detail
