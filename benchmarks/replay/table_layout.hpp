#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "replay/columns.hpp"
#include "replay/lines.hpp"
#include "replay/trace.hpp"

namespace arcline::replay {

/// How to read a table. A file of one key a line is a table of one column.
struct table_layout {
  char delimiter = no_delimiter;
  bool has_guessed_whole_lines = false;
  std::uint64_t header_line = 0;  ///< 0 if there is none. Lines above it are titles.
  table_head head;
};

inline constexpr std::string_view whole_lines_advice =
    "pass --delimiter space and --key-column, or --format keys if each whole line is a key";

/// Works out a layout from a file's first lines, and refuses where they allow more than one.
table_layout find_layout(std::span<const line> sample, const trace_options& options);

/// Whether most lines are four whole numbers between blanks.
bool looks_like_arc_trace(std::span<const line> sample);

/// As the row of sums that ends a spreadsheet is.
bool is_labelled_total(const fields& row);

}  // namespace arcline::replay
