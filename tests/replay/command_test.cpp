#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "replay/command.hpp"
#include "support/scratch_directory.hpp"

namespace arcline::replay {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

class ReplayCommand : public ::testing::Test {
 protected:
  void write(const std::string& trace) const { std::ofstream(path) << trace; }

  int run(std::vector<const char*> flags) {
    flags.insert(flags.begin(), "replay");
    flags.push_back(path.c_str());
    return run_command(flags, out, errors);
  }

  std::string output_of(std::vector<const char*> flags) {
    out.str("");
    EXPECT_EQ(run(std::move(flags)), 0) << errors.str();
    return out.str();
  }

  /// In a cache that holds everything, where the three algorithms must agree.
  std::string percent_with(std::vector<const char*> flags) {
    flags.insert(flags.end(), {"--csv", "-c", "1M"});
    const std::string table = output_of(std::move(flags));
    std::string percent = table.substr(table.rfind(',') + 1, 5);
    EXPECT_THAT(table, EndsWith(percent + ',' + percent + ',' + percent + '\n'));
    return percent;
  }

  test::scratch_directory scratch;
  std::string path = scratch.path / "trace";
  std::ostringstream out;
  std::ostringstream errors;
};

TEST_F(ReplayCommand, PrintsHitRatiosByCapacity) {
  write("1\n2\n1\n2\n");
  EXPECT_EQ(run({"--csv", "-c", "1,2k"}), 0);
  EXPECT_EQ(out.str(),
            "capacity,lazy_arc,exact_arc,lru\n1,0.00,0.00,0.00\n2000,50.00,50.00,50.00\n");
}

TEST_F(ReplayCommand, ThreadsInTurnsServeEveryRequestInOrder) {
  std::string trace;
  for (int step = 0; step < 2'000; ++step) trace += std::to_string(step / 2) + '\n';
  write(trace);
  EXPECT_EQ(run({"--csv", "-c", "1", "--threads", "3", "--idle-after", "1000"}), 0);
  EXPECT_THAT(out.str(), EndsWith("1,50.00,50.00,50.00\n"));
  EXPECT_EQ(run({"--threads", "0"}), 2);
  EXPECT_EQ(run({"--threads", "2", "--idle-after", "-1"}), 2);
  EXPECT_EQ(run({"--idle-after", "5"}), 2);
}

TEST_F(ReplayCommand, WithSizesTheCapacityIsInBytes) {
  write("key,size\n1,600\n2,600\n1,600\n2,600\n");
  EXPECT_EQ(run({"--sizes", "-c", "1KiB", "-c", "1200"}), 0);
  EXPECT_THAT(out.str(), HasSubstr("4 requests from a cold start; capacity in bytes"));
  EXPECT_THAT(out.str(), EndsWith("1024       0.00       0.00       0.00\n"
                                  "          1200      50.00      50.00      50.00\n"));
}

TEST_F(ReplayCommand, ItGivesTheDistinctKeysAndTheBytesThatHitButAddsCsvColumnsOnlyOnRequest) {
  write("key,size\n1,300\n2,100\n1,300\n3,100\n");
  EXPECT_THAT(output_of({"--sizes", "-c", "64MB"}),
              AllOf(HasSubstr("3 distinct keys, of 500 bytes in all"), HasSubstr("bytes that hit"),
                    EndsWith("64000000      37.50      37.50      37.50\n")));
  EXPECT_EQ(output_of({"--sizes", "--csv", "-c", "1kB"}),
            "capacity,lazy_arc,exact_arc,lru\n1000,25.00,25.00,25.00\n");
  EXPECT_THAT(output_of({"--byte-hits", "--csv", "-c", "1kB"}),
              EndsWith("lru_bytes\n1000,25.00,25.00,25.00,37.50,37.50,37.50\n"));
  EXPECT_THAT(errors.str(), Not(HasSubstr("counts entries")));
  EXPECT_EQ(run({"-c", "64MB"}), 0);
  EXPECT_THAT(errors.str(), HasSubstr("without --sizes it counts entries"));
}

TEST_F(ReplayCommand, AnAccessLogNeedsNoFlagsAndItsTimesServeLifetimes) {
  write(R"(10.0.0.1 - - [31/Dec/2023:23:59:30 +0000] "GET /x HTTP/1.1" 200 9
10.0.0.2 - - [31/Dec/2023:23:59:40 +0000] "GET /y?q=1 HTTP/1.1" 200 9
10.0.0.3 - - [01/Jan/2024:01:00:29 +0100] "GET /x HTTP/1.0" 304 -
10.0.0.1 - - [01/Jan/2024:00:00:40 +0000] "GET /y?q=1 HTTP/2.0" 200 9
)");
  EXPECT_EQ(percent_with({}), "50.00");
  EXPECT_EQ(percent_with({"--lifetime", "60s"}), "25.00");
  EXPECT_EQ(percent_with({"--ttl", "1.1m"}), "50.00");
}

TEST_F(ReplayCommand, RepeatsWritesAndDeletesCount) {
  write("key,op,op_count\np,GET,4\nq,SET,1\nq,GET,2\np,DELETE,1\np,GET,2\n");
  EXPECT_THAT(output_of({}), HasSubstr("of 5 requests"));
  EXPECT_THAT(errors.str(), HasSubstr(R"(--op-column "op", --count-column "op_count")"));
  EXPECT_EQ(percent_with({"--op-column", "op", "--count-column", "op_count"}), "75.00");
  EXPECT_THAT(errors.str(), HasSubstr("2 distinct keys; also 1 write and 1 delete"));
}

TEST_F(ReplayCommand, AValueKeepsTheLifetimeThatItWasWrittenWith) {
  write("0,a,set,10\n9,a,get,0\n10,a,get,0\n9999,a,get,0\n9999,b,get,0\n");
  EXPECT_EQ(percent_with({"--time-column", "1", "--key-column", "2", "--op-column", "3",
                          "--ttl-column", "4"}),
            "50.00");
}

TEST_F(ReplayCommand, ExpiredValuesMakeRoomBeforeAnyIsEvicted) {
  write("time,key,ttl\n0,old,0\n1,brief,5\n100,new,0\n101,old,0\n");
  EXPECT_THAT(output_of({"--csv", "-c", "2", "--ttl-column", "ttl"}),
              EndsWith("2,25.00,25.00,25.00\n"));
}

TEST_F(ReplayCommand, ALongTraceShowsItsProgress) {
  write("key,n\n1,1000000\n");
  EXPECT_EQ(run({"--count-column", "n", "-c", "1"}), 0);
  EXPECT_THAT(errors.str(), HasSubstr("1 million requests so far, from 100% of the file"));
}

TEST_F(ReplayCommand, BadTimesAndBlockSizesAreRefused) {
  write("time,key\n1,1\n");
  for (const char* bad : {"0", "-5", "soon", "5 weeks"})
    EXPECT_EQ(run({"--lifetime", bad}), 2) << bad;
  EXPECT_EQ(run({"--offset-column", "1", "--block-size", "0"}), 2);
  EXPECT_EQ(run({"--block-size", "512"}), 2);
}

TEST_F(ReplayCommand, MissCostAddsACacheAndTheBytesThatHit) {
  write("key,size\n1,300\n2,100\n1,300\n3,100\n");
  EXPECT_EQ(run({"--miss-cost", "--csv", "-c", "1000"}), 0);
  EXPECT_EQ(out.str(),
            "capacity,lazy_arc,exact_arc,lru,miss_cost,"
            "lazy_arc_bytes,exact_arc_bytes,lru_bytes,miss_cost_bytes\n"
            "1000,25.00,25.00,25.00,25.00,37.50,37.50,37.50,37.50\n");
}

TEST_F(ReplayCommand, ACostColumnGivesTheCostThatHitsSaved) {
  write("key,seconds\n1,4.5\n2,1\n1,4.5\n3,0\n");
  EXPECT_EQ(run({"--cost-column", "seconds", "-c", "10"}), 0);
  EXPECT_THAT(out.str(), HasSubstr("Percent of the cost that hits saved"));
  EXPECT_THAT(out.str(), EndsWith("45.00      45.00      45.00      45.00\n"));
  EXPECT_EQ(run({"--cost-column", "seconds", "--miss-cost"}), 2);
}

TEST_F(ReplayCommand, ABadCostIsNamed) {
  for (const std::string bad : {"-1", "nan", "inf", "1e999", "3 ms", ""}) {
    write("key,cost,size\n1,2,5\n2," + bad + ",5\n");
    errors.str("");
    EXPECT_EQ(run({"--cost-column", "cost"}), 1) << bad;
    EXPECT_THAT(errors.str(), HasSubstr("line 3: the cost")) << bad;
  }
}

TEST_F(ReplayCommand, AFaultNamesTheFileAndPrintsNoResult) {
  write("1\n2\n3\nx\n");
  EXPECT_EQ(run({}), 1);
  EXPECT_THAT(errors.str(), HasSubstr(path + ": line 4: "));
  EXPECT_EQ(out.str(), "");
}

TEST_F(ReplayCommand, AMissingFileIsNamed) {
  EXPECT_EQ(run({}), 1);
  EXPECT_THAT(errors.str(), HasSubstr(path + ": cannot open: No such file"));
}

TEST_F(ReplayCommand, BadCapacitiesAreRefused) {
  write("1\n");
  for (const char* bad : {"ten", "1.5", "10,000", "5XB", "99999999999999999999", "99999999TiB"}) {
    errors.str("");
    EXPECT_EQ(run({"-c", bad}), 2) << bad;
    EXPECT_THAT(errors.str(), HasSubstr("--capacity"));
  }
}

}  // namespace
}  // namespace arcline::replay
