#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// What the index holds: one word that knows its hash, and is false when empty.
template <class Item>
concept indexable = std::is_trivially_copyable_v<Item> && requires(const Item item) {
  { item.hash() } noexcept -> std::same_as<hash_bits>;
  item.prefetch_hash();
  static_cast<bool>(item);
  item.operator==(item);  // Not `==`, whose lookup would need the value type to be complete.
};

/// An entry, or the load that will make one.
template <class Entry, class Load>
class index_item {
 public:
  index_item() = default;
  explicit index_item(Entry& entry) noexcept
      : bits_(reinterpret_cast<std::uintptr_t>(&entry) + entry_bit) {}
  explicit index_item(Load& load) noexcept : bits_(reinterpret_cast<std::uintptr_t>(&load)) {}

  explicit operator bool() const noexcept { return bits_ != 0; }
  bool operator==(const index_item&) const = default;

  // NOLINTBEGIN(performance-no-int-to-ptr): the low bit says which kind it is
  [[nodiscard]] Entry* entry() const noexcept {
    return is_entry() ? not_null(reinterpret_cast<Entry*>(bits_ - entry_bit)) : nullptr;
  }
  [[nodiscard]] Load* load() const noexcept {
    return is_entry() ? nullptr : reinterpret_cast<Load*>(bits_);
  }
  // NOLINTEND(performance-no-int-to-ptr)

  [[nodiscard]] hash_bits hash() const noexcept {
    return is_entry() ? entry()->hash : load()->hash;
  }
  void prefetch_hash() const noexcept {
    if (const Entry* const held = entry()) prefetch_to_read(&held->hash);
  }

 private:
  static constexpr std::uintptr_t entry_bit = 1;

  [[nodiscard]] bool is_entry() const noexcept { return (bits_ & entry_bit) != 0; }

  std::uintptr_t bits_ = 0;
};

}  // namespace arcline::detail
