#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>
#include <vector>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/memory.hpp>
#include <arcline/platform/pages.hpp>

namespace arcline::detail {

/// In bytes. It bounds a pool's `buffer_size` too.
inline constexpr std::size_t max_block_size = std::size_t{1} << 30U;

/// Direct I/O wants a device's sector size, which is between these.
inline constexpr std::size_t least_block_alignment = 512;
inline constexpr std::size_t most_block_alignment = 4096;

/// The distance between blocks. A block cannot hold a sector that is larger than itself.
constexpr std::size_t block_stride(std::size_t block_size) noexcept {
  const std::size_t alignment =
      std::clamp(std::bit_ceil(block_size), least_block_alignment, most_block_alignment);
  return (block_size + alignment - 1) / alignment * alignment;
}

/// A block's links lie outside it, so that a free block can be poisoned whole or given back.
template <list_policy List>
struct alignas(fetch_size) block_header : multilist_hook<List> {
  std::byte* start = nullptr;
};

/// One mapping, carved into blocks that all begin poisoned.
template <list_policy List>
class slab {
 public:
  slab(std::size_t blocks, std::size_t stride, inheritance inherit = inheritance::zero)
      : pages_(blocks * stride, inherit), headers_(blocks) {
    for (std::size_t number = 0; number < blocks; ++number) {
      headers_[number].start = &pages_.bytes()[number * stride];
    }
    poison(pages_.bytes().data(), pages_.bytes().size());
  }

  [[nodiscard]] page_mapping& pages() noexcept { return pages_; }
  [[nodiscard]] std::span<block_header<List>> headers() noexcept { return headers_; }
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return pages_.bytes(); }

 private:
  page_mapping pages_;
  std::vector<block_header<List>> headers_;
};

}  // namespace arcline::detail
