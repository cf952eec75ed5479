#pragma once

// What the environment may change in a test. tests/run sets all but the seed.

#include <cstdlib>
#include <string>

namespace arcline::test {

inline int setting(const char* name, int otherwise) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return text == nullptr ? otherwise : std::stoi(text);
}

inline int test_seed() { return setting("ARCLINE_TEST_SEED", 1); }

}  // namespace arcline::test
