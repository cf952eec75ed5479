#pragma once

// A program that links steps.cpp, and is compiled with -fsanitize-coverage=trace-pc, can count the
// basic blocks that a thread runs. Unlike a time, the count does not depend on the machine's load.

#include <concepts>
#include <cstdint>

namespace arcline::test {

inline thread_local constinit std::uint64_t steps_taken = 0;

std::uint64_t steps_of(std::invocable auto work) {
  const std::uint64_t before = steps_taken;
  work();
  return steps_taken - before;
}

inline thread_local constinit std::uint64_t longest_lock_hold = 0;

/// The most steps that it takes in a row with some lock of the library's held. The program must
/// define ARCLINE_COUNT_LOCKS.
std::uint64_t longest_lock_hold_of(std::invocable auto work) {
  longest_lock_hold = 0;
  work();
  return longest_lock_hold;
}

}  // namespace arcline::test
