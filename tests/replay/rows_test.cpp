// What the columns of a row mean, in any format.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "replay/distinct_keys.hpp"
#include "replay/support.hpp"

namespace arcline::replay {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(TraceRows, AKeyMayHaveSeveralColumnsWhoseOrderAndBoundsMatter) {
  EXPECT_EQ(read("x,y\n1,2\n2,1\n1,2\n0,0\n0,1\n1,0\n", {.key_column = "x,y"}).pattern(), "abacde");
  EXPECT_EQ(read("x,y\nab,c\na,bc\n,abc\nab,c\n", {.key_column = "x, y"}).pattern(), "abca");
  EXPECT_EQ(read("\"x,y\",x,y\n1,2,3\n1,4,5\n", {.key_column = "x,y"}).pattern(), "aa");
}

TEST(TraceRows, ARangeIsTheBlocksThatItTouches) {
  const std::string ranges = "0,4095,2\n0,4096,8192\n1,4096,1\n0,0,0\n";
  trace_options options{.key_column = "1", .offset_column = "2", .length_column = "3"};
  EXPECT_EQ(read(ranges, options).pattern(), "abbcd");
  options.sizes = true;
  options.block_size = 8192;
  EXPECT_EQ(read(ranges, options).pattern(), "aabc");
  EXPECT_THAT(read(ranges, options).sizes, Each(8192));
  EXPECT_EQ(read("offset,size\n0,1\n1,1\n", {.offset_column = "offset"}).pattern(), "aa");
  EXPECT_THAT(read("1,18446744073709551615,2\n", options).error, HasSubstr("2^64"));
  EXPECT_THAT(read("1,0,99999999999999\n", options).error, HasSubstr("limit"));
}

TEST(TraceRows, WithoutAHeaderTheFlagsThatMayMatterAreNamed) {
  EXPECT_THAT(read("0,a,set,30\n", {.key_column = "2"}).notes,
              Contains(AllOf(HasSubstr("--op-column"), HasSubstr("--lifetime-column"),
                             HasSubstr("--offset-column"))));
}

TEST(TraceRows, ASizeThatIsUnknownIsTheMeanSoFar) {
  const std::string table = "cacheKey,objectSize\nx,-1\ny,10\nz,20\nx,-1\n";
  EXPECT_THAT(read(table).notes, Contains(HasSubstr("--size-column \"objectSize\"")));
  const reading got = read(table, {.sizes = true});
  EXPECT_THAT(got.sizes, ElementsAre(1, 10, 20, 15));
  EXPECT_THAT(got.notes, Contains(HasSubstr("size is unknown: 2")));
}

TEST(TraceRows, TimesAreNumbersOrDates) {
  const auto second_time = [](const std::string& first, const std::string& second,
                              std::optional<duration> unit = {}) {
    const reading got =
        read("time,key\n" + first + ",1\n" + second + ",1\n", {.time_unit = unit, .lifetime = 1s});
    return got.error.empty()
               ? std::chrono::round<std::chrono::milliseconds>(got.requests.back().time).count()
               : -1;
  };
  EXPECT_EQ(second_time("1700000000", "1700000001.5"), 1500);
  EXPECT_EQ(second_time("1700000000000", "1700000001500", 1ms), 1500);
  EXPECT_EQ(second_time("128000000000000000", "128000000015000000", 100ns), 1500);
  EXPECT_EQ(second_time("2024-02-29T23:59:59Z", "2024-03-01T01:00:00.5+01:00"), 1500);
  EXPECT_EQ(second_time("2024-02-29 23:59:59", "2024-03-01 00:00:00.500"), 1500);
  EXPECT_EQ(second_time("10", "9"), 0);
}

TEST(TraceRows, ATimeThatCannotBeTrustedIsRefusedOrReported) {
  const trace_options options{.lifetime = 1s};
  EXPECT_THAT(read("time,key\n1700000000000,1\n", options).error, HasSubstr("--time-unit"));
  EXPECT_THAT(read("time,key\n01/02/2024,1\n", options).error, HasSubstr("neither a number"));
  EXPECT_THAT(read("time,key\n0,1\n9e9,1\n", options).error, HasSubstr("100 years"));
  EXPECT_THAT(read("when,key\n0,1\n", options).error, HasSubstr("--time-column"));
  EXPECT_THAT(read("time,key\n900,1\n0,1\n", options).notes, Contains(HasSubstr("sort the trace")));
}

TEST(TraceRows, ABadRowSendsNothingAndMostRowsMayNotBeBad) {
  const trace_options options{
      .operation_column = "op", .count_column = "n", .skips_bad_rows = true};
  const reading got =
      read("key,op,n\n1,get,2\n2,fly,1\n3,get,x\n4,get\n1,Read,1\n5,get,0\n", options);
  EXPECT_EQ(got.pattern(), "aaa");
  EXPECT_EQ(got.summary.skipped_rows, 3U);
  EXPECT_THAT(got.notes, Contains(HasSubstr("line 3: the operation \"fly\"")));
  EXPECT_THAT(read("key,op,n\n1,get,1\n2,fly,1\n3,fly,1\n", options).error, HasSubstr("most rows"));
  EXPECT_THAT(read("key,op,n\n1,get,1\n\"2,get,1\n3,get,1\n", options).error,
              HasSubstr("not closed"));
  EXPECT_THAT(read("key,op,n\n1,set,1\n", options).error, HasSubstr("no reads"));
}

TEST(DistinctKeys, TheyAreCountedExactlyUpToTheLimitAndThenEstimated) {
  distinct_keys keys(4096);
  for (std::uint64_t step = 0; step < 8192; ++step) keys.add(step / 2, 10);
  EXPECT_EQ(keys.count(), 4096U);
  EXPECT_FALSE(keys.is_estimate());
  for (std::uint64_t key = 0; key < 100'000; ++key) keys.add(key, 10);
  EXPECT_TRUE(keys.is_estimate());
  EXPECT_NEAR(static_cast<double>(keys.count()), 1e5, 5e3);
  EXPECT_NEAR(keys.bytes(), 1e6, 5e4);
}

}  // namespace
}  // namespace arcline::replay
