#pragma once

// Random sequences of steps, which RapidCheck makes and, if one fails, shrinks.

#include <cstddef>
#include <functional>
#include <ostream>
#include <source_location>
#include <span>

#include <gtest/gtest.h>

#include "support/settings.hpp"

namespace arcline::test {

/// A property takes each number modulo what it has to choose from.
struct step {
  static constexpr int bound = 65'536;

  std::size_t kind;
  std::size_t first;
  std::size_t second;
};

inline std::ostream& operator<<(std::ostream& out, const step& shown) {
  return out << '{' << shown.kind << ", " << shown.first << ", " << shown.second << '}';
}

inline constexpr int longest_sequence = 200;
inline int sequence_count() { return setting("ARCLINE_TEST_SEQUENCES", 30); }

using property = std::function<void(std::span<const step>)>;

/// A failure prints the shortest sequence that it found.
::testing::AssertionResult holds_for_every_sequence(const property& check);

template <class Subject>
concept audited_subject = requires(Subject subject, step next) {
  subject.take(next);
  subject.audit();
};

void take_and_audit(audited_subject auto& subject, std::span<const step> steps) {
  for (const step& next : steps) {
    subject.take(next);
    subject.audit();
  }
}

/// A property's assertion. It throws, so that the sequence can be shrunk.
void claim(bool holds, std::source_location where = std::source_location::current());
void claim(const ::testing::AssertionResult& result,
           std::source_location where = std::source_location::current());

}  // namespace arcline::test
