cmake_minimum_required(VERSION 3.25...3.30)

file(STRINGS include/arcline/version.hpp arcline_numbers REGEX "^#define ARCLINE_VERSION_")
list(TRANSFORM arcline_numbers REPLACE ".* " "")
list(JOIN arcline_numbers . arcline_numbers)
project(arcline VERSION ${arcline_numbers} LANGUAGES CXX
        DESCRIPTION "A concurrent ARC cache, a multilist, an I/O scheduler and a buffer pool")
if(NOT PROJECT_IS_TOP_LEVEL)
  set(arcline_VERSION ${PROJECT_VERSION} CACHE INTERNAL "As find_package sets it")
endif()

# The first two need more libraries. tests/run and benchmarks/run install them, and turn these on.
option(ARCLINE_BUILD_TESTS "Build the tests and the examples" OFF)
option(ARCLINE_BUILD_BENCHMARKS "Build the benchmarks and the trace replayer" OFF)
option(ARCLINE_INSTALL "Install the headers and the package files" ${PROJECT_IS_TOP_LEVEL})
option(ARCLINE_WARNINGS_AS_ERRORS "Fail on a warning in arcline's own programs" OFF)
set(ARCLINE_BOOST_INCLUDE_DIR "" CACHE PATH "Boost's headers, where no CMake package has them")

add_library(arcline INTERFACE)
add_library(arcline::arcline ALIAS arcline)
file(GLOB_RECURSE arcline_headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
target_sources(arcline INTERFACE FILE_SET HEADERS BASE_DIRS include FILES ${arcline_headers})
target_compile_features(arcline INTERFACE cxx_std_20)

find_package(Threads REQUIRED)
target_link_libraries(arcline INTERFACE Threads::Threads)

include(cmake/arcline-boost.cmake)
arcline_use_boost(arcline arcline_complaint)
if(arcline_complaint)
  message(FATAL_ERROR "${arcline_complaint}")
endif()

if(ARCLINE_INSTALL)
  include(cmake/install.cmake)
endif()

if(ARCLINE_BUILD_TESTS OR ARCLINE_BUILD_BENCHMARKS)
  include(cmake/programs.cmake)
  add_subdirectory(benchmarks/replay)
  # The model takes the place of a sanitizer's runtime, so it cannot be built with one.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
    add_subdirectory(benchmarks/model)
  endif()
endif()
if(ARCLINE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(docs/examples)
endif()
if(ARCLINE_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
