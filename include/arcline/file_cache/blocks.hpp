#pragma once

// How files are cut into blocks.

#include <algorithm>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>

#include <arcline/platform/bytes.hpp>
#include <arcline/platform/mix.hpp>

namespace arcline::detail {

/// Counted from 1, and never reused.
using file_number = std::uint64_t;

struct block_key {
  file_number file = 0;
  std::uint64_t block = 0;

  auto operator<=>(const block_key&) const = default;
};

/// The tables mix it.
struct block_key_hash {
  std::size_t operator()(block_key key) const noexcept {
    return static_cast<std::size_t>((key.file * golden_step) + key.block);
  }
};

inline constexpr std::uint64_t no_block = std::numeric_limits<std::uint64_t>::max();

/// Blocks of one file, up to but not including `end`.
struct block_range {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  [[nodiscard]] constexpr bool empty() const noexcept { return end <= first; }
  [[nodiscard]] constexpr std::uint64_t size() const noexcept { return empty() ? 0 : end - first; }
  [[nodiscard]] constexpr bool has(std::uint64_t block) const noexcept {
    return first <= block && block < end;
  }
  [[nodiscard]] constexpr bool overlaps(block_range other) const noexcept {
    return first < other.end && other.first < end;
  }
  [[nodiscard]] constexpr block_range at_most(std::uint64_t count) const noexcept {
    return {first, first + std::min(count, size())};
  }

  bool operator==(const block_range&) const = default;
};

inline constexpr block_range every_block{0, no_block};

/// Bytes of one block, likewise.
struct extent {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] constexpr std::size_t size() const noexcept { return end - begin; }
  [[nodiscard]] constexpr bool touches(extent other) const noexcept {
    return begin <= other.end && other.begin <= end;
  }
  /// With whatever lies between the two.
  [[nodiscard]] constexpr extent joined_with(extent other) const noexcept {
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  /// Outwards, to a power of two.
  [[nodiscard]] constexpr extent rounded_to(std::uint32_t unit) const noexcept {
    return {begin & ~(unit - 1), (end + unit - 1) & ~(unit - 1)};
  }

  bool operator==(const extent&) const = default;
};

class block_layout {
 public:
  explicit constexpr block_layout(std::size_t block_size) noexcept
      : shift_(static_cast<unsigned>(std::countr_zero(block_size))) {}

  [[nodiscard]] constexpr std::uint32_t block_size() const noexcept { return 1U << shift_; }

  /// How many blocks go to a device at once, and so how many buffers a call holds: 1 MiB's worth.
  [[nodiscard]] constexpr std::size_t batch() const noexcept {
    return std::max<std::size_t>(1, (std::size_t{1} << 20U) >> shift_);
  }

  [[nodiscard]] constexpr std::uint64_t block_at(std::uint64_t offset) const noexcept {
    return offset >> shift_;
  }
  [[nodiscard]] constexpr std::uint64_t start_of(std::uint64_t block) const noexcept {
    return block << shift_;
  }

  /// Those that hold the bytes from `begin` to `end`.
  [[nodiscard]] constexpr block_range blocks_of(std::uint64_t begin,
                                                std::uint64_t end) const noexcept {
    return {block_at(begin), block_at(end + block_size() - 1)};
  }

  /// What a block has of a file of this size.
  [[nodiscard]] constexpr std::uint32_t length_of(std::uint64_t block,
                                                  std::uint64_t size) const noexcept {
    const std::uint64_t rest = size - std::min(size, start_of(block));
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(rest, block_size()));
  }

  /// What a block has of the bytes from `begin` to `end`.
  [[nodiscard]] constexpr extent part_of(std::uint64_t block, std::uint64_t begin,
                                         std::uint64_t end) const noexcept {
    return {length_of(block, begin), length_of(block, end)};
  }

  /// The same for bytes that are to be written at `offset`, and those that go there.
  [[nodiscard]] std::pair<extent, std::span<const std::byte>> share_of(
      std::uint64_t block, std::uint64_t offset, std::span<const std::byte> bytes) const noexcept {
    const extent changed = part_of(block, offset, offset + bytes.size());
    const auto skipped = static_cast<std::size_t>(start_of(block) + changed.begin - offset);
    return {changed, bytes.subspan(skipped, changed.size())};
  }

 private:
  unsigned shift_;
};

}  // namespace arcline::detail
