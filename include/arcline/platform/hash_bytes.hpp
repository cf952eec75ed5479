#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <arcline/platform/mix.hpp>

namespace arcline::detail {

template <std::unsigned_integral Word>
std::uint64_t word_at(const std::byte* start) noexcept {
  Word word = 0;
  std::memcpy(&word, start, sizeof word);
  return word;
}

/// Adds two words to a hash, by the two halves of their full product. The words go in as they are
/// too, so that a factor of 0 cannot wipe out the other.
inline std::uint64_t absorb(std::uint64_t so_far, std::uint64_t one, std::uint64_t other) noexcept {
  other ^= so_far;
#if defined(__SIZEOF_INT128__)
  const auto product = static_cast<__uint128_t>(one) * other;
  return (static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U)) +
         (one ^ other);
#else
  return mix(combine(one, other));
#endif
}

/// One multiplication for every 16 bytes, and no loop over the last few: the reads overlap instead.
/// It differs between platforms, and is not cryptographic. But the seed is in both factors, so
/// without it nobody can choose a factor, and with that the usual ways to make keys collide.
inline std::uint64_t hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed) noexcept {
  using wide = std::uint64_t;
  const std::byte* start = bytes.data();
  const std::size_t size = bytes.size();
  const std::byte* const end = start + size;
  seed ^= mix(golden_step);  // A seed of 0 would make a factor of any word that is 0.
  wide so_far = (size + seed) * golden_step;
  if (size >= 16) {
    for (; end - start > 16; start += 16) {
      so_far = absorb(so_far, word_at<wide>(start) ^ seed, word_at<wide>(start + 8));
    }
    return absorb(so_far, word_at<wide>(end - 16) ^ seed, word_at<wide>(end - 8));
  }
  if (size >= 8) return absorb(so_far, word_at<wide>(start) ^ seed, word_at<wide>(end - 8));
  if (size >= 4) {
    return absorb(so_far, word_at<std::uint32_t>(start) ^ seed, word_at<std::uint32_t>(end - 4));
  }
  wide few = 0;
  for (const std::byte each : bytes) few = (few << 8U) | std::to_integer<wide>(each);
  return absorb(so_far, few ^ seed, 0);
}

}  // namespace arcline::detail
