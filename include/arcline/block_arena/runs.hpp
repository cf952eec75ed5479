#pragma once

// Which idle blocks to give back. Plain arithmetic, with no lock and no system call.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace arcline::detail {

/// Blocks that lie side by side, by their place in a sorted list.
struct block_run {
  std::size_t first;
  std::size_t count;

  bool operator==(const block_run&) const = default;
};

/// `group` is the fewest blocks that make whole pages; only whole groups can be given back.
struct block_geometry {
  std::size_t stride;
  std::size_t group;
  std::size_t page;
};

/// The longest runs of whole pages among blocks at these sorted addresses, longest first, and
/// `most` blocks in all, to the nearest group above.
inline std::vector<block_run> longest_runs(std::span<const std::size_t> addresses,
                                           block_geometry shape, std::size_t most) {
  std::vector<block_run> runs;
  for (std::size_t first = 0, end = 0; first < addresses.size(); first = end) {
    end = first + 1;
    if (addresses[first] % shape.page != 0) continue;
    while (end < addresses.size() && addresses[end] - addresses[end - 1] == shape.stride) ++end;
    const std::size_t count = (end - first) / shape.group * shape.group;
    if (count != 0) runs.push_back({first, count});
  }
  std::ranges::sort(runs, std::greater<>{}, &block_run::count);

  std::size_t kept = 0;
  for (; kept < runs.size() && most > 0; ++kept) {
    std::size_t& count = runs[kept].count;
    if (count > most) count = (most + shape.group - 1) / shape.group * shape.group;
    most -= std::min(most, count);
  }
  runs.resize(kept);
  return runs;
}

}  // namespace arcline::detail
