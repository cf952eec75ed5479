# A project that gets arcline from a REPOSITORY, or else finds it, and must gain nothing else.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
enable_testing()

if(OWN_BOOST)
  # As a parent has it that fetched Boost's libraries itself.
  add_library(boost_intrusive INTERFACE)
  target_compile_definitions(boost_intrusive INTERFACE FROM_OWN_BOOST)
  add_library(Boost::intrusive ALIAS boost_intrusive)
endif()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(arcline GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(arcline)
  get_directory_property(gained DIRECTORY "${arcline_SOURCE_DIR}" SUBDIRECTORIES)
else()
  find_package(arcline QUIET)  # Whether or not it works, it must not change the next answer.
  find_package(arcline 0.1 REQUIRED)
endif()

get_target_property(flags arcline::arcline INTERFACE_COMPILE_OPTIONS)
get_target_property(definitions arcline::arcline INTERFACE_COMPILE_DEFINITIONS)
if(gained OR flags OR definitions OR CMAKE_BUILD_TYPE)
  message(FATAL_ERROR "arcline brought along: ${gained} ${flags} ${definitions} ${CMAKE_BUILD_TYPE}")
endif()

file(WRITE "${PROJECT_BINARY_DIR}/version" "${arcline_VERSION}")
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE arcline::arcline)
