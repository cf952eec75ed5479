#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "replay/columns.hpp"
#include "replay/lines.hpp"
#include "replay/request_stream.hpp"

namespace arcline::replay {

/// Turns the cells of each row into requests, whichever format they came from.
class row_reader {
 public:
  /// Throws `trace_error` if it cannot find the columns.
  row_reader(table_head head, const trace_options& options, request_stream& out);

  [[nodiscard]] const column_map& columns() const { return columns_; }

  /// Throws `row_error`, having sent nothing.
  void read(std::uint64_t line_number, const fields& cells);

  /// Reports the sizes that it had to guess, and refuses a guess of the key that made no sense.
  void finish() const;

 private:
  struct block_range {
    std::uint64_t first = 0;
    std::uint64_t count = 1;
  };

  [[noreturn]] void refuse(const std::string& noun, const std::string& cell,
                           const std::string& complaint) const;
  [[nodiscard]] std::uint64_t number_in(const std::string& cell, const std::string& noun) const;
  [[nodiscard]] std::uint64_t key_in(const fields& cells) const;
  [[nodiscard]] std::uint64_t key_part(std::size_t column, const std::string& cell) const;
  [[nodiscard]] std::optional<operation> operation_in(const std::string& cell) const;
  [[nodiscard]] double cost_in(const std::string& cell) const;
  [[nodiscard]] duration lifetime_in(const std::string& cell) const;
  [[nodiscard]] block_range blocks_in(const std::string& offset, const std::string& length) const;
  void set_time(const std::string& cell);
  std::uint64_t size_or_mean(std::optional<std::uint64_t> size);

  table_head head_;
  column_map columns_;
  bool has_guessed_key_;
  request_stream* out_;
  std::uint64_t line_number_ = 0;
  std::uint64_t known_sizes_ = 0;
  long double size_sum_ = 0;
  std::uint64_t unknown_sizes_ = 0;
};

}  // namespace arcline::replay
