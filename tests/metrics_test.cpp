#include <chrono>
#include <cstddef>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/block_arena/stats.hpp>
#include <arcline/buffer_pool/stats.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/memory_governor/stats.hpp>
#include <arcline/metrics.hpp>

namespace arcline::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::ThrowsMessage;

static_assert(!detail::statistics<int>);

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

TEST(Metrics, ATimeIsInEachFormatsOwnUnit) {
  const cache_stats stats{.load_time = std::chrono::nanoseconds(2'000'500'000)};
  EXPECT_THAT(lines_of(to_kstat(stats)), Contains(MatchesRegex("load_ns +4 +2000500000")));
  EXPECT_THAT(to_prometheus(stats, "a"),
              HasSubstr("# TYPE arcline_cache_load_seconds_total counter\n"
                        "arcline_cache_load_seconds_total{cache=\"a\"} 2.000500000\n"));
}

TEST(Kstat, HasTheKernelsLayoutAndTheNamesOfArcstats) {
  const cache_stats stats{.hits = UINT64_MAX,
                          .deleted = 1,
                          .mutex_miss = 2,
                          .evict_skip = 3,
                          .evict_not_enough = 4,
                          .weight = 5,
                          .capacity = 6,
                          .recent = {.weight = 7, .ghost_hits = 8, .evenness = 0.25},
                          .frequent = {.weight = 9, .ghost_hits = 10},
                          .target = 11};
  const std::vector<std::string> lines = lines_of(to_kstat(stats));
  const std::size_t rows = lines.size() - 2;
  EXPECT_THAT(lines[0], MatchesRegex("0 1 0x01 " + std::to_string(rows) + ' ' +
                                     std::to_string(272 * rows) + " 0 [0-9]+"));
  EXPECT_EQ(lines[1], "name                            type data");
  for (const char* const row : {
           "hits                            4    18446744073709551615",
           "deleted                         4    1",
           "mutex_miss                      4    2",
           "evict_skip                      4    3",
           "evict_not_enough                4    4",
           "size                            4    5",
           "c                               4    6",
           "mru_size                        4    7",
           "mru_ghost_hits                  4    8",
           "mfu_size                        4    9",
           "mfu_ghost_hits                  4    10",
           "p                               4    11",
           "mru_evenness_percent            4    25",
           "mfu_evenness_percent            4    100",
       }) {
    EXPECT_THAT(lines, Contains(row));
  }
}

TEST(Prometheus, EachMetricHasOneHeaderWithAllItsSamplesBelow) {
  const std::string text = prometheus_page()
                               .add(cache_stats{.hits = 1}, "users")
                               .add(pool_stats{.limit = 4}, "users")
                               .add(arena_stats{}, "")
                               .add(governor_stats{}, "")
                               .add(cache_stats{.hits = 2}, "pages")
                               .text();
  EXPECT_THAT(text, HasSubstr("# TYPE arcline_cache_hits_total counter\n"
                              "arcline_cache_hits_total{cache=\"users\"} 1\n"
                              "arcline_cache_hits_total{cache=\"pages\"} 2\n"));
  EXPECT_THAT(text, HasSubstr("# TYPE arcline_pool_limit gauge\n"
                              "arcline_pool_limit{pool=\"users\"} 4\n"));
  std::set<std::string> seen;
  for (const std::string& line : lines_of(text)) {
    EXPECT_TRUE(seen.insert(line).second) << line;
    EXPECT_THAT(line, MatchesRegex("# HELP [a-z_]+ [^\\]+|# TYPE [a-z_]+ (counter|gauge)|"
                                   "[a-z_]+[{][a-z]+=\"[a-z]*\"[}] [0-9]+([.][0-9]+)?"));
  }
}

TEST(Prometheus, AnyNameStaysInsideItsLabel) {
  using namespace std::string_view_literals;
  const auto label = [](std::string_view name) {
    const std::string line = lines_of(to_prometheus(pool_stats{}, name))[2];
    const std::size_t first = line.find('"') + 1;
    return line.substr(first, line.rfind('"') - first);
  };
  EXPECT_EQ(label("a\"} 1\nfake{b=\"\\"), R"(a\"} 1\nfake{b=\"\\)");
  EXPECT_EQ(label("é€😀 {x}"), "é€😀 {x}");
  EXPECT_EQ(label("a\0\r\x7f"sv), R"(a\\x00\\x0d\\x7f)");
  // Latin-1; cut short; overlong twice; a surrogate; past U+10FFFF.
  EXPECT_EQ(label("caf\xe9!"), R"(caf\\xe9!)");
  EXPECT_EQ(label("\xe2\x82"), R"(\\xe2\\x82)");
  EXPECT_EQ(label("\xc0\xa2\xe0\x80\xa2"), R"(\\xc0\\xa2\\xe0\\x80\\xa2)");
  EXPECT_EQ(label("\xed\xa0\x80"), R"(\\xed\\xa0\\x80)");
  EXPECT_EQ(label("\xf4\x90\x80\x80"), R"(\\xf4\\x90\\x80\\x80)");
}

TEST(Prometheus, ANameThatIsTakenIsRefusedAndChangesNothing) {
  prometheus_page page;
  const std::string before = page.add(cache_stats{}, "users").text();
  EXPECT_THAT([&] { page.add(cache_stats{}, "users"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("users")));
  EXPECT_EQ(page.text(), before);
}

}  // namespace
}  // namespace arcline::test
