#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "replay/lines.hpp"
#include "replay/support.hpp"

namespace arcline::replay {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(TextTraces, OneKeyALineHoweverItIsSaved) {
  for (const std::string& text :
       {"7\n4294967296\n7\n"s, "7\r\n4294967296\r\n7"s, "7\r4294967296\r7\r"s,
        "\xef\xbb\xbf"s + "7\n\n 4294967296\t\n \n7\n\n", "key\n7\n4294967296\n7\n"s,
        "Monday's requests\n\npage\n\"7\"\n\"4294967296\"\n\"7\"\n"s}) {
    const reading got = read(text);
    EXPECT_EQ(got.error, "") << text;
    EXPECT_THAT(got.keys, ElementsAre(7, 4'294'967'296, 7)) << text;
  }
}

TEST(TextTraces, TextKeysAreEqualOnlyWhenTheirTextIs) {
  for (const char* text :
       {"GET /a\nGET /b\nGET /a\n", "url;ms\n\"a;\"\"b\";1\na;2\n\"a;\"\"b\";3\n",
        "key,n\n\"a\nb\",1\nab,2\n\"a\r\nb\",3\nc,4\nd,5\n"}) {
    const reading got = read(text);
    ASSERT_GE(got.keys.size(), 3U) << text << got.error;
    EXPECT_NE(got.keys[0], got.keys[1]);
    EXPECT_EQ(got.keys[0], got.keys[2]);
  }
}

TEST(TextTraces, AnArcLineStandsForConsecutiveBlocks) {
  EXPECT_THAT(read("10 3 0 0\r\n\r\n 5  1 0 1\r\n").keys, ElementsAre(10, 11, 12, 5));
}

TEST(TextTraces, ATableHoweverItIsSaved) {
  for (const std::string& text : {
           "time,size,lbn\n1.5,512,7\n2.5,1024,9\n"s,
           "time;size;lbn\r\n1,5;512;7\r\n2,5;1024;9"s,
           "time\tsize\tlbn\n\t512\t7\n\n2\t1024\t9\n"s,
           "\xef\xbb\xbf\"LBN\",\"Size\"\n\"7\",\"512\"\n\"9\",\"1024\"\n"s,
           "Disk trace, Monday\n\ntime,size,lbn\n1,512,7\n2,1024,9\n"s,
           "\"Disk\" trace,,\n,,\ntime,size,lbn\n1,512,7\n,,\n2,1024,9\n"s,
           "sep=;\ntime;size;lbn\n1;512;7\n2;1024;9\n"s,
           "time, size, lbn,\n1, 512, 7,\n2, 1024, 9,\n"s,
           "size,lbn\n512,7\nsize,lbn\n1024,9\n"s,
           "size,lbn\n512.0,7.0\n1024.00,9\n"s,
           "time,size,lbn\n1,512,7\n2,1024,9\nTotal,1536,16\n"s,
       }) {
    const reading got = read(text, {.sizes = true});
    EXPECT_EQ(got.error, "") << text;
    EXPECT_THAT(got.keys, ElementsAre(7, 9)) << text;
    EXPECT_THAT(got.sizes, ElementsAre(512, 1024)) << text;
  }
}

TEST(TextTraces, ColumnsAreChosenByNameOrNumber) {
  EXPECT_THAT(read("a,Page No\n1,7\n", {.key_column = "page no"}).keys, ElementsAre(7));
  EXPECT_THAT(read("a,b\n1,7\n", {.key_column = "2"}).keys, ElementsAre(7));
  EXPECT_THAT(read("1,7\n2,9\n", {.key_column = "2"}).keys, ElementsAre(7, 9));
  EXPECT_THAT(read("1,2\n3,9\n", {.key_column = "2", .header = true}).keys, ElementsAre(9));
  EXPECT_THAT(
      read("7 10\n9  20\n", {.key_column = "1", .size_column = "2", .delimiter = ' '}).sizes,
      ElementsAre(10, 20));
  EXPECT_EQ(read("a,b\nc,d\n", {.key_column = "1", .header = false}).keys.size(), 2U);
}

TEST(TextTraces, EverySkippedLineIsReported) {
  EXPECT_THAT(read("My trace\n\ntime,key\n1,7\n2,9\n").notes,
              ElementsAre("line 1: taken as a title: \"My trace\"",
                          "line 3: taken as the header: \"time,key\""));
}

TEST(TextTraces, RequestsAreNotMistakenForTitlesOrTotals) {
  for (const auto& [text, requests] : std::vector<std::pair<std::string, std::size_t>>{
           {"home\nabout\nhome\nabout\n404\n", 5},
           {"0x10\n0x1F\n0x1f\n16\n", 4},
           {"a\nb\nc\n1\n1\n2\n3\n", 7},
           {"GET /a\nGET /b\nGET /a\n", 3},
           {"Trace of Monday\n\nurl\n/a\n/a\n", 2},
           {"Trace of Monday\n1\n1\n", 2},
           {"Exported,2024\nkey,size\na,10\na,10\n", 2},
           {"time|key\n1|7\n2|7\n", 2},
           {"key,size\napple,1\napple,1\nTotal,2\n", 2},
           {"op,key,size\nget,1,5\nsum,1,\nsum,1,\nget,1,5\n", 4}}) {
    const reading got = read(text);
    EXPECT_EQ(got.error, "") << text;
    EXPECT_EQ(got.keys.size(), requests) << text;
  }
}

TEST(TextTraces, AGuessThatMayBeWrongIsReported) {
  EXPECT_THAT(read("1700000000 42 512 0\n").notes, ElementsAre(HasSubstr("ARC trace")));
  EXPECT_THAT(read("R 8\nR 9\n").notes, ElementsAre(HasSubstr("each whole line")));
  EXPECT_THAT(read("key,title\n1,\"a\n2,b\n3,c\"\n1,d\n").notes,
              ElementsAre(HasSubstr("header"), StartsWith("line 2: taken as the first row whose")));
}

TEST(TextTraces, AGuessThatGivesNonsenseIsRefusedWithTheFlag) {
  std::string phrases;
  std::string numbered = "id,page\n";
  for (int row = 0; row < 100; ++row) {
    phrases += "GET /a took " + std::to_string(row) + '\n';
    numbered += std::to_string(row) + ",home\n";
  }
  for (const std::string& text : {"0 R 8\n1 R 8\n"s, "Jan 5 08:00:00 get /a\n"s, phrases}) {
    EXPECT_THAT(read(text).error, HasSubstr("--delimiter space and --key-column")) << text;
    EXPECT_EQ(read(text, {.format = trace_format::keys}).error, "");
  }
  EXPECT_THAT(read(numbered).error, HasSubstr("pass --key-column"));
  const reading chosen = read(numbered, {.key_column = "id"});
  EXPECT_EQ(chosen.error, "");
  EXPECT_THAT(chosen.notes.back(), HasSubstr("hardly any key repeats"));
}

TEST(TextTraces, ACellMayHoldManyLinesOfIndentedJson) {
  std::string cell = "\"{";
  for (int field = 0; field < 20'000; ++field) cell += "\n\t\"\"a;b\"\": [1, 2],";
  cell += "\n}\"";
  EXPECT_EQ(read("key,body\n7," + cell + "\n8,x\n7,y\n").pattern(), "aba");
  EXPECT_EQ(read("body,key\nx,7\n" + cell + ",8\ny,7\n").pattern(), "aba");
}

TEST(TextTraces, AFaultIsNamedWithItsLine) {
  struct fault {
    std::string text;
    std::string line;
    std::string cause;
    trace_options options{};
  };
  for (const fault& each : std::vector<fault>{
           {"1\n2\n\n3x\n4\n", "line 4", "\"3x\" is not a number"},
           {"1\n2\n3\n\x1b[2J\n", "line 4", "\\x1b[2J"},
           {"1\n2\0\n"s, "line 2", "NUL"},
           {"deadbeef\n12345678\n87654321\n", "line 1", "--text-keys"},
           {"\"a\nb\nc\"\na\n", "line 1", "not closed"},
           {"/a?x=1,2\n/a?x=1,3\n", "line 1", "--format keys"},
           {"time key\n0 k8\n", "line 1", "--delimiter", {.key_column = "key"}},
           {"GET,/a,-\nGET,/b,-\nGET,/a,1\nGET,/b,1\n",
            "line 1",
            "--no-header",
            {.key_column = "2"}},
           {"1 2\n3 4\n", "line 1", "--delimiter space"},
           {"1 1 0 0\n2 1 0 1\n3 1", "line 3", "four whole numbers"},
           {"1 1 0 0\n2 0 0 1\n", "line 2", "block count"},
           {"1 99999999999 0 0\n", "line 1", "block count"},
           {"18446744073709551615 2 0 0\n", "line 1", "2^64"},
           {"time,key\n1,7\n2,8\n3", "line 4", "expected 2 fields, found 1"},
           {"time,key\n1,7\n2,8\n3,9,9\n", "line 4", "expected 2 fields, found 3"},
           {"time,key\n1,7\n2,\n", "line 3", "key is empty"},
           {"time,key\n1,\"7\n2,8\n", "line 2", "not closed"},
           {"time,key\n1,\"7\"x\n2,8\n", "line 2", "closing quote"},
           {"time,key\n1,1.23457E+11\n", "line 2", "rounded"},
           {"key,size\n1,-5\n", "line 2", "size \"-5\"", {.sizes = true}},
           {"key,size\n1,1.000\n", "line 2", "size \"1.000\"", {.sizes = true}},
           {"a,b\n1,2\n", "line 1", R"("a", "b")"},
           {"id,key\n1,2\n", "line 1", "more than one column"},
           {"a,b\n1,2\n", "line 1", "named \"c\"", {.key_column = "c"}},
           {"a,b\n1,2\n", "line 1", "1 to 2", {.key_column = "0"}},
           {"1,2\n3,4\n", "line 1", "--key-column"},
           {"1,2;3\n4,5;6\n", "line 1", "--delimiter"},
           {"a,b\nc,d\n", "line 1", "--no-header", {.key_column = "1"}},
           {"1\n2\n", "line 1", "no sizes", {.sizes = true}},
           {"1\n" + std::string(max_line_bytes + 1, '2'), "line 2", "limit"},
           {"key,b\n1,2\n1" + std::string(max_fields, ','), "line 3", "limit"},
       }) {
    EXPECT_THAT(read(each.text, each.options).error,
                AllOf(StartsWith(each.line + ": "), HasSubstr(each.cause)))
        << excerpt(each.text);
  }
}

TEST(TextTraces, ATraceWithNoRequestsIsRefused) {
  for (const char* text : {"", "\n \n", "\xef\xbb\xbf", "time,key\n"}) {
    EXPECT_THAT(read(text).error, HasSubstr("empty")) << text;
  }
}

}  // namespace
}  // namespace arcline::replay
