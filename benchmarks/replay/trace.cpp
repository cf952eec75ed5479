#include "replay/trace.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "replay/error.hpp"
#include "replay/lines.hpp"
#include "replay/table_layout.hpp"

namespace arcline::replay {
namespace {

constexpr std::size_t sample_lines = 64;
constexpr double max_cost = 1e100;  ///< So that their sum is finite.

// oracleGeneral

constexpr std::size_t record_bytes = 24;

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t at = bytes.size(); at-- > 0;) {
    value = (value << 8U) | static_cast<unsigned char>(bytes[at]);
  }
  return value;
}

/// A record ends with the number of the key's next request, or a mark for "never". The top bytes
/// of that are 0 or 0xff, which no text has.
bool looks_like_oracle_trace(byte_stream& stream) {
  const std::string_view head = stream.peek(sample_lines * record_bytes);
  const std::size_t records = std::min(head.size() / record_bytes, sample_lines);
  for (std::size_t at = 0; at < records; ++at) {
    const auto next =
        static_cast<std::int64_t>(little_endian(head.substr((at * record_bytes) + 16, 8)));
    const bool never = next == -1 || next == std::numeric_limits<std::int64_t>::max();
    if (!never && (next <= 0 || next >= std::int64_t{1} << 40U)) return false;
  }
  return records > 0;
}

void read_oracle(byte_stream& stream, bool sizes, const trace_sink& sink) {
  std::uint64_t number = 1;
  try {
    for (std::string_view record; !(record = stream.peek(record_bytes)).empty(); ++number) {
      if (record.size() < record_bytes) {
        throw trace_error("truncated after " + std::to_string(record.size()) + " of its 24 bytes");
      }
      sink.accept(
          {little_endian(record.substr(4, 8)), sizes ? little_endian(record.substr(12, 4)) : 1});
      stream.skip(record_bytes);
    }
  } catch (const trace_error& error) {
    throw trace_error("record " + std::to_string(number) + ": " + error.what());
  }
}

// Text

/// The next record that is not empty. In a table, a quoted field may run over several lines.
bool next_record(line_reader& lines, char delimiter, line& record, fields& cells) {
  while (lines.next(record)) {
    split_result result = split(record.text, delimiter, cells);
    for (line more; result == split_result::quote_open;) {
      if (delimiter == no_delimiter || record.text.size() > max_line_bytes || !lines.next(more)) {
        throw trace_error(record.number, "a quote is opened and not closed");
      }
      record.text += '\n' + more.text;
      if (more.text.find('"') != std::string::npos) result = split(record.text, delimiter, cells);
    }
    if (result == split_result::text_after_quote) {
      throw trace_error(record.number, "text follows a closing quote in " + excerpt(record.text));
    }
    if (result == split_result::too_many_fields) {
      throw trace_error(record.number, "more fields than the limit, " + std::to_string(max_fields));
    }
    if (!is_empty_row(cells)) return true;
  }
  return false;
}

std::uint64_t number_in(const line& record, std::string_view cell, const std::string& role) {
  if (const auto number = whole_number(without_zero_fraction(cell))) return *number;
  throw trace_error(record.number, "the " + role + ' ' + excerpt(cell) +
                                       " is not a whole number from 0 to 2^64 - 1");
}

void read_arc(line_reader& lines, const trace_sink& sink) {
  line record;
  for (fields cells; next_record(lines, ' ', record, cells);) {
    if (cells.size() != 4 || !is_integer(cells[2]) || !is_integer(cells[3])) {
      throw trace_error(record.number,
                        "expected four whole numbers, found " + excerpt(record.text));
    }
    const std::uint64_t first = number_in(record, cells[0], "first block");
    const std::uint64_t count = number_in(record, cells[1], "block count");
    if (count == 0 || count > max_blocks_a_line) {
      throw trace_error(record.number, "the block count is " + cells[1] + ", but must be 1 to " +
                                           std::to_string(max_blocks_a_line));
    }
    if (first + (count - 1) < first) throw trace_error(record.number, "the blocks run past 2^64");
    for (std::uint64_t block = 0; block < count; ++block) sink.accept({first + block, 1});
  }
}

/// As "1.23457E+11", which a spreadsheet writes for many different keys.
bool is_rounded(std::string_view key) {
  const std::size_t exponent = key.find("E+");
  return exponent != std::string_view::npos && exponent > 0 &&
         is_integer(key.substr(exponent + 2)) && key.find_first_not_of("0123456789.,") == exponent;
}

std::uint64_t key_of(const line& record, const std::string& key, const table_layout& layout,
                     const trace_options& options) {
  if (key.empty()) throw trace_error(record.number, "the key is empty");
  if (const auto number = whole_number(without_zero_fraction(key)); number && layout.numeric_keys)
    return *number;
  if (!options.text_keys && is_rounded(key)) {
    throw trace_error(record.number, "a spreadsheet has rounded the key " + excerpt(key) +
                                         "; export the column as text, or pass --text-keys");
  }
  if (layout.numeric_keys && !is_integer(key)) {
    throw trace_error(record.number, "the key " + excerpt(key) +
                                         " is not a number as the others are; pass --text-keys "
                                         "if that is meant");
  }
  return std::hash<std::string>{}(key);
}

