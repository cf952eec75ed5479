// Text whose fields lie between delimiters: CSV and its kin, one key a line, and the ARC traces.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "replay/error.hpp"
#include "replay/formats.hpp"
#include "replay/quantities.hpp"
#include "replay/rows.hpp"
#include "replay/table_layout.hpp"

namespace arcline::replay {
namespace {

/// Splits a record, and takes further lines while a quoted field runs on. A stray quote may have
/// swallowed any number of rows by then, so such a record cannot be skipped.
void split_record(line_reader& lines, char delimiter, line& record, fields& cells) {
  split_result result = split(record.text, delimiter, cells);
  const bool spans_lines = result == split_result::quote_open && delimiter != no_delimiter;
  for (line more; spans_lines && result == split_result::quote_open &&
                  record.text.size() <= max_line_bytes && lines.next(more);) {
    record.text += '\n' + more.text;
    result = split_more(more.text, delimiter, cells);
  }
  if (result == split_result::complete) return;
  std::string cause = "more fields than the limit, " + std::to_string(max_fields);
  if (result == split_result::quote_open) cause = "a quote is opened and not closed";
  if (result == split_result::text_after_quote)
    cause = "text follows a closing quote in " + excerpt(record.text);
  if (spans_lines) throw trace_error(record.number, cause);
  throw row_error(record.number, cause);
}

void send_arc_blocks(const line& record, const fields& cells, request_stream& out) {
  if (cells.size() != 4 || !std::ranges::all_of(cells, is_integer)) {
    throw row_error(record.number, "expected four whole numbers, found " + excerpt(record.text));
  }
  const std::optional<std::uint64_t> first = whole_number(without_zero_fraction(cells[0]));
  const std::uint64_t count = whole_number(without_zero_fraction(cells[1])).value_or(0);
  if (count == 0 || count > max_requests_a_row) {
    throw row_error(record.number, "the block count is " + excerpt(cells[1]) +
                                       ", but must be 1 to " + std::to_string(max_requests_a_row));
  }
  if (!first || *first + (count - 1) < *first)
    throw row_error(record.number, "the blocks are not all from 0 to 2^64 - 1");
  for (std::uint64_t block = 0; block < count; ++block) out.send({*first + block});
}

void note_line(const trace_sink& sink, const line& noted, const std::string& role) {
  sink.note("line " + std::to_string(noted.number) + ": taken as " + role + ": " +
            excerpt(noted.text));
}

/// The rows below the header.
class table_body {
 public:
  table_body(const table_layout& layout, request_stream& out)
      : layout_(&layout), out_(&out), rows_(layout.head, out.options, out) {}

  [[nodiscard]] const column_map& columns() const { return rows_.columns(); }

  void take(const line& record, fields& cells) {
    if (auto held = std::exchange(total_, std::nullopt))
      out_->try_row([&] { read(held->first, held->second); });
    const table_head& head = layout_->head;
    if (std::exchange(is_first_, false) && head.width == 1 &&
        (head.is_numeric.empty() || !head.is_numeric[0])) {
      note_line(out_->sink, record, "one key, as each whole line will be (else pass --delimiter)");
    }
    if (!any_spans_lines_ && record.text.find('\n') != std::string::npos) {
      any_spans_lines_ = true;
      note_line(out_->sink, record, "the first row whose quotes span several lines");
    }
    if (layout_->has_guessed_whole_lines && cells[0].find(' ') != std::string::npos) ++phrases_;
    if (is_labelled_total(cells)) {
      total_.emplace(record, cells);
    } else if (head.width > 1 && cells == head.names) {
      note_line(out_->sink, record, "the header again");
    } else {
      read(record, cells);
    }
  }

  void finish() const {
    if (total_) note_line(out_->sink, total_->first, "a row of totals");
    constexpr std::uint64_t enough_to_tell = 10;
    if (phrases_ >= enough_to_tell && 2 * phrases_ > out_->requests() &&
        10 * out_->keys().count() > 9 * out_->requests()) {
      throw trace_error("hardly any line repeats, so whole lines do not seem to be the keys; " +
                        std::string(whole_lines_advice));
    }
    rows_.finish();
  }

 private:
  void read(const line& record, fields& cells) {
    const std::size_t width = layout_->head.width;
    while (cells.size() > width && cells.back().empty()) cells.pop_back();
    if (cells.size() != width) {
      throw row_error(record.number,
                      "expected " + std::to_string(width) + " fields, found " +
                          std::to_string(cells.size()) + " in " + excerpt(record.text) +
                          (width == 1 ? "; pass --format keys if each whole line is a key" : ""));
    }
    rows_.read(record.number, cells);
  }

  const table_layout* layout_;
  request_stream* out_;
  row_reader rows_;
  bool is_first_ = true;
  bool any_spans_lines_ = false;
  std::uint64_t phrases_ = 0;                     ///< Whole lines, of several words, taken as keys.
  std::optional<std::pair<line, fields>> total_;  ///< It is a request after all if a row follows.
};

}  // namespace

void read_arc_trace(line_reader& lines, request_stream& out) {
  fields cells;
  for (line record; lines.next(record);) {
    if (trimmed(record.text).empty()) continue;
    out.try_row([&] {
      split_record(lines, ' ', record, cells);
      send_arc_blocks(record, cells, out);
    });
  }
}

void read_table(line_reader& lines, line_sample sample, request_stream& out) {
  const table_layout layout = find_layout(sample, out.options);
  table_body body(layout, out);
  // Titles are free text, so they are not split.
  line record;
  while (record.number < layout.header_line && lines.next(record)) {
    note_line(out.sink, record, record.number == layout.header_line ? "the header" : "a title");
  }
  note_unused_columns(layout.head, body.columns(), out.sink);
  for (fields cells; lines.next(record);) {
    if (trimmed(record.text).empty()) continue;
    out.try_row([&] {
      split_record(lines, layout.delimiter, record, cells);
      if (!is_empty_row(cells)) body.take(record, cells);
    });
  }
  body.finish();
}

}  // namespace arcline::replay
