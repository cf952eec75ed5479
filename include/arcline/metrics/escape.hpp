#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace arcline::detail {

/// The length of the well-formed UTF-8 character that `text` begins with, or 0.
constexpr std::size_t utf8_length(std::string_view text) noexcept {
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const std::size_t length = 2 + std::size_t{lead >= 0xe0} + std::size_t{lead >= 0xf0};
  if (text.size() < length) return 0;

  std::uint32_t code = lead & (0x7fU >> length);
  for (const char each : text.substr(1, length - 1)) {
    const auto byte = static_cast<std::uint8_t>(each);
    if ((byte & 0xc0U) != 0x80) return 0;
    code = (code << 6U) | (byte & 0x3fU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return overlong || surrogate || code > 0x10ffff ? 0 : length;
}

/// Text as a Prometheus label value. A byte that is not UTF-8 would fail the whole scrape, and the
/// format has no escape for it, so it is spelled out as \xNN. So are control characters.
inline std::string escape_label(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string escaped;
  while (!text.empty()) {
    const auto first = static_cast<std::uint8_t>(text.front());
    const std::size_t length = utf8_length(text);
    if (first == '\n') {
      escaped += "\\n";
    } else if (length == 0 || first < ' ' || first == 0x7f) {
      escaped.append("\\\\x").append(1, digits[first >> 4U]).append(1, digits[first & 0xfU]);
    } else {
      if (first == '"' || first == '\\') escaped += '\\';
      escaped += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return escaped;
}

}  // namespace arcline::detail
