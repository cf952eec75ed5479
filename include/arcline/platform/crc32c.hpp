#pragma once

// CRC-32C (Castagnoli), as iSCSI and ext4 use it.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <arcline/platform/compiler.hpp>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace arcline::detail {

inline constexpr auto crc32c_table = [] {
  constexpr std::uint32_t reversed_polynomial = 0x82f63b78;
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t state = byte;
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1U) ^ ((state & 1U) * reversed_polynomial);
    table[byte] = state;
  }
  return table;
}();

/// Each `crc32c_steps` advances the register, which is the checksum inverted.
inline std::uint32_t crc32c_steps_by_table(std::uint32_t state,
                                           std::span<const std::byte> bytes) noexcept {
  for (const std::byte each : bytes) {
    state = (state >> 8U) ^ crc32c_table[(state ^ std::to_integer<std::uint32_t>(each)) & 0xffU];
  }
  return state;
}

#if defined(__GNUC__) && defined(__x86_64__)

inline bool has_crc32c_instruction() noexcept { return __builtin_cpu_supports("sse4.2"); }

[[ARCLINE_ALWAYS_INLINE]] inline std::uint32_t crc32c_step(std::uint32_t state,
                                                           std::uint64_t word) noexcept {
  std::uint64_t wide = state;
  __asm__("crc32q %1, %0" : "+r"(wide) : "r"(word));
  return static_cast<std::uint32_t>(wide);
}

#elif defined(__GNUC__) && defined(__AARCH64EL__) && defined(__linux__)

inline bool has_crc32c_instruction() noexcept { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }

[[ARCLINE_ALWAYS_INLINE]] inline std::uint32_t crc32c_step(std::uint32_t state,
                                                           std::uint64_t word) noexcept {
  __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
  return state;
}

#else

inline bool has_crc32c_instruction() noexcept { return false; }

inline std::uint32_t crc32c_step(std::uint32_t state, std::uint64_t word) noexcept {
  return crc32c_steps_by_table(state, std::as_bytes(std::span(&word, 1)));
}

#endif

/// Continues the checksum `so_far` of some earlier bytes.
inline std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t so_far = 0) noexcept {
  std::uint32_t state = ~so_far;
  const std::byte* next = bytes.data();
  const std::size_t words = has_crc32c_instruction() ? bytes.size() / sizeof(std::uint64_t) : 0;
  for (std::size_t done = 0; done < words; ++done, next += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, next, sizeof word);
    state = crc32c_step(state, word);
  }
  return ~crc32c_steps_by_table(state, bytes.subspan(words * sizeof(std::uint64_t)));
}

}  // namespace arcline::detail
