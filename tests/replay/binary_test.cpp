#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "replay/support.hpp"

namespace arcline::replay {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string gzip(const std::string& plain) {
  std::string packed(plain.size() + 100, '\0');
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zstd(const std::string& plain) {
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  return packed;
}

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
  EXPECT_THAT(read(zstd(trace)).keys, ElementsAre(1ULL << 40U, 9));
  EXPECT_THAT(read(trace).sizes, ElementsAre(1, 1));
  EXPECT_THAT(read(trace, {.sizes = true}).sizes, ElementsAre(512, 1024));
  EXPECT_EQ(read(trace + "12345").error, "record 3: truncated after 5 of its 24 bytes");
}

TEST(BinaryTraces, OtherBinaryFilesAreNotTakenForTraces) {
  EXPECT_THAT(read(std::string(48, '\0')).error, HasSubstr("not text"));
  EXPECT_THAT(read("PK\x03\x04 and so on").error, HasSubstr("zip"));
  EXPECT_THAT(read(std::string(512, '\0').replace(257, 5, "ustar")).error,
              HasSubstr("tar archive"));
}

TEST(BinaryTraces, PackedFilesMayBeConcatenatedAndLarge) {
  std::string many;
  for (int key = 0; key < 100'000; ++key) many += "12345\n";
  for (const auto pack : {gzip, zstd}) {
    EXPECT_THAT(read(pack("1\n2") + pack("") + pack("3\n4\n")).keys, ElementsAre(1, 23, 4));
    EXPECT_EQ(read(pack(many)).keys.size(), 100'000U);
  }
}

TEST(BinaryTraces, APackedFileCutAnywhereOrFollowedByRubbishIsRefused) {
  for (const auto pack : {gzip, zstd}) {
    const std::string whole = pack("1\n2\n3\n4\n5\n6\n");
    for (std::size_t length = 4; length < whole.size(); ++length) {
      EXPECT_THAT(read(whole.substr(0, length)).error, HasSubstr("truncated")) << length;
    }
    EXPECT_NE(read(whole + "rubbish").error, "");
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
