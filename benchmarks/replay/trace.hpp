#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "replay/bytes.hpp"

namespace arcline::replay {

/// A trace has only the first; the generated patterns have them all.
enum class operation : std::uint8_t {
  fetch,   ///< A read, and a write if that misses.
  get,     ///< A read alone.
  update,  ///< A read, and a write if that hits.
  put,
  erase,
};

/// A text key is stood for by a 64-bit hash of it.
struct request {
  bool operator==(const request&) const = default;
  [[nodiscard]] bool is_read() const { return wanted < operation::put; }

  std::uint64_t key = 0;
  std::uint64_t size = 1;
  double cost = 1;  ///< Of a miss.
  operation wanted = operation::fetch;
  bool is_consumers = false;  ///< A thread that serves nothing else serves it.
};

enum class trace_format : std::uint8_t {
  detect,
  keys,    ///< One key a line.
  arc,     ///< "first count ignored number", standing for `count` consecutive blocks.
  csv,     ///< A table, with the key and perhaps the size in columns.
  oracle,  ///< libCacheSim's oracleGeneral: packed records of 24 bytes.
};

/// Whatever is left unset is worked out from the file, or refused as ambiguous.
struct trace_options {
  [[nodiscard]] bool chooses_columns() const {
    return !key_column.empty() || !size_column.empty() || !cost_column.empty();
  }

  trace_format format = trace_format::detect;
  std::string key_column{};  ///< A name, or a number from 1.
  std::string size_column{};
  std::string cost_column{};
  bool sizes = false;  ///< Implied by `size_column`.
  bool text_keys = false;
  std::optional<char> delimiter{};
  std::optional<bool> header{};
};

struct trace_sink {
  std::function<void(request)> accept;
  /// Told of each line that is not blank and yet is no request, and of guesses that may be wrong.
  std::function<void(const std::string&)> note;
};

inline constexpr std::uint64_t max_blocks_a_line = std::uint64_t{1} << 20U;

/// Reads a whole trace in one pass and in bounded memory. Throws `trace_error`.
void read_trace(byte_stream raw, const trace_options& options, const trace_sink& sink);

}  // namespace arcline::replay
