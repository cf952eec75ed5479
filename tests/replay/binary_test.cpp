#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "replay/packing.hpp"
#include "replay/support.hpp"

namespace arcline::replay {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::array filters{"gzip", "zstd", "xz", "bzip2", "lz4"};

std::string oracle_record(std::uint64_t key, std::uint64_t size, std::int64_t next) {
  std::string bytes;
  const auto append = [&](std::uint64_t value, int count) {
    for (; count > 0; --count, value >>= 8U) bytes += static_cast<char>(value & 0xffU);
  };
  append(1'000, 4);
  append(key, 8);
  append(size, 4);
  append(static_cast<std::uint64_t>(next), 8);
  return bytes;
}

TEST(BinaryTraces, OracleRecordsGiveKeysAndSizes) {
  const std::string trace = oracle_record(1ULL << 40U, 512, 2) + oracle_record(9, 1024, -1);
  EXPECT_THAT(read(packed(trace, "zstd")).keys, ElementsAre(1ULL << 40U, 9));
  EXPECT_THAT(read(trace).sizes, ElementsAre(1, 1));
  EXPECT_THAT(read(trace, {.sizes = true}).sizes, ElementsAre(512, 1024));
  EXPECT_EQ(read(trace + "12345").error, "record 3: truncated after 5 of its 24 bytes");
}

TEST(BinaryTraces, OtherBinaryFilesAreNotTakenForTraces) {
  EXPECT_THAT(read(std::string(48, '\0')).error, HasSubstr("not text"));
  EXPECT_THAT(read(packed("1\n", nullptr, "zip")).error, HasSubstr("zip"));
  EXPECT_THAT(read(packed("1\n", "gzip", "ustar")).error, HasSubstr("tar archive"));
}

TEST(BinaryTraces, RawKeysAreReadWithAFlagThatTheRefusalNames) {
  const std::string keys("\0\0\0\1\0\0\0\2\0\0\0\1\0\0\0\2", 16);
  EXPECT_THAT(read(keys).error, HasSubstr("--format binary32"));
  EXPECT_EQ(read(keys, {.format = trace_format::binary32}).pattern(), "abab");
  EXPECT_EQ(read(keys, {.format = trace_format::binary64}).pattern(), "aa");
  EXPECT_EQ(read(keys + 'x', {.format = trace_format::binary32}).error,
            "record 5: truncated after 1 of its 4 bytes");
  EXPECT_THAT(read(keys, {.format = trace_format::binary32, .sizes = true}).error,
              HasSubstr("no sizes"));
}

TEST(BinaryTraces, PackedFilesMayBeConcatenatedAndLarge) {
  std::string many;
  for (int key = 0; key < 30'000; ++key) many += "12345\n";
  for (const char* const filter : filters) {
    EXPECT_THAT(read(packed("1\n2", filter) + packed("3\n4\n", filter)).keys, ElementsAre(1, 23, 4))
        << filter;
    EXPECT_EQ(read(packed(many, filter)).keys.size(), 30'000U) << filter;
  }
  for (const char* const filter : {"gzip", "zstd"}) {
    EXPECT_THAT(read(packed("1\n", filter) + packed("", filter) + packed("2\n", filter)).keys,
                ElementsAre(1, 2))
        << filter;
  }
}

TEST(BinaryTraces, APackedFileCutAnywhereOrFollowedByRubbishIsRefused) {
  for (const char* const filter : filters) {
    const std::string whole = packed("1\n2\n3\n4\n5\n6\n", filter);
    // Until then it cannot be told what it is.
    const std::size_t mark_size = std::set<std::string>{"gzip", "zstd"}.contains(filter) ? 4 : 14;
    for (std::size_t length = mark_size; length < whole.size(); ++length) {
      EXPECT_THAT(read(whole.substr(0, length)).error, HasSubstr("truncated"))
          << filter << ' ' << length;
    }
    EXPECT_NE(read(whole + "rubbish").error, "") << filter;
  }
}

TEST(BinaryTraces, APackedFileWithAnyByteDamagedGivesNoOtherKeys) {
  std::string plain;
  for (int key = 0; key < 40; ++key) plain += std::to_string(key * key) + '\n';
  for (const char* const filter : {"gzip", "xz", "bzip2"}) {
    const std::string whole = packed(plain, filter);
    for (std::size_t at = 14; at < whole.size(); ++at) {
      std::string damaged = whole;
      damaged[at] ^= 4;
      const reading got = read(damaged);
      EXPECT_TRUE(!got.error.empty() || got.keys == read(plain).keys) << filter << ' ' << at;
    }
  }
}

TEST(BinaryTraces, Utf16IsReadAsText) {
  std::string wide = "\xff\xfe";
  for (const char each : std::string("time\tkey\r\n1\t7\r\n2\t9\r\n")) wide += {each, '\0'};
  EXPECT_THAT(read(wide).keys, ElementsAre(7, 9));
  EXPECT_THAT(read(wide + 'x').error, HasSubstr("UTF-16"));
}

}  // namespace
}  // namespace arcline::replay
