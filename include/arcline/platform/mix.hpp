#pragma once

#include <cstdint>

namespace arcline::detail {

/// Spreads every input bit over the whole word, one to one, so that strided keys and identity
/// hashes look random. The shifts and multipliers are David Stafford's "Mix13".
constexpr std::uint64_t mix(std::uint64_t bits) noexcept {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

/// The same for a hash of 32 bits, in fewer steps: the top half of a product is well mixed already.
constexpr std::uint32_t mix_to_32(std::uint64_t bits) noexcept {
  constexpr std::uint64_t factor = 0xbf58476d1ce4e5b9U;
  bits *= factor;
  return static_cast<std::uint32_t>(((bits ^ (bits >> 32U)) * factor) >> 32U);
}

/// An odd step that visits every 64-bit value: 2^64 over the golden ratio.
inline constexpr std::uint64_t golden_step = 0x9e3779b97f4a7c15U;

/// Folds one more field into a hash. The order of the fields matters.
constexpr std::uint64_t combine(std::uint64_t so_far, std::uint64_t field) noexcept {
  return mix(so_far + golden_step) ^ field;
}

/// Maps a well-mixed hash onto [0, range) by its high bits, without a division.
constexpr std::uint32_t scale_to(std::uint32_t hash, std::uint32_t range) noexcept {
  return static_cast<std::uint32_t>((std::uint64_t{hash} * range) >> 32U);
}

}  // namespace arcline::detail
