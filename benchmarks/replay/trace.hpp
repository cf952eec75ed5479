#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "replay/bytes.hpp"

namespace arcline::replay {

using duration = std::chrono::nanoseconds;

/// Only the generated patterns have the second and the third.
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
  bool is_consumers = false;            ///< A thread that serves nothing else serves it.
  duration time{};                      ///< Since the first request. It never goes back.
  duration lifetime = duration::max();  ///< Of the value, if this request stores one.
};

enum class trace_format : std::uint8_t {
  detect,
  keys,      ///< One key a line.
  arc,       ///< "first count ignored number", standing for `count` consecutive blocks.
  csv,       ///< A table, with the key and perhaps the size in columns.
  oracle,    ///< libCacheSim's oracleGeneral: packed records of 24 bytes.
  log,       ///< A web server's access log, common or combined.
  json,      ///< One object a line.
  binary32,  ///< These two are keys alone, of four or eight bytes.
  binary64,
};

/// Whatever is left unset is worked out from the file, or refused as ambiguous.
struct trace_options {
  [[nodiscard]] bool has_lifetimes() const { return lifetime || !lifetime_column.empty(); }

  trace_format format = trace_format::detect;
  std::string key_column{};  ///< A name, or a number from 1; or several, between commas.
  std::string size_column{};
  std::string cost_column{};
  bool sizes = false;  ///< Implied by `size_column`.
  bool text_keys = false;
  std::optional<char> delimiter{};
  std::optional<bool> header{};
  std::string operation_column{};
  std::string count_column{};
  std::string time_column{};
  std::optional<duration> time_unit{};
  std::string lifetime_column{};
  std::optional<duration> lifetime{};  ///< Where the column gives none.
  std::string offset_column{};         ///< It makes each row a range of blocks.
  std::string length_column{};
  std::uint64_t block_size = 4096;
  bool skips_bad_rows = false;
};

struct trace_sink {
  std::function<void(request)> accept;
  /// Told of each line that is not blank and yet is no request, and of guesses that may be wrong.
  std::function<void(const std::string&)> note;
};

struct trace_summary {
  std::uint64_t writes = 0;
  std::uint64_t erasures = 0;
  std::uint64_t skipped_rows = 0;
  std::uint64_t distinct_keys = 0;
  double distinct_bytes = 0;  ///< Each key counts with its first size.
  bool is_estimate = false;   ///< The keys were too many to count them all.
};

inline constexpr std::uint64_t max_requests_a_row = std::uint64_t{1} << 20U;

/// Reads a whole trace in one pass and in bounded memory. Throws `trace_error`.
trace_summary read_trace(byte_stream raw, const trace_options& options, const trace_sink& sink);

}  // namespace arcline::replay
