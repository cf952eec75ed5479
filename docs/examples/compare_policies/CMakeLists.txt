# A whole project, to copy. It needs Boost's headers and Google Benchmark.
#
#   cmake -B build -DCMAKE_BUILD_TYPE=Release -DARCLINE_REPOSITORY=<where you cloned arcline from>
#   cmake --build build && build/compare_policies

cmake_minimum_required(VERSION 3.25)
project(compare_policies LANGUAGES CXX)

cmake_path(SET enclosing_clone NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../../..")
set(ARCLINE_REPOSITORY "${enclosing_clone}" CACHE STRING "arcline's git URL, or a clone's path")

include(FetchContent)
FetchContent_Declare(arcline GIT_REPOSITORY "${ARCLINE_REPOSITORY}" GIT_TAG main)
FetchContent_MakeAvailable(arcline)

find_package(benchmark REQUIRED)

add_executable(compare_policies main.cpp)
target_link_libraries(compare_policies PRIVATE arcline::arcline benchmark::benchmark_main)
