#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "support/bytes.hpp"
#include "support/scratch_directory.hpp"
#include "support/sizes.hpp"

namespace arcline {

inline std::ostream& operator<<(std::ostream& out, const io_result& shown) {
  return out << shown.bytes << " bytes, " << shown.error.message();
}

namespace test {

using both_intakes = ::testing::Types<single_lock_policy, default_policy>;

template <class Policy>
using simulated_queue = vdev_queue<simulated_disk, Policy>;

inline constexpr auto ignore = [](io_result /*result*/) {};

/// Records the commands that a simulated disk serves.
class disk_log {
 public:
  explicit disk_log(simulated_disk& disk) {
    disk.set_script([this](const disk_command& command) {
      commands.push_back(command);
      return disk_fault{};
    });
  }

  [[nodiscard]] std::vector<std::uint64_t> blocks() const {
    std::vector<std::uint64_t> numbers(commands.size());
    std::ranges::transform(commands, numbers.begin(),
                           [](const disk_command& each) { return each.offset / block; });
    return numbers;
  }

  std::vector<disk_command> commands;
};

}  // namespace test
}  // namespace arcline

/// Declares a suite that runs in the single-lock form and in the multilist form.
#define ARCLINE_SUITE_FOR_BOTH_INTAKES(suite) \
  template <class Policy>                     \
  class suite : public ::testing::Test {};    \
  TYPED_TEST_SUITE(suite, ::arcline::test::both_intakes, )
