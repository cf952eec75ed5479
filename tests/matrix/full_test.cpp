#include <set>
#include <string>

#include <gtest/gtest.h>

#include "matrix/subject.hpp"

namespace arcline::test {
namespace {

TEST(Matrix, HasEveryCombination) {
  std::set<std::string> names;
  for (const subject& each : subjects()) names.insert(each.name);
  EXPECT_EQ(names.size(), 64U + 2);
}

}  // namespace
}  // namespace arcline::test
