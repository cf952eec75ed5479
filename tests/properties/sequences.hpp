#pragma once

// Random sequences of steps, which RapidCheck makes and, if one fails, shrinks.

#include <cstddef>
#include <functional>
#include <ostream>
#include <source_location>
#include <span>

#include <gtest/gtest.h>

namespace arcline::test {

/// Each number is below 65,536. A property takes them modulo what it has to choose from.
struct step {
  std::size_t kind;
  std::size_t first;
  std::size_t second;
};

std::ostream& operator<<(std::ostream& out, const step& shown);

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
