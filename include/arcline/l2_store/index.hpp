#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <arcline/l2_store/format.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>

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
      : high_hash_(static_cast<std::uint32_t>(hash >> 32U)),
        low_hash_(static_cast<std::uint16_t>(hash >> 16U)),
        place_((position / l2_format::record_alignment << number_bits) | number) {
    const auto units = static_cast<std::uint32_t>(size / l2_format::record_alignment);
    std::uint32_t shift = 0;
    while (((units - 1) >> shift) >= UINT8_MAX) ++shift;
    size_mantissa_ = static_cast<std::uint8_t>(((units - 1) >> shift) + 1);
    size_shift_ = shift & 0xfU;
    set_state(first);
  }

  static std::uint64_t tag_of(std::uint64_t hash) noexcept { return hash >> 16U; }

  explicit operator bool() const noexcept { return size_mantissa_ != 0; }
  [[nodiscard]] std::uint64_t tag() const noexcept {
    return (std::uint64_t{high_hash_} << 16U) | low_hash_;
  }
  [[nodiscard]] std::uint64_t position() const noexcept {
    return (place_ >> number_bits) * l2_format::record_alignment;
  }
  [[nodiscard]] std::uint32_t number() const noexcept {
    return static_cast<std::uint32_t>(place_ % l2_format::max_segment_entries);
  }
  /// Rounded up, by less than 1%. The record itself has the exact size.
  [[nodiscard]] std::size_t size() const noexcept {
    return (std::size_t{size_mantissa_} << size_shift_) * l2_format::record_alignment;
  }
  [[nodiscard]] l2_state state() const noexcept { return static_cast<l2_state>(state_); }
  [[nodiscard]] bool is_used() const noexcept { return is_used_ != 0; }

  void set_state(l2_state next) noexcept { state_ = static_cast<std::uint8_t>(next) & 3U; }
  void mark_used() noexcept { is_used_ = 1; }

 private:
  static constexpr unsigned number_bits = std::countr_zero(l2_format::max_segment_entries);

  std::uint32_t high_hash_ = 0;
  std::uint16_t low_hash_ = 0;
  std::uint8_t size_mantissa_ = 0;
  std::uint8_t size_shift_ : 4 = 0;
  std::uint8_t state_ : 2 = 0;
  std::uint8_t is_used_ : 1 = 0;
  std::uint64_t place_ = 0;
};
static_assert(sizeof(l2_slot) == 16);

/// A hash table with linear probing, whose slots are in the order of their tags. A search thus ends
/// early even when it is 7/8 full, and resizing is one pass. It stays at least 2/3 full, which
/// makes 24 bytes a record.
class l2_table {
 public:
  [[nodiscard]] std::size_t memory() const noexcept { return slots_.capacity() * sizeof(l2_slot); }

  [[nodiscard]] l2_slot* find(std::uint64_t tag) noexcept {
    const std::size_t at = lower_bound(tag);
    return at < slots_.size() && slots_[at] && slots_[at].tag() == tag ? &slots_[at] : nullptr;
  }

  /// For a tag that it does not have.
  void insert(l2_slot added) {
    if (8 * (count_ + 1) > 7 * homes_) reserve(count_ + 1);
    const std::size_t at = lower_bound(added.tag());
    std::size_t vacant = at;
    while (vacant < slots_.size() && slots_[vacant]) ++vacant;
    if (vacant == slots_.size()) {
      // The last run goes on past the end, and not round to the start.
      slots_.reserve(vacant + 1 + (vacant / 512));
      slots_.resize(slots_.capacity());
    }
    std::copy_backward(slots_.data() + at, slots_.data() + vacant, slots_.data() + vacant + 1);
    slots_[at] = added;
    ++count_;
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

  /// Makes it 3/4 full for that many.
  void reserve(std::size_t count) {
    if (count + (count / 3) > homes_) resize(count + (count / 3));
  }

  /// Without memory it stays as it is.
  void shrink() noexcept {
    const std::size_t homes = count_ + (count_ / 3);
    if (2 * slots_.capacity() <= 3 * count_ || homes >= homes_) return;
    static_cast<void>(succeeds([&] { resize(homes); }));
  }

  void prefetch(std::uint64_t tag) const noexcept {
    prefetch_to_write(slots_.data() + home_of(tag));
  }

 private:
  [[nodiscard]] static std::size_t home_among(std::size_t homes, std::uint64_t tag) noexcept {
    return scale_to(static_cast<std::uint32_t>(tag >> 16U), static_cast<std::uint32_t>(homes));
  }
  [[nodiscard]] std::size_t home_of(std::uint64_t tag) const noexcept {
    return home_among(homes_, tag);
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
    std::vector<l2_slot> next(std::max(homes, place_all([](std::size_t, l2_slot) {})));
    place_all([&](std::size_t at, l2_slot each) { next[at] = each; });
    slots_.swap(next);
    homes_ = homes;
  }

  std::vector<l2_slot> slots_;
  std::size_t homes_ = 0;  ///< The slots at which a search may begin.
  std::size_t count_ = 0;
};

/// L2's index in RAM. Keys that agree in 54 bits of their hashes share a slot, so one of them is
/// not on L2; the key in the record tells which.
///
/// Locking: one lock for each stripe, under which nothing else is taken.
template <complete_policy Policy>
class l2_index : immovable {
 public:
  static constexpr std::size_t bytes_per_entry = 24;

