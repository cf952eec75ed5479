#include "replay/rows.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>
#include <utility>

#include <arcline/platform/mix.hpp>

#include "replay/error.hpp"
#include "replay/quantities.hpp"

namespace arcline::replay {
namespace {

/// As "1.23457E+11", which a spreadsheet writes for many different keys.
bool is_rounded(std::string_view key) {
  const std::size_t exponent = key.find("E+");
  return exponent != std::string_view::npos && exponent > 0 &&
         is_integer(key.substr(exponent + 2)) && key.find_first_not_of("0123456789.,") == exponent;
}

bool says_unknown(std::string_view cell) {
  return cell == "-" || without_zero_fraction(cell) == "-1";
}

}  // namespace

row_reader::row_reader(table_head head, const trace_options& options, request_stream& out)
    : head_(std::move(head)),
      columns_(find_columns(head_, options)),
      has_guessed_key_(options.key_column.empty() && columns_.key.size() == 1 && head_.width > 1),
      out_(&out) {}

void row_reader::read(std::uint64_t line_number, const fields& cells) {
  line_number_ = line_number;
  const auto cell_of = [&](role wanted) {
    const std::optional<std::size_t> column = columns_[wanted];
    return column ? &cells[*column] : nullptr;
  };
  request next{.key = key_in(cells)};
  if (const auto* cell = cell_of(role::operation)) {
    const std::optional<operation> wanted = operation_in(*cell);
    if (!wanted) return;
    next.wanted = *wanted;
  }
  if (const auto* cell = cell_of(role::cost)) next.cost = cost_in(*cell);
  if (const auto* cell = cell_of(role::lifetime)) next.lifetime = lifetime_in(*cell);
  const std::string* const offset = cell_of(role::offset);
  const block_range blocks = offset ? blocks_in(*offset, *cell_of(role::length)) : block_range();
  const std::uint64_t repeats =
      cell_of(role::count) ? number_in(*cell_of(role::count), "count") : 1;
  if (repeats != 0 && blocks.count > max_requests_a_row / repeats) {
    throw row_error(line_number, "the row stands for more requests than the limit, " +
                                     std::to_string(max_requests_a_row));
  }
  const std::string* const size_cell =
      offset || next.wanted == operation::erase ? nullptr : cell_of(role::size);
  std::optional<std::uint64_t> size;
  if (size_cell && !says_unknown(*size_cell) && !size_cell->empty())
    size = number_in(*size_cell, "size");
  if (const auto* cell = cell_of(role::time)) set_time(*cell);

  if (size_cell) next.size = size_or_mean(size);
  if (offset && out_->options.sizes) next.size = out_->options.block_size;
  const std::uint64_t first_key = offset ? detail::mix(next.key) + blocks.first : next.key;
  for (std::uint64_t sent = 0; sent < repeats * blocks.count; ++sent) {
    next.key = first_key + (sent % blocks.count);
    out_->send(next);
  }
}

void row_reader::finish() const {
  constexpr std::uint64_t enough_to_tell = 100;
  if (has_guessed_key_ && out_->requests() >= enough_to_tell && !out_->keys().has_repeats()) {
    throw trace_error("no value of the column " + excerpt(head_.names[columns_.key.front()]) +
                      " repeats, so it does not seem to be the key; pass --key-column");
  }
  if (out_->requests() >= enough_to_tell && 10 * out_->keys().count() > 9 * out_->requests()) {
    out_->sink.note("hardly any key repeats; check that the key has no time or request id in it");
  }
  if (unknown_sizes_ != 0) {
    out_->sink.note("rows whose size is unknown: " + std::to_string(unknown_sizes_) +
                    "; each was given the mean of the sizes before it");
  }
}

void row_reader::refuse(const std::string& noun, const std::string& cell,
                        const std::string& complaint) const {
  throw row_error(line_number_, "the " + noun + ' ' + excerpt(cell) + ' ' + complaint);
}

std::uint64_t row_reader::number_in(const std::string& cell, const std::string& noun) const {
  if (const auto number = whole_number(without_zero_fraction(cell))) return *number;
  refuse(noun, cell, "is not a whole number from 0 to 2^64 - 1");
}

std::uint64_t row_reader::key_in(const fields& cells) const {
  const std::vector<std::size_t>& parts = columns_.key;
  if (parts.empty()) return 0;
  if (std::ranges::all_of(parts, [&](std::size_t column) { return cells[column].empty(); }))
    throw row_error(line_number_, "the key is empty");
  std::uint64_t key = key_part(parts.front(), cells[parts.front()]);
  for (std::size_t at = 1; at < parts.size(); ++at) {
    key = detail::mix(key + detail::golden_step) + key_part(parts[at], cells[parts[at]]);
  }
  return key;
}

std::uint64_t row_reader::key_part(std::size_t column, const std::string& cell) const {
  if (!head_.is_numeric.empty() && !cell.empty()) {
    const bool is_numeric = head_.is_numeric[column];
    if (const auto number = whole_number(without_zero_fraction(cell)); number && is_numeric)
      return *number;
    if (is_rounded(cell)) {
      throw row_error(line_number_, "a spreadsheet has rounded the key " + excerpt(cell) +
                                        "; export the column as text, or pass --text-keys");
    }
    if (is_numeric && !is_integer(cell))
      refuse("key", cell, "is not a number as the others are; pass --text-keys if that is meant");
  }
  return std::hash<std::string>{}(cell);
}

/// Empty for one that does not reach a cache. HTTP's POST and PATCH make a cache drop the URL.
std::optional<operation> row_reader::operation_in(const std::string& cell) const {
  constexpr std::array<std::pair<std::string_view, std::optional<operation>>, 4> meanings{{
      {" get gets gat gats read r head lookup fetch get_lease ", operation::fetch},
      {" set put write w add replace cas append prepend incr decr insert update set_lease ",
       operation::put},
      {" delete del d remove erase invalidate purge post patch ", operation::erase},
      {" options connect trace ", std::nullopt},
  }};
  const std::string word = ' ' + canonical(cell) + ' ';
  for (const auto& [words, meaning] : meanings) {
    if (words.find(word) != std::string_view::npos) return meaning;
  }
  refuse("operation", cell, "is not a known one, such as get, read, set, write or delete");
}

double row_reader::cost_in(const std::string& cell) const {
  constexpr long double max_cost = 1e100;  // So that their sum is finite.
  const std::optional<long double> cost = decimal_number(cell);
  if (cost && *cost >= 0 && *cost <= max_cost) return static_cast<double>(*cost);
  refuse("cost", cell, "is not a number from 0 to 1e100, such as 2.5");
}

duration row_reader::lifetime_in(const std::string& cell) const {
  if (cell.empty() || says_unknown(cell)) return duration::max();
  const std::optional<duration> lifetime = duration_in(cell);
  if (!lifetime) refuse("lifetime", cell, "is not a length of time such as 60 or 5m");
  return *lifetime == duration::zero() ? duration::max() : *lifetime;
}

row_reader::block_range row_reader::blocks_in(const std::string& offset,
                                              const std::string& length) const {
  const std::uint64_t begin = number_in(offset, "offset");
  const std::uint64_t size = number_in(length, "length");
  if (size == 0) return {0, 0};
  if (begin + (size - 1) < begin) throw row_error(line_number_, "the range runs past 2^64");
  const std::uint64_t block_size = out_->options.block_size;
  return {begin / block_size, ((begin + (size - 1)) / block_size) - (begin / block_size) + 1};
}

void row_reader::set_time(const std::string& cell) {
  constexpr long double latest_in_seconds = 1e11;  // The year 5138, or 1973 in milliseconds.
  const std::optional<duration> unit = out_->options.time_unit;
  std::optional<long double> seconds = decimal_number(cell);
  if (seconds && !unit && *seconds > latest_in_seconds) {
    throw trace_error(
        line_number_,
        "the time " + excerpt(cell) +
            " is too large to be in seconds; pass --time-unit, such as ms, us or 100ns");
  }
  if (seconds && unit) *seconds *= std::chrono::duration<long double>(*unit).count();
  if (!seconds) seconds = date_in(cell);
  if (!seconds)
    refuse("time", cell,
           "is neither a number such as 12.5 nor a date such as 2024-01-31T08:15:00Z");
  if (!out_->set_time(*seconds))
    refuse("time", cell, "is over 100 years from the first; check --time-unit");
}

std::uint64_t row_reader::size_or_mean(std::optional<std::uint64_t> size) {
  if (!size) {
    ++unknown_sizes_;
    constexpr long double largest = 1e18;
    return known_sizes_ == 0 ? 1
                             : static_cast<std::uint64_t>(std::min(
                                   size_sum_ / static_cast<long double>(known_sizes_), largest));
  }
  ++known_sizes_;
  size_sum_ += static_cast<long double>(*size);
  return *size;
}

}  // namespace arcline::replay
