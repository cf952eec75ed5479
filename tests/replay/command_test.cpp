#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "replay/command.hpp"
#include "support/scratch_directory.hpp"

namespace arcline::replay {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

class ReplayCommand : public ::testing::Test {
 protected:
  void write(const std::string& trace) const { std::ofstream(path) << trace; }

  int run(std::vector<const char*> flags) {
    flags.insert(flags.begin(), "replay");
    flags.push_back(path.c_str());
    return run_command(flags, out, errors);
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
  for (const char* bad : {"ten", "1.5", "10,000", "5MB", "99999999999999999999", "99999999TiB"}) {
    errors.str("");
    EXPECT_EQ(run({"-c", bad}), 2) << bad;
    EXPECT_THAT(errors.str(), HasSubstr("--capacity"));
  }
}

}  // namespace
}  // namespace arcline::replay