  /// These three take no lock.
  [[nodiscard]] std::size_t size() const noexcept { return size_.load(relaxed); }
  [[nodiscard]] std::uint64_t record_bytes() const noexcept { return record_bytes_.load(relaxed); }
  [[nodiscard]] std::size_t memory() const noexcept { return memory_.load(relaxed); }

  /// Shows `visit` the slot, under its lock. False if there is none.
  bool visit(std::uint64_t hash, std::invocable<l2_slot&> auto visit) noexcept {
    stripe& home = stripe_of(hash);
    const guard lock = lock_of(home);
    l2_slot* const found = home.table.find(l2_slot::tag_of(hash));
    if (found != nullptr) visit(*found);
    return found != nullptr;
  }

  /// False if the hash has a slot already.
  bool insert(std::uint64_t hash, l2_slot added) {
    return change(stripe_of(hash), [&](l2_table& table) {
      if (table.find(added.tag()) != nullptr) return false;
      table.insert(added);
      size_.fetch_add(1, relaxed);
      record_bytes_.fetch_add(added.size(), relaxed);
      return true;
    });
  }

  bool replace_if(std::uint64_t hash, l2_slot next,
                  std::predicate<const l2_slot&> auto is_old) noexcept {
    bool is_replaced = false;
    visit(hash, [&](l2_slot& slot) {
      is_replaced = is_old(slot);
      if (is_replaced)
        record_bytes_.fetch_add(std::uint64_t{next.size()} - std::exchange(slot, next).size(),
                                relaxed);
    });
    return is_replaced;
  }

  bool erase_if(std::uint64_t hash, std::predicate<const l2_slot&> auto doomed) noexcept {
    return change(stripe_of(hash), [&](l2_table& table) {
      l2_slot* const found = table.find(l2_slot::tag_of(hash));
      if (found == nullptr || !doomed(*found)) return false;
      count_out(*found);
      table.erase(*found);
      table.shrink();
      return true;
    });
  }

  /// Reads the whole index, a stripe at a time. `doomed` is also given a hash that finds the slot.
  void erase_if(std::predicate<std::uint64_t, l2_slot&> auto doomed) noexcept {
    for (std::size_t number = 0; number < stripes_.size(); ++number) {
      change(stripes_[number], [&](l2_table& table) {
        table.erase_if([&](l2_slot& each) {
          return doomed((each.tag() << 16U) | number, each) && (count_out(each), true);
        });
        table.shrink();
      });
    }
  }

  // These three are for filling it, before other threads have it.

  void reserve(std::size_t count) {
    for (stripe& each : stripes_) {
      change(each, [&](l2_table& table) { table.reserve(count / stripes_.size()); });
    }
  }
  void prefetch(std::uint64_t hash) noexcept {
    stripe_of(hash).table.prefetch(l2_slot::tag_of(hash));
  }
  void shrink() noexcept {
    for (stripe& each : stripes_) change(each, [](l2_table& table) { table.shrink(); });
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;  // The totals order nothing.

  struct alignas(cache_line_size) stripe {
    typename Policy::lock lock;
    l2_table table;
  };

  stripe& stripe_of(std::uint64_t hash) noexcept { return stripes_[hash % stripes_.size()]; }
  guard<typename Policy::lock> lock_of(stripe& one) noexcept {
    return {one.lock, "l2.index", static_cast<std::size_t>(&one - stripes_.data())};
  }

  decltype(auto) change(stripe& one, std::invocable<l2_table&> auto work) {
    const guard lock = lock_of(one);
    const std::size_t before = one.table.memory();
    const on_exit recount([&] {
      if (one.table.memory() != before) memory_.fetch_add(one.table.memory() - before, relaxed);
    });
    return work(one.table);
  }

  void count_out(const l2_slot& gone) noexcept {
    size_.fetch_sub(1, relaxed);
    record_bytes_.fetch_sub(gone.size(), relaxed);
  }

  std::array<stripe, 64> stripes_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::uint64_t> record_bytes_{0};
  std::atomic<std::size_t> memory_{0};
};

}  // namespace arcline::detail
