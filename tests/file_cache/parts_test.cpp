// The parts that need no thread or device.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/file_cache/cached_block.hpp>
#include <arcline/file_cache/l2_header.hpp>
#include <arcline/file_cache/l2_ring.hpp>
#include <arcline/file_cache/streams.hpp>
#include <arcline/file_cache/write_allowance.hpp>
#include <arcline/platform/checksum.hpp>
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

TEST(L2Ring, AFailedBatchThatWrapsLosesItsOwnBlocksAndNoOthers) {
  detail::l2_ring ring;
  ring.set_limit(16);
  const auto write = [&](std::uint64_t first, std::uint64_t end, bool is_written) {
    ASSERT_EQ(ring.begin_batch(), 4U);
    for (std::uint64_t each = first; each < end; ++each) {
      ASSERT_EQ(ring.claim({1, each}, 0), each % 16);
    }
    ring.end_batch(is_written);
  };
  for (std::uint64_t first = 0; first < 14; first += 2) write(first, first + 2, true);
  write(14, 18, false);
  for (std::uint64_t each = 0; each < 18; ++each) {
    EXPECT_EQ(ring.has({1, each}), each >= 2 && each < 14) << each;
  }

  EXPECT_FALSE(ring.forget(1, {4, 100}, 5));
  EXPECT_TRUE(ring.forget(1, {4, 100}, 6));
  EXPECT_EQ(ring.blocks(), 2U);
}

TEST(L2Ring, ABatchNeverGetsOneSlotTwice) {
  detail::l2_ring ring;
  ring.set_limit(8);
  ring.begin_batch();
  EXPECT_EQ(ring.claim({1, 0}, 0), 0U);
  EXPECT_FALSE(ring.claim({1, 0}, 0));
  ring.set_limit(1);
  EXPECT_FALSE(ring.claim({1, 1}, 0));
}

TEST(WriteAllowance, ItKeepsToTheRateAndSavesUpLittle) {
  detail::write_allowance::time now{};
  detail::write_allowance allowance(1000 * block, block, now);
  std::size_t written = 0;
  for (int step = 0; step <= 4000; ++step, now += 250us) {
    const std::size_t blocks = allowance.available(now);
    allowance.spend(blocks);
    written += blocks;
  }
  EXPECT_NEAR(static_cast<double>(written), 200 + 1000, 1);
  EXPECT_EQ(allowance.available(now + 1h), 200U);
}

TEST(L2Header, ItsFirstBytesAreFixedForEveryVersion) {
  constexpr std::string_view first("arcline L2 file\n\1\0\0\0", 20);
  std::vector<std::byte> header(detail::l2_header::size, std::byte{0xff});
  detail::l2_header::write(header);
  EXPECT_EQ(std::string_view(reinterpret_cast<const char*>(header.data()), 20), first);
  EXPECT_EQ(detail::l2_header::version_in(header), 1U);
  EXPECT_FALSE(detail::l2_header::version_in(std::span(header).first(19)));
  EXPECT_FALSE(detail::l2_header::version_in(std::span(header).subspan(1)));
  header[19] = std::byte{1};
  EXPECT_EQ(detail::l2_header::version_in(header), 0x1000001U);
}

TEST(Checksum, EveryOneOrTwoFlippedBitsGiveADifferentSum) {
  std::array<std::byte, 128> bytes{};
  const auto flip = [&](std::size_t bit) { bytes.at(bit / 8) ^= std::byte{1} << (bit % 8); };
  std::set<std::uint64_t> sums{detail::checksum(bytes)};
  for (std::size_t one = 0; one < 1024; ++one) {
    flip(one);
    ASSERT_TRUE(sums.insert(detail::checksum(bytes)).second);
    // Its partners are the bits of the next word, and of the next in its own lane.
    for (const std::size_t word : {(one / 64) + 1, (one / 64) + 8}) {
      for (std::size_t other = word * 64; word < 16 && other < (word + 1) * 64; ++other) {
        flip(other);
        ASSERT_TRUE(sums.insert(detail::checksum(bytes)).second);
        flip(other);
      }
    }
    flip(one);
  }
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
