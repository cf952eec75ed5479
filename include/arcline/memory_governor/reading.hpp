#pragma once

#include <cstdint>

namespace arcline {

/// Where a limit comes from.
enum class memory_limit : std::uint8_t { host, cgroup_v1, cgroup_v2 };

/// In bytes.
struct memory_reading {
  std::uint64_t total = 0;                     ///< The smallest limit.
  std::uint64_t available = 0;                 ///< The least that is left under any limit.
  memory_limit tightest = memory_limit::host;  ///< The limit that leaves the least.
  /// Some source could not be read, so there may be less. Such a reading never justifies growth.
  bool partial = false;

  bool operator==(const memory_reading&) const = default;
};

}  // namespace arcline
