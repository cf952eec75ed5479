#include "replay/quantities.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <limits>
#include <map>
#include <memory>
#include <system_error>

#include "replay/lines.hpp"

namespace arcline::replay {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

std::size_t length_of_prefix(std::string_view text, std::string_view allowed) {
  return std::min(text.find_first_not_of(allowed), text.size());
}

}  // namespace

std::string canonical(std::string_view name) {
  std::string result;
  for (const char each : trimmed(name)) {
    const auto lower = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
    result += each == ' ' || each == '-' ? '_' : lower;
  }
  return result;
}

std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t number = 0;
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

std::optional<long double> decimal_number(std::string_view text) {
  if (text.empty() || length_of_prefix(text, "0123456789.eE+-") != text.size()) return std::nullopt;
  const std::string terminated(text);
  char* stop = nullptr;
  const long double number = std::strtold(terminated.c_str(), &stop);
  return *stop == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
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
  return !text.empty() && length_of_prefix(text, decimal_digits) == text.size();
}

std::optional<amount> amount_in(std::string_view text) {
  static const std::map<std::string, std::uint64_t> units{{"", 1},
                                                          {"k", 1'000},
                                                          {"m", 1'000'000},
                                                          {"g", 1'000'000'000},
                                                          {"b", 1},
                                                          {"kb", 1'000},
                                                          {"mb", 1'000'000},
                                                          {"gb", 1'000'000'000},
                                                          {"tb", 1'000'000'000'000},
                                                          {"kib", 1U << 10U},
                                                          {"mib", 1U << 20U},
                                                          {"gib", 1U << 30U},
                                                          {"tib", std::uint64_t{1} << 40U}};
  const std::size_t digits = length_of_prefix(text, decimal_digits);
  const std::optional<std::uint64_t> number = whole_number(text.substr(0, digits));
  const auto unit = units.find(canonical(text.substr(digits)));
  // A leading zero is most likely the tail of "10,000", which the comma has split.
  if (!number || (digits > 1 && text.front() == '0') || unit == units.end() ||
      *number > std::numeric_limits<std::uint64_t>::max() / unit->second) {
    return std::nullopt;
  }
  return amount{*number * unit->second, unit->first.ends_with('b')};
}

std::optional<duration> duration_in(std::string_view text) {
  using namespace std::chrono_literals;
  static const std::map<std::string, duration> units{{"", 1s},      {"ns", 1ns}, {"us", 1us},
                                                     {"ms", 1ms},   {"s", 1s},   {"m", 1min},
                                                     {"min", 1min}, {"h", 1h},   {"d", 24h}};
  const std::size_t digits = length_of_prefix(text, "0123456789.");
  const std::optional<long double> number = decimal_number(text.substr(0, digits));
  const auto unit = units.find(canonical(text.substr(digits)));
  if (!number || unit == units.end()) return std::nullopt;
  const long double ticks = *number * static_cast<long double>(unit->second.count());
  return duration(std::llround(std::min<long double>(ticks, max_duration.count())));
}

std::optional<long double> date_in(const std::string& text) {
  for (const char* const form : {"%d/%b/%Y:%T", "%FT%T", "%F %T"}) {
    std::tm parts{};
    const char* rest = strptime(text.c_str(), form, &parts);
    if (rest == nullptr) continue;
    const std::string_view fraction(
        rest, *rest == '.' ? 1 + length_of_prefix(rest + 1, decimal_digits) : 0);
    rest += fraction.size();
    if (*rest != '\0') rest = strptime(rest, " %z", &parts);
    if (rest == nullptr || *rest != '\0') return std::nullopt;
    const long zone = parts.tm_gmtoff;
    return static_cast<long double>(timegm(&parts) - zone) + decimal_number(fraction).value_or(0);
  }
  return std::nullopt;
}

}  // namespace arcline::replay
