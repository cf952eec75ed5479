#pragma once

// A program that links thread_starts.cpp can make the start of a thread fail, with EAGAIN.

#include "support/countdown.hpp"

namespace arcline::test {

inline constinit countdown thread_shortage;

}  // namespace arcline::test
