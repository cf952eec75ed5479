# A project that uses arcline as the README says to, and must gain nothing else from it.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(arcline SOURCE_DIR "${CMAKE_CURRENT_SOURCE_DIR}/../../..")
FetchContent_MakeAvailable(arcline)

get_directory_property(gained DIRECTORY "${arcline_SOURCE_DIR}" SUBDIRECTORIES)
get_target_property(flags arcline::arcline INTERFACE_COMPILE_OPTIONS)
if(gained OR flags)
  message(FATAL_ERROR "arcline brought along: ${gained} ${flags}")
endif()

add_executable(consumer "${arcline_SOURCE_DIR}/docs/examples/first_cache.cpp")
target_link_libraries(consumer PRIVATE arcline::arcline)
