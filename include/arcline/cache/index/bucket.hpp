#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/index/item.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace arcline::detail {

/// A bucket's control word:
///
///   bits  0-47  a tag for each of six slots: a byte of the hash, or 0 while the slot is empty
///   bit     48  set while the chain is unlocked (in its first bucket only)
///   bits 49-63  a version that changes when an item moves within the chain (likewise)
///
/// A bucket of zeros is thus empty and locked. That is the state of one that is not in use, so the
/// system may take its page while a thread with an outdated address still looks at it.
namespace control_word {

inline constexpr std::size_t slots = 6;
inline constexpr std::uint64_t unlocked = std::uint64_t{1} << 48U;
inline constexpr std::uint64_t one_version = std::uint64_t{1} << 49U;

/// The top of the hash chooses the bucket.
constexpr std::uint64_t tag_of(hash_bits hash) noexcept { return hash & 0xffU; }

/// A bit for each slot with this hash's tag, `match_stride` bits apart. The lowest is always right;
/// a higher one may not be.
#if defined(__SSE2__)
inline constexpr unsigned match_stride = 1;
[[ARCLINE_ALWAYS_INLINE]] inline std::uint32_t matches(std::uint64_t word,
                                                       hash_bits hash) noexcept {
  const __m128i tags = _mm_set_epi64x(0, static_cast<long long>(word));
  const __m128i whole = _mm_cvtsi32_si128(static_cast<int>(hash));
  const __m128i sought = _mm_shufflelo_epi16(_mm_unpacklo_epi8(whole, whole), 0);
  return static_cast<std::uint32_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(tags, sought))) & 0x3fU;
}
#else
inline constexpr unsigned match_stride = 8;
constexpr std::uint64_t matches(std::uint64_t word, hash_bits hash) noexcept {
  constexpr std::uint64_t ones = 0x0101'0101'0101U;
  const std::uint64_t difference = word ^ (tag_of(hash) * ones);
  return (difference - ones) & ~difference & (ones << 7U);
}
#endif

constexpr std::size_t first_slot(std::unsigned_integral auto found) noexcept {
  return static_cast<unsigned>(std::countr_zero(found)) / match_stride;
}

constexpr std::uint64_t tag_at(std::uint64_t word, std::size_t slot) noexcept {
  return (word >> (8 * slot)) & 0xffU;
}

constexpr bool same_version(std::uint64_t one, std::uint64_t other) noexcept {
  return (one ^ other) < one_version;
}

}  // namespace control_word

template <indexable Item>
struct alignas(fetch_size) index_bucket {
  // These two are for readers, whose loads are all acquire: see `hash_index`.

  /// The slot that most likely holds this hash, or null. It can change at any time.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] const std::atomic<Item>* likely_slot(
      hash_bits hash) const noexcept {
    const auto hits = control_word::matches(control.load(std::memory_order_acquire), hash);
    return hits == 0 ? nullptr : not_null(&slots[control_word::first_slot(hits)]);
  }

  [[nodiscard]] const index_bucket* next() const noexcept {
    return overflow.load(std::memory_order_acquire);
  }

  std::atomic<index_bucket*> overflow{nullptr};  ///< First, since a `cell_pool` writes there.
  std::atomic<std::uint64_t> control{0};
  std::array<std::atomic<Item>, control_word::slots> slots{};
};

/// The arithmetic of linear hashing. Each bucket has one range of hashes, and a new one takes the
/// upper half of its parent's. The ranges are halved in ascending order, round after round.
struct index_shape {
  static constexpr index_shape of(std::uint32_t buckets) noexcept {
    const auto zeros = static_cast<unsigned>(std::countl_zero(buckets));
    return {(~std::uint64_t{0} << (32 + zeros)) | ((buckets << zeros) << 1U)};
  }

  /// The ranges below this have been halved in this round.
  [[nodiscard]] constexpr hash_bits next_parent() const noexcept {
    return static_cast<hash_bits>(bits);
  }

  /// Where the range of the next new bucket will begin.
  [[nodiscard]] constexpr hash_bits next_child() const noexcept {
    return next_parent() | (0 - static_cast<hash_bits>(bits >> 32U));
  }

  /// The bits that a hash has in common with the rest of its range.
  [[nodiscard]] constexpr hash_bits mask_for(hash_bits hash) const noexcept {
    const auto halved = static_cast<hash_bits>(bits >> 32U);
    return hash < next_parent() ? halved : halved << 1U;
  }

  std::uint64_t bits;  ///< The mask of a halved range, and below it the next parent.
};

/// A place in a walk of the index, which goes in order of hash: the first that is still to come. So
/// however the index is resized meanwhile, no item is missed. But after a merge, a chain may have
/// items that the walk has passed.
struct index_cursor {
  explicit operator bool() const noexcept { return next <= ~hash_bits{0}; }
  [[nodiscard]] bool has_passed(hash_bits hash) const noexcept { return hash < next; }

  std::uint64_t next = 0;
};

}  // namespace arcline::detail
