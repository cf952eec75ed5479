#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/platform/mix.hpp>
#include <arcline/vdev_queue.hpp>

#include "support/scratch_directory.hpp"
#include "support/sizes.hpp"

namespace arcline {

inline std::ostream& operator<<(std::ostream& out, const io_result& shown) {
  return out << shown.bytes << " bytes, " << shown.error.message();
}

namespace test {

inline constexpr std::size_t block = 4 * kib;

using both_intakes = ::testing::Types<single_lock_policy, default_policy>;

template <class Policy>
using simulated_queue = vdev_queue<simulated_disk, Policy>;

inline constexpr auto ignore = [](io_result /*result*/) {};

/// Bytes that are aligned for direct I/O.
class aligned_bytes {
 public:
  explicit aligned_bytes(std::size_t size) : pages_(size) {}

  [[nodiscard]] std::span<std::byte> all() const { return pages_.bytes(); }
  [[nodiscard]] std::span<std::byte> block_at(std::size_t number) const {
    return all().subspan(number * block, block);
  }

 private:
  detail::page_mapping pages_;
};

/// What a file holds at an offset, so that any misplaced byte shows.
inline std::byte pattern_at(std::uint64_t offset) {
  return static_cast<std::byte>(detail::mix(offset / 8) >> (8 * (offset % 8)));
}

inline void fill_with_pattern(std::span<std::byte> bytes, std::uint64_t offset = 0) {
  std::ranges::generate(bytes, [&] { return pattern_at(offset++); });
}

inline bool has_pattern(std::span<const std::byte> bytes, std::uint64_t offset = 0) {
  return std::ranges::all_of(bytes, [&](std::byte each) { return each == pattern_at(offset++); });
}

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
