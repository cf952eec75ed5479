#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include <arcline/file_cache/block_list.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// Tells a block's reuse from a walk through it in small steps: until a call comes back to bytes
/// that earlier ones have spanned, they all are its first use. From then on nothing here is
/// written. Relaxed, with no exchange: a race miscounts one use.
class footprint {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  explicit footprint(extent first) noexcept : begin_(first.begin), end_(first.end) {}

  [[nodiscard]] extent spanned() const noexcept {
    return {begin_.load(relaxed), end_.load(relaxed)};
  }

  [[nodiscard]] bool is_reused() const noexcept { return spanned() == everything; }

  /// Records a call, and says whether it is a reuse.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] bool revisits(extent part) noexcept {
    const extent before = spanned();
    if (before == everything) [[likely]] {
      return true;
    }
    const bool is_reuse = before.begin <= part.begin && part.end <= before.end;
    begin_.store(is_reuse ? everything.begin : std::min(before.begin, part.begin), relaxed);
    end_.store(is_reuse ? everything.end : std::max(before.end, part.end), relaxed);
    return is_reuse;
  }

 private:
  static constexpr extent everything{0, std::numeric_limits<std::uint32_t>::max()};

  std::atomic<std::uint32_t> begin_;
  std::atomic<std::uint32_t> end_;
};

/// One version of one block. Its bytes never change: a write makes another. Only a file's last
/// block is short.
template <std::movable Buffer>
class cached_block {
 public:
  /// A block, and another buffer that has its bytes.
  struct relocation {
    const cached_block* block;
    Buffer* copy;
  };

  explicit cached_block(relocation moved) noexcept
      : cached_block(std::move(*moved.copy), moved.block->length_, moved.block->use.spanned(),
                     moved.block->listed_.list(), moved.block->listed_.block()) {}

  cached_block(Buffer&& filled, std::uint32_t length, extent used,
               const std::shared_ptr<block_list>& of_file, std::uint64_t number) noexcept
      : use(used),
        length_(length),
        data_(filled.data()),
        buffer_(std::move(filled)),
        listed_(of_file, number) {}

  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return {data_, length_}; }
  [[nodiscard]] const std::shared_ptr<block_list>& of_file() const noexcept {
    return listed_.list();
  }
  [[nodiscard]] l2_file_state& on_l2() const noexcept { return of_file()->on_l2; }

  mutable footprint use;
  mutable std::uint32_t on_l2_in_epoch = 0;  ///< The feed's own note, which spares it a search.

 private:
  std::uint32_t length_;
  const std::byte* data_;  ///< The buffer's handle would take one more cache miss to tell.
  Buffer buffer_;
  block_list::member listed_;
};

}  // namespace arcline::detail
