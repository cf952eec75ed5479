#include <cstdlib>
#include <string>
#include <vector>

#include <rapidcheck.h>

#include "properties/sequences.hpp"
#include "support/settings.hpp"

namespace arcline::test {

::testing::AssertionResult holds_for_every_sequence(const property& check) {
  const std::string parameters = "max_size=" + std::to_string(longest_sequence) +
                                 " seed=" + std::to_string(test_seed()) +
                                 " max_success=" + std::to_string(sequence_count());
  setenv("RC_PARAMS", parameters.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no thread runs yet

  // At a fixed size, or the early sequences would have only the first kinds of step.
  const auto number =
      rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, step::bound));
  const auto steps = rc::gen::container<std::vector<step>>(
      rc::gen::apply([](std::size_t kind, std::size_t first,
                        std::size_t second) { return step{kind, first, second}; },
                     number, number, number));
  return ::testing::AssertionResult(rc::check([&] { check(*steps); }));
}

}  // namespace arcline::test
