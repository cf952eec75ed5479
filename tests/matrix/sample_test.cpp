#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "matrix/subject.hpp"

namespace arcline::test {
namespace {

TEST(Matrix, HasEveryPairOfChoices) {
  std::set<std::pair<std::string, std::string>> pairs;
  for (const subject& each : subjects()) {
    std::istringstream name(each.name);
    std::vector<std::string> choices;
    for (std::string choice; std::getline(name, choice, '/'); choices.push_back(choice)) {
      choice += std::to_string(choices.size());  // A user's policies may share a name.
      for (const std::string& earlier : choices) pairs.emplace(earlier, choice);
    }
  }
  // Of 2 lists, 4 locks, 4 selectors and 2 replacements; and of a user's policy under both.
  EXPECT_EQ(pairs.size(), (8U + 8 + 4 + 16 + 8 + 8) + (3 + 6));
  EXPECT_EQ(subjects().size(), 16U + 2);
}

}  // namespace
}  // namespace arcline::test
