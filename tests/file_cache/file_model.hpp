#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <shared_mutex>
#include <span>
#include <vector>

#include <gtest/gtest.h>

#include "file_cache/support.hpp"

namespace arcline::test {

/// A file is a row of cells that do not line up with blocks or sectors. Each cell is written by one
/// thread, in numbered versions; so a reader knows the few that it may see.
class file_model {
 public:
  struct cell {
    std::atomic<std::uint64_t> begun = 0;
    std::atomic<std::uint64_t> finished = 0;
    std::uint64_t blank = 0;  ///< The version that is all zeros.
  };

  file_model(std::size_t size_of_cell, std::size_t most_bytes)
      : cell_size(size_of_cell), cells(most_bytes / size_of_cell) {}

  [[nodiscard]] std::size_t extent() const { return cells.size() * cell_size; }

  [[nodiscard]] std::byte byte_at(std::size_t offset, std::uint64_t version) const {
    if (version == cells[offset / cell_size].blank) return {};
    return static_cast<std::byte>((offset / 7) + (offset / block * 31) + cell_size +
                                  (version * 57));
  }

  [[nodiscard]] bytes contents(std::size_t number, std::uint64_t version) const {
    bytes made(cell_size);
    std::ranges::generate(
        made, [&, at = number * cell_size]() mutable { return byte_at(at++, version); });
    return made;
  }

  [[nodiscard]] std::vector<std::uint64_t> finished_versions() const {
    std::vector<std::uint64_t> versions(cells.size());
    std::ranges::transform(cells, versions.begin(),
                           [](const cell& each) { return each.finished.load(); });
    return versions;
  }

  /// Whether a read that began at these versions may have given this.
  [[nodiscard]] ::testing::AssertionResult allows(std::size_t offset,
                                                  std::span<const std::byte> got,
                                                  const std::vector<std::uint64_t>& oldest) const {
    for (const std::byte each : got) {
      const std::size_t number = offset / cell_size;
      std::uint64_t version = oldest.at(number);
      while (each != byte_at(offset, version)) {
        if (++version > cells[number].begun) {
          return ::testing::AssertionFailure()
                 << "wrong byte at " << offset << ", cells of " << cell_size;
        }
      }
      ++offset;
    }
    return ::testing::AssertionSuccess();
  }

  void extend_to(std::size_t end) {
    for (std::size_t seen = size; seen < end && !size.compare_exchange_weak(seen, end);) {
    }
  }

  /// With no other thread in the file.
  void truncate(std::size_t count) {
    for (cell& each : std::span(cells).subspan(count)) each.finished = each.blank = ++each.begun;
    size = count * cell_size;
  }

  std::size_t cell_size;
  std::vector<cell> cells;
  std::atomic<std::size_t> size = 0;  ///< It is at least this.
  std::shared_mutex structure;        ///< Shared by all but truncation and reopening.
};

}  // namespace arcline::test
