#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/lockstat.hpp>

namespace arcline::test {

class Lockstat : public ::testing::Test {
 protected:
  Lockstat() { lockstat::reset(); }

  static std::vector<lockstat::row> rows_of(std::string_view lock,
                                            lockstat::sublists shown = lockstat::sublists::summed) {
    std::vector<lockstat::row> rows = lockstat::snapshot(shown);
    std::erase_if(rows, [&](const lockstat::row& each) { return each.lock != lock; });
    return rows;
  }

  static std::uint64_t total(std::string_view lock,
                             std::uint64_t lockstat::row::* field = &lockstat::row::acquisitions) {
    std::uint64_t sum = 0;
    for (const lockstat::row& each : rows_of(lock)) sum += each.*field;
    return sum;
  }

  /// The row of a lock for the function whose name ends so; blank if there is none.
  static lockstat::row row_at(std::string_view lock, std::string_view function) {
    const std::vector<lockstat::row> rows = rows_of(lock);
    const auto found = std::ranges::find_if(
        rows, [&](const lockstat::row& each) { return each.caller.ends_with(function); });
    return found == rows.end() ? lockstat::row{} : *found;
  }
};

}  // namespace arcline::test
