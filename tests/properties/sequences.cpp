#include "properties/sequences.hpp"

#include <cstdlib>
#include <ostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <rapidcheck.h>

#include "support/settings.hpp"

namespace arcline::test {

std::ostream& operator<<(std::ostream& out, const step& shown) {
  return out << '{' << shown.kind << ", " << shown.first << ", " << shown.second << '}';
}

::testing::AssertionResult holds_for_every_sequence(const property& check) {
  const std::string parameters =
      "max_size=200 seed=" + std::to_string(test_seed()) +
      " max_success=" + std::to_string(setting("ARCLINE_TEST_SEQUENCES", 30));
  setenv("RC_PARAMS", parameters.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no thread runs yet

  // At a fixed size, or the early sequences would have only the first kinds of step.
  const auto number = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, 65'536));
  const auto steps = rc::gen::container<std::vector<step>>(
      rc::gen::apply([](std::size_t kind, std::size_t first,
                        std::size_t second) { return step{kind, first, second}; },
                     number, number, number));
  return ::testing::AssertionResult(rc::check([&] { check(*steps); }));
}

void claim(bool holds, std::source_location where) {
  claim(::testing::AssertionResult(holds), where);
}

void claim(const ::testing::AssertionResult& result, std::source_location where) {
  if (result) return;
  throw std::logic_error(std::string(where.file_name()) + ':' + std::to_string(where.line()) +
                         ": a claim is false. " + result.message());
}

}  // namespace arcline::test
