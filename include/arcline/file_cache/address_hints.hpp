#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <arcline/block_arena/slab.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/pages.hpp>

namespace arcline::detail {

/// Guesses where a block's bytes are, so that they are on their way while the cache looks it up.
/// In a large cache the index, the entry and the bytes would be three waits for memory in a row.
/// A guess is only ever prefetched, so a wrong one does no harm, and all is relaxed.
class address_hints {
 public:
  explicit address_hints(std::size_t blocks)
      : bits_(static_cast<unsigned>(
                  std::bit_width(std::clamp<std::size_t>(blocks, 256, max_blocks))) +
              1),
        table_(sizeof(hint) << bits_) {}

  void note(block_key key, const std::byte* bytes) noexcept {
    const auto distance =
        static_cast<std::intptr_t>(reinterpret_cast<std::uintptr_t>(bytes) - anchor());
    hint_for(key).store(static_cast<hint>(distance / unit), std::memory_order_relaxed);
  }

  /// More lines than these were measured to gain nothing.
  [[ARCLINE_ALWAYS_INLINE]] void prefetch(block_key key, extent part) const noexcept {
    const std::intptr_t distance = hint_for(key).load(std::memory_order_relaxed) * unit;
    const std::uintptr_t start = anchor() + static_cast<std::uintptr_t>(distance) + part.begin;
    for (const std::size_t at : {std::size_t{0}, fetch_size, usual_page_size}) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it is a guess, and may point at nothing
      if (at < part.size()) prefetch_to_read(reinterpret_cast<const void*>(start + at));
    }
  }

 private:
  /// A distance from the table, in units of the least alignment of a block: it reaches 1 TiB.
  using hint = std::int32_t;
  static constexpr std::intptr_t unit = least_block_alignment;
  static constexpr std::size_t usual_page_size = 4096;
  static constexpr std::size_t max_blocks = std::size_t{1} << 25U;

  [[nodiscard]] std::uintptr_t anchor() const noexcept {
    return reinterpret_cast<std::uintptr_t>(table_.bytes().data());
  }

  /// A file's blocks lie in a row, and the golden ratio spreads the rows evenly.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] std::atomic_ref<hint> hint_for(
      block_key key) const noexcept {
    const std::uint64_t place = ((key.file * golden_step) >> (64 - bits_)) + key.block;
    return std::atomic_ref(
        reinterpret_cast<hint*>(table_.bytes().data())[place & ((std::uint64_t{1} << bits_) - 1)]);
  }

  unsigned bits_;
  page_mapping table_;
};

}  // namespace arcline::detail
