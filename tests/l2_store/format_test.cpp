#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/l2_store/format.hpp>
#include <arcline/l2_store/options.hpp>
#include <arcline/l2_store/write_allowance.hpp>

#include "support/bytes.hpp"
#include "support/sizes.hpp"

namespace arcline::test {
namespace {

namespace l2_format = detail::l2_format;
using detail::text_as_bytes;

// The values are those of RFC 3720, B.4, and the usual check of "123456789".
TEST(Crc32c, ItIsTheStandardOne) {
  std::array<std::byte, 32> bytes{};
  EXPECT_EQ(detail::crc32c(bytes), 0x8a9136aaU);
  bytes.fill(std::byte{0xff});
  EXPECT_EQ(detail::crc32c(bytes), 0x62a8ab43U);
  EXPECT_EQ(detail::crc32c(text_as_bytes("123456789")), 0xe3069283U);
  EXPECT_EQ(detail::crc32c(text_as_bytes("6789"), detail::crc32c(text_as_bytes("12345"))),
            0xe3069283U);
}

TEST(Crc32c, TheInstructionAgreesWithTheTableAtEveryLengthAndAlignment) {
  const std::vector<std::byte> all = patterned(80);
  for (std::size_t start = 0; start < 9; ++start) {
    for (std::size_t size = 0; size < 70; ++size) {
      const auto some = std::span(all).subspan(start, size);
      ASSERT_EQ(detail::crc32c(some, 7), ~detail::crc32c_steps_by_table(~7U, some));
    }
  }
}

TEST(L2Format, ARecordIsRefusedIfAnyBitIsFlippedOrItsSaltIsAnother) {
  std::vector<std::byte> bytes(l2_format::record_size(3, 11));
  l2_format::write_record(bytes, {text_as_bytes("key"), text_as_bytes("value")}, 11, 42);
  const l2_format::record found = l2_format::read_record(bytes, 42).value_or(l2_format::record{});
  EXPECT_EQ(detail::bytes_as_text(found.key), "key");
  EXPECT_EQ(detail::bytes_as_text(found.value), std::string("value\0\0\0\0\0\0", 11));
  EXPECT_FALSE(l2_format::read_record(bytes, 43));
  EXPECT_FALSE(l2_format::read_record(std::span(bytes).first(23), 42));
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    bytes[bit / 8] ^= std::byte{1} << (bit % 8);
    ASSERT_FALSE(l2_format::read_record(bytes, 42)) << bit;
    bytes[bit / 8] ^= std::byte{1} << (bit % 8);
  }
}

TEST(L2Format, EveryVersionIsKnownByItsFirstBytes) {
  const std::string first("arcline L2 file\n\1\0\0\1", 20);
  EXPECT_EQ(l2_format::version_in(text_as_bytes(first)), 0x1000001U);
  EXPECT_FALSE(l2_format::version_in(text_as_bytes(first).first(19)));
  EXPECT_FALSE(l2_format::version_in(text_as_bytes('x' + first)));
}

TEST(L2Format, ALayoutIsValidAndWastesLittleAtEverySize) {
  for (const std::size_t record : {std::size_t{544}, 8 * kib, 16 * mib}) {
    for (std::uint64_t size = (64 * record) + (64 * kib); size < std::uint64_t{1} << 45U;
         size += size / 3) {
      detail::l2_options options;
      options.size = size;
      options.usual_record_size = record;
      const l2_format::layout layout = detail::layout_for(options, 4096);
      ASSERT_TRUE(layout.is_valid_for(size)) << size;
      ASSERT_TRUE(layout.holds(record, 1)) << size;
      ASSERT_TRUE(size < 4 * mib || layout.segments * layout.segment_size > size / 100 * 98)
          << size;
    }
  }
}

TEST(L2Format, ASegmentNeedsAPageForRecordsAndOneForItsIndex) {
  EXPECT_FALSE((l2_format::layout{0, 4, 4096}.is_valid_for(mib)));
  EXPECT_FALSE((l2_format::layout{4096, 4, 4096}.is_valid_for(mib)));
  EXPECT_TRUE((l2_format::layout{8192, 4, 4096}.is_valid_for(mib)));
}

TEST(WriteAllowance, ItKeepsToTheRateSavesUpLittleAndCanBeOverdrawn) {
  using namespace std::chrono_literals;
  detail::write_allowance::time now{};
  detail::write_allowance allowance(1000 * kib, now);
  std::uint64_t written = 0;
  for (int step = 0; step <= 4000; ++step, now += 250us) {
    const std::uint64_t bytes = allowance.available(now);
    allowance.spend(bytes);
    written += bytes;
  }
  EXPECT_NEAR(static_cast<double>(written), (200 + 1000) * kib, 2);
  EXPECT_EQ(allowance.available(now += 1h), 200 * kib);
  allowance.spend(2200 * kib);
  EXPECT_EQ(allowance.available(now += 1999ms), 0U);
  EXPECT_GT(allowance.available(now += 2ms), 0U);
}

}  // namespace
}  // namespace arcline::test
