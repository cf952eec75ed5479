#include "replay/lines.hpp"

#include <algorithm>
#include <utility>

#include "replay/error.hpp"

namespace arcline::replay {
namespace {

bool is_blank(char each) { return each == ' ' || each == '\t'; }

/// Moves the rest of a quoted field from `rest` to `field`. False if the quote never closes.
bool take_quoted(std::string_view& rest, std::string& field) {
  for (;;) {
    const std::size_t quote = rest.find('"');
    field += rest.substr(0, quote);
    if (quote == std::string_view::npos) return false;
    rest.remove_prefix(quote + 1);
    if (!rest.starts_with('"')) return true;
    field += '"';
    rest.remove_prefix(1);
  }
}

}  // namespace

bool line_reader::next(line& into) {
  if (previewed_.empty()) return read(into);
  into = std::move(previewed_.front());
  previewed_.pop_front();
  return true;
}

std::vector<line> line_reader::preview(std::size_t count) {
  std::vector<line> filled;
  std::size_t bytes = 0;
  for (line each; filled.size() < count && bytes < max_line_bytes && read(each);) {
    // Blank lines are not kept, so that no number of them can fill the memory.
    if (trimmed(each.text).empty()) continue;
    bytes += each.text.size();
    filled.push_back(each);
    previewed_.push_back(each);
  }
  return filled;
}

bool line_reader::read(line& into) {
  into.number = lines_read_ + 1;
  try {
    if (!read_unlocated(into.text)) return false;
  } catch (const trace_error& error) {
    throw trace_error(into.number, error.what());
  }
  ++lines_read_;
  return true;
}

bool line_reader::read_unlocated(std::string& into) {
  into.clear();
  for (std::string_view ahead; !(ahead = text_.peek()).empty();) {
    const auto* const stop = std::ranges::find_if(
        ahead, [](char each) { return each == '\n' || each == '\r' || each == '\0'; });
    into.append(ahead.begin(), stop);
    text_.skip(static_cast<std::size_t>(stop - ahead.begin()));
    if (into.size() > max_line_bytes)
      throw trace_error("the line is longer than the limit, 16 MiB");
    if (stop == ahead.end()) continue;
    if (*stop == '\0')
      throw trace_error(
          "a NUL byte: this is not text; for raw keys, pass --format binary32 or binary64");
    text_.skip(text_.peek(2).starts_with("\r\n") ? 2 : 1);
    return true;
  }
  return !into.empty();
}

split_result split(std::string_view record, char delimiter, fields& into) {
  const bool by_blanks = delimiter == ' ';
  const auto separates = [&](char each) { return by_blanks ? is_blank(each) : each == delimiter; };
  std::string_view rest = by_blanks ? trimmed(record) : record;
  const auto skip_blanks = [&](bool also_separators) {
    while (!rest.empty() && is_blank(rest.front()) &&
           (also_separators || !separates(rest.front()))) {
      rest.remove_prefix(1);
    }
  };

  for (into.clear(); into.size() < max_fields; rest.remove_prefix(1)) {
    std::string& field = into.emplace_back();
    skip_blanks(by_blanks);
    if (rest.starts_with('"')) {
      rest.remove_prefix(1);
      if (!take_quoted(rest, field)) return split_result::quote_open;
      skip_blanks(false);
      if (!rest.empty() && !separates(rest.front())) return split_result::text_after_quote;
    } else {
      const auto length =
          static_cast<std::size_t>(std::ranges::find_if(rest, separates) - rest.begin());
      field = trimmed(rest.substr(0, length));
      rest.remove_prefix(length);
    }
    if (rest.empty()) return split_result::complete;
  }
  return split_result::too_many_fields;
}

split_result split_more(std::string_view next_line, char delimiter, fields& into) {
  fields more;
  const split_result result = split('"' + std::string(next_line), delimiter, more);
  into.back() += '\n' + more.front();
  into.insert(into.end(), more.begin() + 1, more.end());
  return into.size() > max_fields ? split_result::too_many_fields : result;
}

bool is_empty_row(const fields& row) {
  return std::ranges::all_of(row, [](const std::string& cell) { return cell.empty(); });
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace arcline::replay
