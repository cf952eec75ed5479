#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace arcline::replay {

/// A fault in a trace. Whoever knows the file's name adds it.
class trace_error : public std::runtime_error {
 public:
  explicit trace_error(const std::string& cause) : std::runtime_error(cause) {}
  trace_error(std::uint64_t line, const std::string& cause)
      : std::runtime_error("line " + std::to_string(line) + ": " + cause) {}
};

/// A fault in one row, past which the reading could go on.
class row_error : public trace_error {
 public:
  row_error(std::uint64_t line, const std::string& cause) : trace_error(line, cause) {}
};

/// The user's text, with nothing in it that a terminal would obey.
inline std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string shown;
  for (const char each : text) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte < 0x20 || byte == 0x7f) {
      shown += {'\\', 'x', digits[byte / 16U], digits[byte % 16U]};
    } else {
      shown += each;
    }
  }
  return shown;
}

/// The same in quotes, and cut short if it is long.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return '"' + printable(text.substr(0, longest)) + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace arcline::replay