void note_line(const trace_sink& sink, const line& noted, const std::string& role) {
  sink.note("line " + std::to_string(noted.number) + ": taken as " + role + ": " +
            excerpt(noted.text));
}

double cost_in(const line& record, std::string_view cell) {
  double cost = -1;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), cost);
  if (end == cell.data() + cell.size() && cost >= 0 && cost <= max_cost) return cost;
  throw trace_error(record.number,
                    "the cost " + excerpt(cell) + " is not a number from 0 to 1e100, such as 2.5");
}

request request_in(const line& record, fields& cells, const table_layout& layout,
                   const trace_options& options) {
  while (cells.size() > layout.columns && cells.back().empty()) cells.pop_back();
  if (cells.size() != layout.columns) {
    throw trace_error(
        record.number,
        "expected " + std::to_string(layout.columns) + " fields, found " +
            std::to_string(cells.size()) + " in " + excerpt(record.text) +
            (layout.columns == 1 ? "; pass --format keys if each whole line is a key" : ""));
  }
  return {key_of(record, cells[layout.key_column], layout, options),
          layout.size_column ? number_in(record, cells[*layout.size_column], "size") : 1,
          layout.cost_column ? cost_in(record, cells[*layout.cost_column]) : 1};
}

void read_table(line_reader& lines, const table_layout& layout, const trace_options& options,
                const trace_sink& sink) {
  // Titles are free text, so they are not split.
  line record;
  while (record.number < layout.header_line && lines.next(record)) {
    note_line(sink, record, record.number == layout.header_line ? "the header" : "a title");
  }
  bool first = true;
  bool any_spans_lines = false;
  std::optional<std::pair<line, fields>> total;  // It is a request after all if a row follows.
  for (fields cells; next_record(lines, layout.delimiter, record, cells);) {
    if (auto held = std::exchange(total, std::nullopt)) {
      sink.accept(request_in(held->first, held->second, layout, options));
    }
    if (std::exchange(first, false) && layout.columns == 1 && !layout.numeric_keys) {
      note_line(sink, record, "one key, as each whole line will be (else pass --delimiter)");
    }
    if (!any_spans_lines && record.text.find('\n') != std::string::npos) {
      any_spans_lines = true;
      note_line(sink, record, "the first row whose quotes span several lines");
    }
    if (is_labelled_total(cells)) {
      total.emplace(record, cells);
    } else if (layout.columns > 1 && cells == layout.header) {
      note_line(sink, record, "the header again");
    } else {
      sink.accept(request_in(record, cells, layout, options));
    }
  }
  if (total) note_line(sink, total->first, "a row of totals");
}

void read_text(byte_stream text, const trace_options& options, const trace_sink& sink) {
  line_reader lines(std::move(text));
  const std::vector<line> sample = lines.preview(sample_lines);
  const bool detect =
      options.format == trace_format::detect && !options.delimiter && !options.chooses_columns();
  if (options.format == trace_format::arc || (detect && looks_like_arc_trace(sample))) {
    if (options.sizes) throw trace_error("an ARC trace has no sizes");
    if (options.format == trace_format::detect) {
      sink.note(
          "read as an ARC trace of \"first count ignored number\" (else pass --delimiter space and "
          "--key-column)");
    }
    read_arc(lines, sink);
  } else {
    read_table(lines, find_layout(sample, options), options, sink);
  }
}

}  // namespace

void read_trace(byte_stream raw, const trace_options& options, const trace_sink& sink) {
  bool any = false;
  const trace_sink watched{[&](request each) {
                             any = true;
                             sink.accept(each);
                           },
                           sink.note};
  byte_stream stream = decompressed(std::move(raw));
  constexpr std::size_t tar_mark_at = 257;
  if (const std::string_view head = stream.peek(512);
      head.size() >= 512 && head.substr(tar_mark_at).starts_with("ustar") &&
      head[tar_mark_at - 1] == '\0') {
    throw trace_error("it is a tar archive; extract the trace, or pipe it in with tar -xO");
  }
  const bool oracle = options.format == trace_format::oracle ||
                      (options.format == trace_format::detect && looks_like_oracle_trace(stream));
  const bool has_columns = !oracle && options.format != trace_format::arc;
  if (!has_columns && options.chooses_columns()) {
    throw trace_error("this format has no columns to choose from");
  }
  if (oracle) {
    read_oracle(stream, options.sizes, watched);
  } else {
    read_text(as_utf8(std::move(stream)), options, watched);
  }
  if (!any) throw trace_error("the trace is empty: it has no requests");
}

}  // namespace arcline::replay
