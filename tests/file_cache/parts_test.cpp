// The parts that need no thread or device.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/file_cache/cached_block.hpp>
#include <arcline/file_cache/streams.hpp>
#include <arcline/platform/file_status.hpp>

#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using detail::block_range;

block_range miss(detail::stream_table& streams, std::uint64_t number, bool is_foreseen = true) {
  return streams.follow({.blocks = {number, number + 1},
                         .call_end = number + 1,
                         .first_unforeseen = is_foreseen ? detail::no_block : number},
                        64, 16, [](std::uint64_t /*block*/) { return false; });
}

TEST(Streams, TheWindowOpensAtTheThirdBlockAndGrowsToItsLimitWithoutGaps) {
  detail::stream_table streams;
  EXPECT_TRUE(miss(streams, 100).empty());
  EXPECT_TRUE(miss(streams, 101).empty());
  EXPECT_EQ(miss(streams, 102), (block_range{103, 109}));
  std::uint64_t ahead = 109;
  for (std::uint64_t number = 103; number < 400; ++number) {
    if (const block_range more = miss(streams, number); !more.empty()) {
      ASSERT_EQ(more.first, ahead);
      ASSERT_GE(more.size(), number < 140 ? 4U : 16U);
      ahead = more.end;
    }
    ASSERT_LE(ahead, number + 1 + 64);
  }
  EXPECT_GT(ahead, 400U + 48);
}

TEST(Streams, ManyReadersAreToldApartAmongRandomMisses) {
  detail::stream_table streams;
  std::array<std::uint64_t, 24> ahead{};
  for (std::uint64_t step = 0; step < 100; ++step) {
    for (std::uint64_t reader = 0; reader < ahead.size(); ++reader) {
      const block_range more = miss(streams, (reader * 10'000) + step);
      if (!more.empty()) ahead.at(reader) = more.end - (reader * 10'000);
      for (std::uint64_t noise = 0; step >= 3 && noise < 5; ++noise) {
        ASSERT_TRUE(miss(streams, detail::mix((step << 16U) + (reader << 8U) + noise) / 2).empty());
      }
    }
  }
  for (const std::uint64_t each : ahead) EXPECT_GT(each, 115U) << "they share the credit";
}

TEST(Streams, LostReadAheadHalvesTheWindowAndIsAskedForAgain) {
  detail::stream_table streams;
  for (std::uint64_t number = 0; number < 100; ++number) miss(streams, number);
  EXPECT_EQ(miss(streams, 100, false), (block_range{101, 101 + 32}));
  EXPECT_TRUE(miss(streams, 110).empty()) << "a gap of hits is followed";
  EXPECT_TRUE(miss(streams, 111).empty());
  EXPECT_TRUE(miss(streams, 120).empty());
  EXPECT_EQ(miss(streams, 121), (block_range{133, 122 + 33}));
}

TEST(Footprint, OverlappingStepsAreOneUseUntilOneBringsNothingNew) {
  detail::footprint use({0, 200});
  EXPECT_FALSE(use.revisits({100, 300}));
  EXPECT_FALSE(use.revisits({1000, 1100}));
  EXPECT_TRUE(use.revisits({50, 60}));
  EXPECT_TRUE(use.revisits({2000, 2100}));
}

TEST(DiskOf, PartitionsAreTheirDisk) {
  const scratch_directory sys;
  std::filesystem::create_directories(sys.path / "sda/sda1");
  std::ofstream(sys.path / "sda/dev") << "8:0\n";
  std::ofstream(sys.path / "sda/sda1/partition") << "1\n";
  std::filesystem::create_directory_symlink("sda", sys.path / "8:0");
  std::filesystem::create_directory_symlink("sda/sda1", sys.path / "8:1");
  EXPECT_EQ(detail::disk_of(makedev(8, 1), sys.path), "8:0");
  EXPECT_EQ(detail::disk_of(makedev(8, 0), sys.path), "8:0");
  EXPECT_EQ(detail::disk_of(makedev(0, 33), sys.path), "0:33");
}

}  // namespace
}  // namespace arcline::test
