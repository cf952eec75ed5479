#include "replay/table_layout.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <map>
#include <string>
#include <vector>

#include "replay/error.hpp"
#include "replay/quantities.hpp"

namespace arcline::replay {
namespace {

/// Titles and the header must end within this many rows.
constexpr std::size_t max_heading_rows = 16;

struct row {
  std::uint64_t line_number;
  fields cells;
};
using rows = std::span<const row>;

/// Lines that do not split are left out: reading them later tells what they are.
std::vector<row> rows_of(std::span<const line> sample, char delimiter) {
  std::vector<row> result;
  for (std::size_t first = 0, end = 1; first < sample.size(); first = end++) {
    fields cells;
    split_result outcome = split(sample[first].text, delimiter, cells);
    // A title's quote need not be closed.
    const bool may_span_lines = delimiter != no_delimiter && !result.empty();
    while (may_span_lines && outcome == split_result::quote_open && end < sample.size()) {
      outcome = split_more(sample[end++].text, delimiter, cells);
    }
    if (outcome == split_result::complete && !is_empty_row(cells))
      result.push_back({sample[first].number, std::move(cells)});
  }
  return result;
}

/// The commonest number of fields; of two as common, the greater.
std::size_t usual_width(rows table) {
  std::map<std::size_t, std::size_t, std::greater<>> counts;
  for (const row& each : table) ++counts[each.cells.size()];
  const auto commonest =
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
  return commonest == counts.end() ? 1 : commonest->first;
}

bool mostly(rows table, std::predicate<const fields&> auto holds) {
  const auto count = std::ranges::count_if(table, holds, &row::cells);
  return count > 0 && 3 * static_cast<std::size_t>(count) >= 2 * table.size();
}

bool is_numeric_column(rows table, std::size_t column) {
  return mostly(table, [&](const fields& cells) {
    return column < cells.size() && is_integer(cells[column]);
  });
}

bool is_numbers_between_blanks(const fields& cells) {
  return cells.size() > 1 && std::ranges::all_of(cells, is_integer);
}

char find_delimiter(std::span<const line> sample, const trace_options& options) {
  if (options.delimiter) return *options.delimiter;
  if (options.format == trace_format::keys) return no_delimiter;

  // Where two divide the rows evenly, as with decimal commas, the header has only the true one.
  std::multimap<std::uint64_t, char> by_first_even_row;
  for (const char candidate : {',', ';', '\t', '|'}) {
    const std::vector<row> table = rows_of(sample, candidate);
    const std::size_t width = usual_width(table);
    if (width == 1) continue;
    const auto first =
        std::ranges::find(table, width, [](const row& each) { return each.cells.size(); });
    by_first_even_row.emplace(first->line_number, candidate);
  }
  if (by_first_even_row.empty()) {
    if (options.text_keys || !mostly(rows_of(sample, ' '), is_numbers_between_blanks)) {
      return no_delimiter;
    }
    throw trace_error(sample.front().number,
                      "several numbers to a line, but not the four of an ARC trace; pass "
                      "--delimiter space and --key-column");
  }
  const auto [line_number, delimiter] = *by_first_even_row.begin();
  if (by_first_even_row.count(line_number) > 1) {
    throw trace_error(line_number, "more than one delimiter fits; pass --delimiter");
  }
  return delimiter;
}

/// Words, with no number among them, right above a row that has a number in a numeric column.
bool heads_numbers(const fields& cells, rows below) {
  if (below.empty() || std::ranges::any_of(cells, is_integer)) return false;
  // Such a word, alone, is more likely a hexadecimal key above ones that happen to be all digits.
  if (cells.size() == 1 &&
      cells[0].find_first_not_of("0123456789abcdefxABCDEF") == std::string::npos)
    return false;
  for (std::size_t column = 0; column < std::min(cells.size(), below[0].cells.size()); ++column) {
    if (!cells[column].empty() && is_integer(below[0].cells[column]) &&
        is_numeric_column(below, column)) {
      return true;
    }
  }
  return false;
}

/// A title is narrower than the table, or is one cell that a spreadsheet has padded. Above a single
/// column, it is a phrase or a comment.
bool may_be_title(const fields& cells, std::size_t width) {
  if (width == 1) return cells[0].starts_with('#') || cells[0].find(' ') != std::string::npos;
  const auto filled = std::ranges::count_if(cells, [](const auto& cell) { return !cell.empty(); });
  return cells.size() < width || filled == 1;
}

/// The header is the first row that is no title, if it has a known name or stands over numbers.
std::optional<std::size_t> find_header(rows table, std::size_t width,
                                       const trace_options& options) {
  if (options.header == false) return std::nullopt;
  const auto is_named = [&](std::size_t at) {
    const fields& cells = table[at].cells;
    return names_a_column(cells, options) && std::ranges::none_of(cells, is_integer) &&
           cells.size() + 1 >= width && (cells.size() > 1 || width <= 2);
  };
  const std::size_t last = std::min(table.size(), max_heading_rows) - 1;
  std::size_t at = 0;
  while (at < last && !is_named(at) && may_be_title(table[at].cells, width)) ++at;
  if (is_named(at)) return at;
  // A title such as "Exported,2024" is as wide as a narrow table.
  if (width > 1 && at < last && is_named(at + 1)) return at + 1;

  const bool text_column = width == 1 && options.text_keys;
  if (!text_column && heads_numbers(table[at].cells, table.subspan(at + 1))) return at;
  if (!text_column && width == 1 && at > 0 && heads_numbers(table[at - 1].cells, table.subspan(at)))
    return at - 1;
  if (options.header == true) return may_be_title(table[at].cells, width) ? 0 : at;
  if (width > 1 && whole_number(options.key_column) &&
      std::ranges::none_of(table[at].cells, is_integer)) {
    throw trace_error(table[at].line_number,
                      "this may be a header or a request; pass --header or --no-header");
  }
  return std::nullopt;
}

/// As "08:15:00".
bool has_time_of_day(std::string_view text) {
  for (std::size_t colon = text.find(':', 2);
       colon != std::string_view::npos && colon + 6 <= text.size();
       colon = text.find(':', colon + 1)) {
    if (text[colon + 3] == ':' && whole_number(text.substr(colon - 2, 2)) &&
        whole_number(text.substr(colon + 1, 2)) && whole_number(text.substr(colon + 4, 2)))
      return true;
  }
  return false;
}

/// Several words to a line, among which is a time of day, or a first number that only rises.
bool has_times(std::span<const line> sample) {
  const std::vector<row> table = rows_of(sample, ' ');
  if (!mostly(table, [](const fields& words) { return words.size() > 1; })) return false;
  if (mostly(table,
             [](const fields& words) { return std::ranges::any_of(words, has_time_of_day); }))
    return true;
  std::vector<long double> firsts;
  for (const row& each : table) {
    if (const auto number = decimal_number(each.cells.front())) firsts.push_back(*number);
  }
  return firsts.size() > 1 && firsts.size() + 1 >= table.size() && std::ranges::is_sorted(firsts) &&
         firsts.front() < firsts.back();
}

}  // namespace

bool is_labelled_total(const fields& row) {
  constexpr std::array<std::string_view, 4> labels{"total", "totals", "grand_total", "sum"};
  return row.size() > 1 && !is_integer(row.front()) &&
         std::ranges::count(labels, canonical(row.front())) != 0;
}

bool looks_like_arc_trace(std::span<const line> sample) {
  // Tabs alone make a table; the ARC traces have spaces.
  if (sample.empty() || sample.front().text.find('\t') != std::string::npos) return false;
  const std::vector<row> table = rows_of(sample, ' ');
  const auto fits = [](const fields& cells) {
    return cells.size() == 4 && is_numbers_between_blanks(cells);
  };
  return mostly(table, fits) || (!table.empty() && fits(table.front().cells));
}

table_layout find_layout(std::span<const line> sample, const trace_options& options) {
  table_layout layout;
  layout.delimiter = find_delimiter(sample, options);
  layout.has_guessed_whole_lines = layout.delimiter == no_delimiter &&
                                   options.format != trace_format::keys && !options.text_keys;
  if (layout.has_guessed_whole_lines && options.key_column.empty() && has_times(sample)) {
    throw trace_error(sample.front().number,
                      "each line seems to have a time, so whole lines are no keys; " +
                          std::string(whole_lines_advice));
  }
  const std::vector<row> table = rows_of(sample, layout.delimiter);
  if (table.empty()) return layout;
  table_head& head = layout.head;
  head.width = usual_width(table);

  rows body = table;
  if (const auto header = find_header(table, head.width, options)) {
    layout.header_line = table[*header].line_number;
    head.names = table[*header].cells;
    while (head.names.size() > head.width && head.names.back().empty()) head.names.pop_back();
    head.width = head.names.size();
    body = body.subspan(*header + 1);
  }
  head.line_number = std::max(layout.header_line, table.front().line_number);
  for (std::size_t column = 0; column < head.width && !options.text_keys; ++column) {
    head.is_numeric.push_back(is_numeric_column(body, column));
  }
  return layout;
}

}  // namespace arcline::replay
