#pragma once

// The mark by which an L2 file is known for ours: 16 bytes of text, and then the format's version
// as four bytes, least first. Every version keeps those. The rest of the header is zeros.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace arcline::detail::l2_header {

inline constexpr std::size_t size = 4096;
inline constexpr std::uint32_t version = 1;
inline constexpr std::string_view magic = "arcline L2 file\n";

inline void write(std::span<std::byte> header) noexcept {
  std::ranges::fill(header, std::byte{});
  std::ranges::copy(std::as_bytes(std::span(magic)), header.begin());
  for (std::size_t at = 0; at < sizeof version; ++at) {
    header[magic.size() + at] = static_cast<std::byte>(version >> (8 * at));
  }
}

/// Empty if a file that begins so is not ours.
inline std::optional<std::uint32_t> version_in(std::span<const std::byte> start) noexcept {
  if (start.size() < magic.size() + sizeof version ||
      !std::ranges::equal(start.first(magic.size()), std::as_bytes(std::span(magic)))) {
    return std::nullopt;
  }
  std::uint32_t found = 0;
  for (std::size_t at = 0; at < sizeof version; ++at) {
    found |= std::to_integer<std::uint32_t>(start[magic.size() + at]) << (8 * at);
  }
  return found;
}

}  // namespace arcline::detail::l2_header
