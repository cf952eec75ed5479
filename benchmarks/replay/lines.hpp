#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "replay/bytes.hpp"

namespace arcline::replay {

inline constexpr std::size_t max_line_bytes = std::size_t{16} << 20U;
inline constexpr std::size_t max_fields = 4096;

struct line {
  std::uint64_t number = 0;  ///< From 1.
  std::string text;
};

/// Lines that end in LF, CRLF or CR, or with the file.
class line_reader {
 public:
  explicit line_reader(byte_stream text) : text_(std::move(text)) {}

  bool next(line& into);

  /// Up to `count` of the coming lines that are not blank. `next` still gives them.
  std::vector<line> preview(std::size_t count);

 private:
  bool read(line& into);
  bool read_unlocated(std::string& into);

  byte_stream text_;
  std::deque<line> previewed_;
  std::uint64_t lines_read_ = 0;
};

using fields = std::vector<std::string>;

/// Stands for "one field to a line".
inline constexpr char no_delimiter = '\n';

enum class split_result : std::uint8_t { complete, quote_open, text_after_quote, too_many_fields };

/// Splits one CSV record, unquotes its fields and trims the blanks around them. With a space as
/// the delimiter, any run of blanks separates two fields.
split_result split(std::string_view record, char delimiter, fields& into);

/// Goes on with a record whose last line ended in `quote_open`.
split_result split_more(std::string_view next_line, char delimiter, fields& into);

bool is_empty_row(const fields& row);
std::string_view trimmed(std::string_view text);

}  // namespace arcline::replay
