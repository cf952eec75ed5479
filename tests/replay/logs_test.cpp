// Access logs and JSON lines.

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "replay/support.hpp"

namespace arcline::replay {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string logged(const std::string& request, const std::string& rest = "200 10",
                   const std::string& start = "10.0.0.1 - -") {
  return start + " [09/Mar/2024:10:00:00 -0500] \"" + request + "\" " + rest + '\n';
}

TEST(AccessLogs, TheUrlIsTheKeyInEachUsualForm) {
  for (const char* const rest : {"200 10", R"(200 10 "-" "Agent (a, b; c|d) 1")",
                                 R"(200 10 "a\"b\\" "c" 0.004 "x")", "304 -\r"}) {
    for (const char* const start : {"10.0.0.1 - -", "::1 - ada", "shop:443 10.0.0.1 - -",
                                    "10.0.0.1, 10.0.0.2 - -", "Mar  9 web nginx[7]: ::1 - -"}) {
      const std::string log = logged("GET /a HTTP/1.1", rest, start) + '\n' +
                              logged("GET /a b?c HTTP/2.0", rest, start) +
                              logged("HEAD /a", rest, start);
      EXPECT_EQ(read(log).pattern(), "aba") << log;
    }
  }
}

TEST(AccessLogs, TheHostAndTheQueryArePartOfTheKeyUnlessAnotherIsChosen) {
  const std::string log = logged("GET /a?1", "200 1", "one:80 ::1 - -") +
                          logged("GET /a?1", "200 1", "two:80 ::1 - -") +
                          logged("GET /a?2", "200 1", "two:80 ::1 - -");
  EXPECT_EQ(read(log).pattern(), "abc");
  EXPECT_EQ(read(log, {.key_column = "url"}).pattern(), "aab");
  EXPECT_EQ(read(log, {.key_column = "path"}).pattern(), "aaa");
}

TEST(AccessLogs, AnAnswerWithoutABodyDoesNotTellTheSize) {
  const reading got = read(logged("GET /a", "200 10") + logged("GET /b", "200 30") +
                               logged("GET /c", "304 0") + logged("HEAD /d", "200 0"),
                           {.sizes = true});
  EXPECT_THAT(got.sizes, ElementsAre(10, 30, 20, 20));
  EXPECT_THAT(got.notes, Contains(HasSubstr("size is unknown: 2")));
}

TEST(AccessLogs, ProbesAreLeftOutAndOtherMethodsAreReported) {
  const std::string log = logged("GET /a") + logged("-", "408 0") +
                          logged(R"(\x16\x03 \x01)", "400 0") + logged("POST /a") +
                          logged("OPTIONS *");
  const reading plain = read(log);
  EXPECT_EQ(plain.pattern(), "aab");
  EXPECT_THAT(plain.notes, AllOf(Contains(HasSubstr("no URL: 2")),
                                 Contains(HasSubstr("reads: 2; pass --op-column method"))));
  EXPECT_THAT(read(logged("GET /a", "502 1")).notes,
              Contains(HasSubstr("400 or more that were counted: 1")));
  const reading by_method = read(log, {.operation_column = "method"});
  EXPECT_EQ(by_method.pattern(), "aa");
  EXPECT_EQ(by_method.summary.erasures, 1U);
}

TEST(AccessLogs, ALineThatIsCutIsNamedOrSkippedAndCounted) {
  const std::string whole = logged("GET /a HTTP/1.1", R"(200 10 "-" "Agent")");
  for (const std::size_t length : {5U, 30U, 50U, 63U, 74U}) {
    const std::string log = (whole + whole.substr(0, length)).append("\n").append(whole);
    EXPECT_THAT(read(log).error, AllOf(StartsWith("line 2: "), HasSubstr("--skip-bad-rows")))
        << length;
    const reading got = read(log, {.skips_bad_rows = true});
    EXPECT_EQ(got.pattern(), "aa");
    EXPECT_EQ(got.summary.skipped_rows, 1U);
  }
}

TEST(JsonLines, TheKeyIsAFieldInAnyOrderAndAtAnyDepth) {
  EXPECT_EQ(read(R"({"at": 1, "url": "/a"}
 { "url":"/b" }

{"url": "\/\u0061", "other": [{}]})")
                .pattern(),
            "aba");
  EXPECT_EQ(read(R"({"request": {"uri": "/a"}}
{"request.uri": "/a"})")
                .pattern(),
            "aa");
  EXPECT_EQ(read(R"({"id": 1, "u": {"n": 18446744073709551615}}
{"id": 2, "u": {"n": 18446744073709551614}}
{"id": 3, "u": {"n": "18446744073709551615"}})",
                 {.key_column = "u.n"})
                .pattern(),
            "aba");
}

TEST(JsonLines, AnArrayOfKeysIsARequestForEach) {
  EXPECT_EQ(read("{\"ids\": [1, 2]}\n{\"ids\": []}\n{\"ids\": [1, 3]}\n", {.key_column = "ids"})
                .pattern(),
            "abac");
}

TEST(JsonLines, AFieldMayBeMissingFromSomeLinesButNotFromAll) {
  std::string lines;
  for (int row = 0; row < 70; ++row) lines += "{\"key\": 1, \"ts\": 0.5}\n";
  EXPECT_THAT(read(lines, {.lifetime_column = "life"}).error,
              HasSubstr("no line has the field \"life\""));
  const reading got =
      read(lines + R"({"key": 1, "ts": 1, "life": 2})", {.lifetime_column = "life"});
  EXPECT_EQ(got.requests.front().lifetime, duration::max());
  EXPECT_EQ(got.requests.back().lifetime, std::chrono::seconds(2));
}

TEST(JsonLines, AFaultIsNamed) {
  const std::string good = "{\"url\": \"/a\"}\n";
  for (const auto& [bad, cause] : {std::pair(R"({"url": "/b)", "not a whole JSON object"),
                                   std::pair(R"({"other": "/b"})", "key is empty"),
                                   std::pair(R"({"url": {}})", "not a string or a number"),
                                   std::pair(R"({"url": 123456789012345678901})", "too long")}) {
    EXPECT_THAT(read(good + bad).error, AllOf(StartsWith("line 2: "), HasSubstr(cause)));
  }
  EXPECT_THAT(read(R"({"id": 1, "path": "/a"})").error,
              HasSubstr(R"(--key-column with one of "id", "path")"));
  for (const char* const document :
       {R"([{"url": "/a"}])", "[\n {\n  \"url\": \"/a\"\n }\n]", "{\n \"url\": \"/a\"\n}"}) {
    EXPECT_THAT(read(document).error, HasSubstr("jq -c")) << document;
  }
}

TEST(JsonLines, KeysInBracesAreNotTakenForThem) {
  EXPECT_EQ(read("{A1-B2}\n{user}:1\n{A1-B2}\n").pattern(), "aba");
}

}  // namespace
}  // namespace arcline::replay
