#pragma once

// Numbers, sizes and times, as traces and flags spell them. Each is empty if the text is not one.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "replay/trace.hpp"

namespace arcline::replay {

/// Lower case, with spaces and hyphens as underscores.
std::string canonical(std::string_view name);

std::optional<std::uint64_t> whole_number(std::string_view text);
std::optional<long double> decimal_number(std::string_view text);

/// Drops the ".0" or ".00" that a data frame adds. Not ".000", which may be a thousand.
std::string_view without_zero_fraction(std::string_view text);
bool is_integer(std::string_view text);

struct amount {
  std::uint64_t number;
  bool is_in_bytes;
};

/// As "5000", "64k", "64MB" or "512MiB".
std::optional<amount> amount_in(std::string_view text);

/// Times and lifetimes end here, so that their sum fits in a `duration`.
inline constexpr duration max_duration = std::chrono::years(100);

/// As "60", which is seconds, "500ms" or "1.5h".
std::optional<duration> duration_in(std::string_view text);

/// The seconds since 1970 of a date and time, in the form of ISO 8601 or of an access log.
std::optional<long double> date_in(const std::string& text);

}  // namespace arcline::replay
