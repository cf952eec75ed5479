#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include <arcline/platform/mix.hpp>

namespace arcline::detail {

/// Detects damage, not forgery. Every step is one to one, so a change within one 8-byte word always
/// shows. The size must be a multiple of 64: the lanes let the multiplications overlap.
inline std::uint64_t checksum(std::span<const std::byte> bytes) noexcept {
  std::array<std::uint64_t, 8> lanes;
  lanes.fill(golden_step);
  for (const std::byte* at = bytes.data(); at != std::to_address(bytes.end());) {
    for (std::uint64_t& lane : lanes) {
      std::uint64_t word = 0;
      std::memcpy(&word, at, sizeof word);
      at += sizeof word;
      lane = mix(lane ^ word);
    }
  }
  std::uint64_t sum = 0;
  for (const std::uint64_t lane : lanes) sum = combine(sum, lane);
  return sum;
}

}  // namespace arcline::detail
