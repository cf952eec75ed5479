# As programs are built. The tests take twice as long to compile as under the release preset.
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(ARCLINE_TEST_OPTIMISATION -O2 CACHE STRING "")
