#pragma once

// The decisions of ARC, as plain functions: N. Megiddo and D. S. Modha, "ARC: A Self-Tuning, Low
// Overhead Replacement Cache", USENIX FAST 2003. Recent and frequent are the paper's T1 and T2,
// their ghosts B1 and B2, and the target its p.

#include <algorithm>
#include <cstddef>

#include <arcline/cache/entry/entry.hpp>

namespace arcline::detail::exact_rules {

struct counts {
  std::size_t recent;
  std::size_t frequent;
};

/// A ghost hit moves the target towards its list, and further when that list has the fewer ghosts.
/// `ghosts` includes the one that was hit.
constexpr double adapted_target(double target, arc_list ghost, counts ghosts, double weight,
                                double capacity) noexcept {
  const auto recent = static_cast<double>(std::max<std::size_t>(ghosts.recent, 1));
  const auto frequent = static_cast<double>(std::max<std::size_t>(ghosts.frequent, 1));
  return ghost == arc_list::recent
             ? std::min(capacity, target + (weight * std::max(1.0, frequent / recent)))
             : std::max(0.0, target - (weight * std::max(1.0, recent / frequent)));
}

/// The paper's REPLACE.
constexpr arc_list victim_list(double recent_weight, double target, arc_list ghost) noexcept {
  const bool over = ghost == arc_list::frequent ? recent_weight >= target : recent_weight > target;
  return over ? arc_list::recent : arc_list::frequent;
}

/// Which list must lose its oldest ghost, if either. The paper's limits are T1 + B1 <= c and
/// T1 + T2 + B1 + B2 <= 2c. With the number of entries for c, they hold under weights too.
constexpr arc_list surplus_ghosts(counts entries, counts ghosts) noexcept {
  if (ghosts.recent > entries.frequent) return arc_list::recent;
  if (ghosts.recent + ghosts.frequent > entries.recent + entries.frequent) {
    return arc_list::frequent;
  }
  return arc_list::none;
}

}  // namespace arcline::detail::exact_rules
