#pragma once

// Version 2 of the L2 file, which docs/l2_format.md describes. Every later release must read it,
// so nothing here may change.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <arcline/platform/bytes.hpp>
#include <arcline/platform/crc32c.hpp>
#include <arcline/platform/mix.hpp>

namespace arcline::detail::l2_format {

using u16 = little_endian<std::uint16_t>;
using u32 = little_endian<std::uint32_t>;
using u64 = little_endian<std::uint64_t>;

inline constexpr std::string_view magic = "arcline L2 file\n";
inline constexpr std::uint32_t version = 2;

inline constexpr std::uint32_t least_page = 4096;
inline constexpr std::uint32_t record_alignment = 8;
inline constexpr std::size_t max_key_size = 65'535;
inline constexpr std::size_t max_value_size = std::size_t{32} << 20U;
inline constexpr std::uint32_t max_segment_entries = 1U << 22U;
inline constexpr std::uint64_t max_segment_size = std::uint64_t{1} << 32U;
inline constexpr std::uint32_t max_segments = 8191;

/// To a power of two.
constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) noexcept {
  return (bytes + unit - 1) & ~(unit - 1);
}
constexpr std::uint64_t round_down(std::uint64_t bytes, std::uint64_t unit) noexcept {
  return bytes & ~(unit - 1);
}

enum class state : std::uint8_t { empty, in_use, closed };

/// At the start of the file. Every version begins with the first two fields.
struct header {
  std::array<char, magic.size()> text{};
  u32 format_version = version;
  u32 file_state;
  u64 file_size;
  u64 contents;  ///< A hash of the owner's description of its keys and values.
  u64 seed;
  u64 segment_size;
  u32 segments;
  u32 page;
  u32 checksum{};
};

/// One for each segment, in a table behind the header. All zeros while the segment is free.
struct descriptor {
  u64 sequence;  ///< Higher in a later segment. Never 0.
  u64 data_size;
  u32 entries;
  u32 salt;  ///< Begins the checksums in the segment, and so disowns what it held before.
  u32 unused;
  u32 checksum;
};

/// One for each record, from the segment's end downwards. All zeros once it has been erased.
struct entry {
  u64 hash;
  u32 offset;  ///< In the segment.
  u32 size;
  u32 checksum;
};

/// The key and the value follow it.
struct record_header {
  u32 checksum;  ///< Of all the rest.
  u32 value_size;
  u16 key_size;
};

static_assert(sizeof(header) == 68 && sizeof(descriptor) == 32 && sizeof(entry) == 20 &&
              sizeof(record_header) == 10);

constexpr std::size_t record_size(std::size_t key_size, std::size_t value_size) noexcept {
  return static_cast<std::size_t>(
      round_up(sizeof(record_header) + key_size + value_size, record_alignment));
}

inline constexpr std::size_t max_record_size = record_size(max_key_size, max_value_size);

template <class Struct>
concept ends_in_checksum = packed_struct<Struct> && requires(Struct any) { any.checksum = 0; };

template <ends_in_checksum Struct>
std::uint32_t checksum_of(const Struct& any, std::uint32_t salt) noexcept {
  return crc32c(bytes_of(any).first(sizeof any - sizeof any.checksum), salt);
}

template <ends_in_checksum Struct>
Struct with_checksum(Struct any, std::uint32_t salt) noexcept {
  any.checksum = checksum_of(any, salt);
  return any;
}

template <ends_in_checksum Struct>
bool is_intact(const Struct& any, std::uint32_t salt) noexcept {
  return any.checksum == checksum_of(any, salt);
}

inline bool is_zeros(std::span<const std::byte> bytes) noexcept {
  return std::ranges::all_of(bytes, [](std::byte each) { return each == std::byte{}; });
}

/// Unlike the cache's own hashes, it is the same in every run and on every platform.
inline std::uint64_t hash_of(std::span<const std::byte> key, std::uint64_t seed) noexcept {
  std::uint64_t hash = mix(seed + key.size());
  while (!key.empty()) {
    std::array<std::byte, sizeof(u64)> word{};
    const std::size_t length = std::min(key.size(), word.size());
    copy_bytes(key.first(length), word.data());
    hash = mix(hash ^ from_bytes<u64>(word)) + seed;
    key = key.subspan(length);
  }
  return mix(hash);
}

