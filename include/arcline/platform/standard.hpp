#pragma once

// Each public header includes this first, so that this is the first error that anyone reads.
// MSVC gives the standard in a macro of its own.
#if __cplusplus < 202002L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#error "arcline needs C++20: compile with -std=c++20 (/std:c++20 for MSVC) or later"
#endif

#include <arcline/version.hpp>
