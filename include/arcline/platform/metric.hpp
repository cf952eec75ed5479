#pragma once

#include <cstdint>
#include <string_view>

namespace arcline::detail {

/// One statistic, as `metrics.hpp` writes it.
struct metric {
  /// `elapsed` is a counter of nanoseconds. Each format adds its own unit to the name.
  enum kind : std::uint8_t { counter, gauge, elapsed };

  kind type;
  std::string_view name;  ///< At most 31 characters, for kstat's first column.
  std::uint64_t value;
  std::string_view help;
  std::string_view group{};  ///< Goes in front of the name, as part of it.
};

/// Each component specialises this beside its statistics, with a `subject`, such as "cache", and
/// `list(stats)`, which gives a range of metrics.
template <class Stats>
struct metrics_of;

}  // namespace arcline::detail