/// Empty if a file that begins so is not ours.
inline std::optional<std::uint32_t> version_in(std::span<const std::byte> start) noexcept {
  if (start.size() < magic.size() + sizeof(u32) || !bytes_as_text(start).starts_with(magic)) {
    return std::nullopt;
  }
  return from_bytes<u32>(start.subspan(magic.size()));
}

inline constexpr std::uint64_t descriptors_offset = 512;

constexpr std::uint64_t descriptor_offset(std::uint32_t segment) noexcept {
  return descriptors_offset + (std::uint64_t{segment} * sizeof(descriptor));
}

/// Below a segment's entries is a bit for each, which says that its record is in use. They count
/// only in a file that was closed, and have no checksum, since a wrong one does no harm.
constexpr std::uint64_t used_bits_size(std::uint64_t entries) noexcept { return (entries + 7) / 8; }
constexpr std::uint64_t index_size(std::uint64_t entries) noexcept {
  return (entries * sizeof(entry)) + used_bits_size(entries);
}

/// Where everything lies.
struct layout {
  [[nodiscard]] constexpr std::uint64_t start_of(std::uint32_t segment) const noexcept {
    return round_up(descriptor_offset(segments), page) + (segment * segment_size);
  }
  [[nodiscard]] constexpr std::uint32_t segment_at(std::uint64_t position) const noexcept {
    return static_cast<std::uint32_t>((position - start_of(0)) / segment_size);
  }
  [[nodiscard]] constexpr std::uint64_t entry_offset(std::uint32_t segment,
                                                     std::uint32_t number) const noexcept {
    return start_of(segment + 1) - ((number + std::uint64_t{1}) * sizeof(entry));
  }

  /// Records and the index never share a page.
  [[nodiscard]] constexpr bool holds(std::uint64_t data_size,
                                     std::uint64_t entries) const noexcept {
    return data_size <= segment_size && entries <= max_segment_entries &&
           round_up(data_size, page) + round_up(index_size(entries), page) <= segment_size;
  }

  [[nodiscard]] constexpr bool is_valid_for(std::uint64_t file_size) const noexcept {
    return std::has_single_bit(page) && page >= least_page && page <= max_value_size &&
           segments != 0 && segments <= max_segments && holds(record_alignment, 1) &&
           segment_size <= max_segment_size && segment_size % page == 0 &&
           start_of(segments) <= file_size;
  }

  std::uint64_t segment_size = 0;
  std::uint32_t segments = 0;
  std::uint32_t page = least_page;
};

struct record {
  std::span<const std::byte> key;
  std::span<const std::byte> value;
};

/// Fills all of `into`. The value is `value_size` bytes, of which those after `given.value` are 0.
inline void write_record(std::span<std::byte> into, record given, std::size_t value_size,
                         std::uint32_t salt) noexcept {
  const record_header sizes{0, static_cast<std::uint32_t>(value_size),
                            static_cast<std::uint16_t>(given.key.size())};
  copy_bytes(given.value, copy_bytes(given.key, copy_bytes(bytes_of(sizes), into.data())));
  fill_with_zeros(into.subspan(sizeof sizes + given.key.size() + given.value.size()));
  const auto checked = into.first(sizeof sizes + given.key.size() + value_size);
  copy_bytes(bytes_of(u32(crc32c(checked.subspan(sizeof(u32)), salt))), into.data());
}

/// The one with which the bytes begin. Empty if it is damaged, or has another salt.
inline std::optional<record> read_record(std::span<const std::byte> bytes,
                                         std::uint32_t salt) noexcept {
  if (bytes.size() < sizeof(record_header)) return std::nullopt;
  const auto sizes = from_bytes<record_header>(bytes);
  const std::uint64_t size = std::uint64_t{sizeof sizes} + sizes.key_size + sizes.value_size;
  if (size > bytes.size()) return std::nullopt;
  bytes = bytes.first(static_cast<std::size_t>(size));
  if (sizes.checksum != crc32c(bytes.subspan(sizeof(u32)), salt)) return std::nullopt;
  return record{bytes.subspan(sizeof sizes, sizes.key_size), bytes.last(sizes.value_size)};
}

}  // namespace arcline::detail::l2_format
