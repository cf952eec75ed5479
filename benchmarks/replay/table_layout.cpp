#include "replay/table_layout.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <concepts>
#include <map>
#include <string>
#include <vector>

#include "replay/error.hpp"

namespace arcline::replay {
namespace {

constexpr std::array<std::string_view, 9> key_names{"key", "lbn",   "lba", "obj_id", "object_id",
                                                    "id",  "block", "url", "keys"};
constexpr std::array<std::string_view, 4> size_names{"size", "obj_size", "object_size", "bytes"};

/// Titles and the header must end within this many rows.
constexpr std::size_t max_heading_rows = 16;

struct row {
  std::uint64_t line_number;
  fields cells;
};
using rows = std::span<const row>;

/// Lower case, with spaces and hyphens as underscores.
std::string canonical(std::string_view name) {
  std::string result;
  for (const char each : trimmed(name)) {
    const auto lower = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
    result += each == ' ' || each == '-' ? '_' : lower;
  }
  return result;
}

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, canonical(name)) != names.end();
}

/// Lines that do not split by themselves are left out: reading them later tells what they are.
std::vector<row> rows_of(std::span<const line> sample, char delimiter) {
  std::vector<row> result;
  for (const line& each : sample) {
    fields cells;
    if (split(each.text, delimiter, cells) == split_result::complete && !is_empty_row(cells)) {
      result.push_back({each.number, std::move(cells)});
    }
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

bool names_a_column(const fields& cells, const trace_options& options) {
  return std::ranges::any_of(cells, [&](const std::string& cell) {
    if (cell.empty() || is_integer(cell)) return false;
    return is_among(cell, key_names) || is_among(cell, size_names) ||
           canonical(cell) == canonical(options.key_column) ||
           canonical(cell) == canonical(options.size_column) ||
           canonical(cell) == canonical(options.cost_column);
  });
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

struct column_request {
  std::string_view choice;
  std::span<const std::string_view> usual_names;
  std::string role;
};

std::size_t find_column(const table_layout& layout, std::uint64_t line_number,
                        const column_request& wanted) {
  const std::string flag = "--" + wanted.role + "-column";
  if (const auto number = whole_number(wanted.choice)) {
    if (*number >= 1 && *number <= layout.columns) return *number - 1;
    throw trace_error(line_number, flag + " is " + std::to_string(*number) +
                                       ", but the columns are numbered 1 to " +
                                       std::to_string(layout.columns));
  }
  if (layout.columns == 1 && layout.header.empty()) {
    throw trace_error(line_number, "no columns were found; pass --delimiter");
  }
  if (layout.header.empty()) {
    throw trace_error(line_number, "no header names the " + wanted.role + " column" +
                                       (wanted.choice.empty() ? "" : ' ' + excerpt(wanted.choice)) +
                                       "; pass " + flag + " with a number from 1 to " +
                                       std::to_string(layout.columns) +
                                       ", or --format keys if each whole line is a key");
  }
  std::vector<std::size_t> matches;
  std::string names;
  for (std::size_t column = 0; column < layout.header.size(); ++column) {
    const std::string& name = layout.header[column];
    names += (column == 0 ? "" : ", ") + excerpt(name);
    if (wanted.choice.empty() ? is_among(name, wanted.usual_names)
                              : canonical(name) == canonical(wanted.choice)) {
      matches.push_back(column);
    }
  }
  if (matches.size() == 1) return matches.front();
  throw trace_error(line_number,
                    (matches.empty() ? "no column" : "more than one column") +
                        (wanted.choice.empty() ? " looks like the " + wanted.role
                                               : " is named " + excerpt(wanted.choice)) +
                        "; pass " + flag + " with a number or one of " + names);
}

}  // namespace

bool is_labelled_total(const fields& row) {
  constexpr std::array<std::string_view, 4> labels{"total", "totals", "grand_total", "sum"};
  return row.size() > 1 && !is_integer(row.front()) && is_among(row.front(), labels);
}

std::string_view without_zero_fraction(std::string_view text) {
  for (const std::string_view fraction : {".0", ".00"}) {
    if (text.ends_with(fraction)) return text.substr(0, text.size() - fraction.size());
  }
  return text;
}

bool is_integer(std::string_view text) {
  text = without_zero_fraction(text);
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() &&
         std::ranges::all_of(text, [](char each) { return each >= '0' && each <= '9'; });
}

bool is_empty_row(const fields& row) {
  return std::ranges::all_of(row, [](const std::string& cell) { return cell.empty(); });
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
  const std::vector<row> table = rows_of(sample, layout.delimiter);
  if (table.empty()) return layout;
  layout.columns = usual_width(table);

  rows body = table;
  if (const auto header = find_header(table, layout.columns, options)) {
    layout.header_line = table[*header].line_number;
    layout.header = table[*header].cells;
    while (layout.header.size() > layout.columns && layout.header.back().empty()) {
      layout.header.pop_back();
    }
    layout.columns = layout.header.size();
    body = body.subspan(*header + 1);
  }

  const std::uint64_t line_number = std::max(layout.header_line, table.front().line_number);
  if (layout.columns > 1 || !options.key_column.empty()) {
    layout.key_column = find_column(layout, line_number, {options.key_column, key_names, "key"});
  }
  if (options.sizes || !options.size_column.empty()) {
    if (layout.columns == 1) throw trace_error(line_number, "there is one column, so no sizes");
    layout.size_column =
        find_column(layout, line_number, {options.size_column, size_names, "size"});
  }
  if (!options.cost_column.empty()) {
    if (layout.columns == 1) throw trace_error(line_number, "there is one column, so no costs");
    layout.cost_column = find_column(layout, line_number, {options.cost_column, {}, "cost"});
  }
  layout.numeric_keys = !options.text_keys && is_numeric_column(body, layout.key_column);
  return layout;
}

}  // namespace arcline::replay
