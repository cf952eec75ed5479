#pragma once

// Buffers for I/O, and what to fill them with.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include <arcline/platform/mix.hpp>
#include <arcline/platform/pages.hpp>

#include "support/sizes.hpp"

namespace arcline::test {

inline constexpr std::size_t block = 4 * kib;

/// Bytes that are aligned for direct I/O.
class aligned_bytes {
 public:
  explicit aligned_bytes(std::size_t size) : pages_(size) {}

  [[nodiscard]] std::span<std::byte> all() const { return pages_.bytes(); }
  [[nodiscard]] std::span<std::byte> block_at(std::size_t number) const {
    return all().subspan(number * block, block);
  }

 private:
  detail::page_mapping pages_;
};

/// What a file holds at an offset, so that any misplaced byte shows.
inline std::byte pattern_at(std::uint64_t offset) {
  return static_cast<std::byte>(detail::mix(offset / 8) >> (8 * (offset % 8)));
}

inline void fill_with_pattern(std::span<std::byte> bytes, std::uint64_t offset = 0) {
  std::ranges::generate(bytes, [&] { return pattern_at(offset++); });
}

inline bool has_pattern(std::span<const std::byte> bytes, std::uint64_t offset = 0) {
  return std::ranges::all_of(bytes, [&](std::byte each) { return each == pattern_at(offset++); });
}

/// A word at a time, since the sanitizers make bytes slow.
inline std::vector<std::byte> patterned(std::size_t size, std::uint64_t offset = 0) {
  static_assert(std::endian::native == std::endian::little);
  std::vector<std::byte> made(size + 16);
  std::byte* const start = made.data();
  for (std::size_t at = 0; at < size + 8; at += 8) {
    const std::uint64_t word = detail::mix((offset + at) / 8);
    std::memcpy(start + at, &word, sizeof word);
  }
  std::memmove(start, start + (offset % 8), size);
  made.resize(size);
  return made;
}

}  // namespace arcline::test
