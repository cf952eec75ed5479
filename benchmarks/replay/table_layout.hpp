#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "replay/lines.hpp"
#include "replay/trace.hpp"

namespace arcline::replay {

/// How to read a table. A file of one key a line is a table of one column.
struct table_layout {
  char delimiter = no_delimiter;
  std::size_t columns = 1;
  std::uint64_t header_line = 0;  ///< 0 if there is none. Lines above it are titles.
  fields header;
  std::size_t key_column = 0;
  std::optional<std::size_t> size_column;
  std::optional<std::size_t> cost_column;
  bool numeric_keys = false;
};

/// Works out a layout from a file's first lines, and refuses where they allow more than one.
table_layout find_layout(std::span<const line> sample, const trace_options& options);

/// Whether most lines are four whole numbers between blanks.
bool looks_like_arc_trace(std::span<const line> sample);

/// As the row of sums that ends a spreadsheet is.
bool is_labelled_total(const fields& row);

/// Drops the ".0" or ".00" that a data frame adds. Not ".000", which may be a thousand.
std::string_view without_zero_fraction(std::string_view text);

bool is_integer(std::string_view text);
bool is_empty_row(const fields& row);

}  // namespace arcline::replay
