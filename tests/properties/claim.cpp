#include <source_location>
#include <stdexcept>
#include <string>

#include "properties/sequences.hpp"

namespace arcline::test {

void claim(bool holds, std::source_location where) {
  claim(::testing::AssertionResult(holds), where);
}

void claim(const ::testing::AssertionResult& result, std::source_location where) {
  if (result) return;
  throw std::logic_error(std::string(where.file_name()) + ':' + std::to_string(where.line()) +
                         ": a claim is false. " + result.message());
}

}  // namespace arcline::test
