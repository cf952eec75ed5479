# For checking that the benchmarks run, in a fraction of the time. Their figures mean nothing.
set(CMAKE_BUILD_TYPE Debug CACHE STRING "")
set(CMAKE_CXX_FLAGS_DEBUG "" CACHE STRING "")
set(ARCLINE_JOIN_BENCHMARKS ON CACHE BOOL "")
set(ARCLINE_MATRIX_LOCK std::mutex CACHE STRING "")
