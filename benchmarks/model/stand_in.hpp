#pragma once

// The linker's --wrap sends the program's calls of a C function to `__wrap_name`, and leaves the
// original as `__real_name`. CMakeLists.txt finds the names by looking for STAND_IN and REFUSED.

#include <ctime>

#define STAND_IN(Result, name, ...)             \
  extern "C" Result __real_##name(__VA_ARGS__); \
  extern "C" Result __wrap_##name(__VA_ARGS__)
#define REAL(name) __real_##name
#define CALLER __builtin_return_address(0)

namespace arcline::model {

inline double nanoseconds_of(const timespec& time) {
  return (1e9 * static_cast<double>(time.tv_sec)) + static_cast<double>(time.tv_nsec);
}

}  // namespace arcline::model
