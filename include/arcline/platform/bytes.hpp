#pragma once

// Values as bytes that mean the same on every platform.

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// A number with its least significant byte first. It has no alignment, so a struct of these has no
/// padding.
template <class Number>
  requires std::is_arithmetic_v<Number>
class little_endian {
  using bytes = std::array<std::byte, sizeof(Number)>;

 public:
  little_endian() = default;
  constexpr little_endian(Number value) noexcept : bytes_(in_order(std::bit_cast<bytes>(value))) {}
  constexpr operator Number() const noexcept { return std::bit_cast<Number>(in_order(bytes_)); }

 private:
  static constexpr bytes in_order(bytes given) noexcept {
    if constexpr (std::endian::native == std::endian::big) std::ranges::reverse(given);
    return given;
  }

  bytes bytes_{};
};

template <class Struct>
concept packed_struct = std::is_trivially_copyable_v<Struct> && alignof(Struct) == 1;

template <packed_struct Struct>
std::span<const std::byte> bytes_of(const Struct& packed) noexcept {
  return std::as_bytes(std::span(&packed, 1));
}

/// From the first of the bytes, of which there are enough.
template <packed_struct Struct>
Struct from_bytes(std::span<const std::byte> bytes) noexcept {
  Struct own;
  std::memcpy(static_cast<void*>(&own), bytes.data(), sizeof own);
  return own;
}

inline std::span<const std::byte> text_as_bytes(std::string_view text) noexcept {
  return std::as_bytes(std::span(text));
}
inline std::string_view bytes_as_text(std::span<const std::byte> bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Gives the end of the copy. `std::ranges::copy` goes a byte at a time in libstdc++ 12.
[[ARCLINE_ALWAYS_INLINE]] inline std::byte* copy_bytes(std::span<const std::byte> from,
                                                       std::byte* to) noexcept {
  return std::copy_n(from.data(), from.size(), to);
}

inline void fill_with_zeros(std::span<std::byte> bytes) noexcept {
  if (!bytes.empty()) std::memset(bytes.data(), 0, bytes.size());
}

}  // namespace arcline::detail
