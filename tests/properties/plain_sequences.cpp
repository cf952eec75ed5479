// For builds that cannot link RapidCheck. A sequence that fails is printed whole.

#include <cstddef>
#include <exception>
#include <vector>

#include "properties/sequences.hpp"
#include "support/dice.hpp"
#include "support/settings.hpp"

namespace arcline::test {

::testing::AssertionResult holds_for_every_sequence(const property& check) {
  dice random(test_seed());
  const auto number = [&] { return static_cast<std::size_t>(random.below(step::bound)); };
  for (int left = sequence_count(); left > 0; --left) {
    std::vector<step> steps(number() % longest_sequence);
    for (step& each : steps) each = {number(), number(), number()};
    try {
      check(steps);
    } catch (const std::exception& error) {
      return ::testing::AssertionFailure() << error.what() << ::testing::PrintToString(steps);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace arcline::test
