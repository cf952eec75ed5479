// The cost of a call follows what it works on. Each test counts steps at two sizes.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>

#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>

#include "file_cache/support.hpp"
#include "support/steps.hpp"
#include "vdev_queue/manual_device.hpp"

namespace arcline::test {
namespace {

TEST(Complexity, OfASyncFollowsTheWrittenFiles) {
  const auto steps_for_each_of = [](std::size_t files) {
    manual_device disk(true);
    vdev_queue queue(disk);
    const bytes data(1);
    return steps_of([&] {
             for (std::size_t number = 0; number < files; ++number) {
               EXPECT_EQ(queue.write({std::make_shared<device_file>(), 0}, data), io_result{1});
             }
             EXPECT_FALSE(queue.sync());
           }) /
           files;
  };
  EXPECT_LT(steps_for_each_of(4'000), 2 * steps_for_each_of(100));
}

TEST(Complexity, OfASyncWithACallbackIgnoresTheOthersThatWait) {
  for (const std::size_t syncs_of_a_file : {1U, 10'000U}) {
    const auto steps_for_each_of = [&](std::size_t syncs) {
      simulated_disk disk({.keeps_data = false});
      vdev_queue queue(disk, {.merge_limit = 0});
      const bytes data(1);
      std::shared_ptr<simulated_file> file;
      return steps_of([&] {
               for (std::size_t number = 0; number < syncs; ++number) {
                 if (number % syncs_of_a_file == 0) file = disk.create_file();
                 queue.submit_write({file, number}, data, io_class::sync_write, [](io_result) {});
                 queue.sync(file, [](std::error_code error) { EXPECT_FALSE(error); });
               }
               queue.drain();
             }) /
             syncs;
    };
    EXPECT_LT(steps_for_each_of(3'000), 2 * steps_for_each_of(100));
  }
}

/// For a sparse file of 4 GiB with one cached block, beside another file that has `others` blocks
/// cached or, if they are not `is_filled`, kept for their reader's return.
std::uint64_t steps_to_forget(std::size_t others, bool is_filled,
                              void (*forget)(file_cache<>::file&)) {
  const scratch_directory scratch;
  file_cache<> files({.capacity = 1'024 * mib,
                      .block_size = block,
                      .read_ahead = 0,
                      .caching = io_mode::buffered});
  const auto other = files.open(scratch.path / "other", open_mode::create);
  other.truncate(others * block);
  for (std::size_t number = 0; number < others; ++number) {
    read_from(other, number * block, 1, {.fill_cache = is_filled});
  }
  const std::size_t weight = files.weight();
  EXPECT_GE(weight, others * block);

  auto file = files.open(scratch.path / "large", open_mode::create);
  file.write((std::uint64_t{4} << 30U) - block, filled(block, 1));
  EXPECT_GT(files.weight(), weight);
  const std::uint64_t steps = steps_of([&] { forget(file); });
  EXPECT_EQ(files.weight(), weight);
  return steps;
}

void expect_to_ignore_other_files(void (*forget)(file_cache<>::file&)) {
  for (const bool is_filled : {true, false}) {
    const std::uint64_t beside_few = steps_to_forget(200, is_filled, forget);
    EXPECT_LT(beside_few, 50'000U) << "the file has a million blocks";
    EXPECT_LT(steps_to_forget(2'000, is_filled, forget), 3 * beside_few)
        << "a tree search may grow";
  }
}

TEST(Complexity, OfClosingCuttingOrInvalidatingAFileFollowsItsOwnBlocks) {
  expect_to_ignore_other_files([](file_cache<>::file& file) { file.close(); });
  expect_to_ignore_other_files([](file_cache<>::file& file) { file.truncate(1); });
  expect_to_ignore_other_files([](file_cache<>::file& file) { file.invalidate(); });
}

}  // namespace
}  // namespace arcline::test
