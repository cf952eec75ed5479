#pragma once

// Which column holds what. A JSON line's fields and the parts of a log's line are columns too.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/lines.hpp"
#include "replay/trace.hpp"

namespace arcline::replay {

struct table_head {
  std::size_t width = 1;
  fields names{};  ///< Empty if it has no header.
  std::uint64_t line_number = 1;
  std::vector<bool> is_numeric{};  ///< By column; it may be empty. In such a column, 007 is 7.
  bool is_json = false;
};

enum class role : std::uint8_t { size, cost, operation, count, time, lifetime, offset, length };

struct column_map {
  [[nodiscard]] std::optional<std::size_t>& operator[](role of) {
    return others.at(static_cast<std::size_t>(of));
  }
  [[nodiscard]] std::optional<std::size_t> operator[](role of) const {
    return others.at(static_cast<std::size_t>(of));
  }

  /// The key's, and then the others.
  [[nodiscard]] std::vector<std::size_t> all() const;

  std::vector<std::size_t> key;  ///< Empty only if there is an offset.
  std::array<std::optional<std::size_t>, 8> others;
};

/// The names and numbers that the flags give, but for the key's.
std::vector<std::string> columns_chosen(const trace_options& options);
bool chooses_columns(const trace_options& options);

/// Whether one of the cells is a name that a flag gives, or a usual one for a key or a size.
bool names_a_column(const fields& cells, const trace_options& options);

/// Refuses where there is no such column, or more than one.
column_map find_columns(const table_head& head, const trace_options& options);

/// Names the flags for the columns that are left out and would change the result.
void note_unused_columns(const table_head& head, const column_map& used, const trace_sink& sink);

}  // namespace arcline::replay
