#pragma once

// Each public header includes this first, so that this is the first error that anyone reads.
#if __cplusplus < 202002L
#error "arcline needs C++20: compile with -std=c++20 or later"
#endif

#include <arcline/version.hpp>
