add_executable(arcline_no_exceptions no_exceptions.cpp)
target_link_libraries(arcline_no_exceptions PRIVATE arcline::arcline)
target_compile_options(arcline_no_exceptions PRIVATE -O0 -fno-exceptions -fno-rtti)
add_test(NAME Build.WithoutExceptions COMMAND arcline_no_exceptions)
set_tests_properties(Build.WithoutExceptions PROPERTIES
                     PASS_REGULAR_EXPRESSION "^arcline: sublists is 5000, but the limit is 4096\n$")

if(CMAKE_CROSSCOMPILING)
  return()
endif()
add_test(NAME Build.ThroughFetchContent
         COMMAND "${CMAKE_CTEST_COMMAND}" --build-and-test
                 "${CMAKE_CURRENT_SOURCE_DIR}/consumer" "${CMAKE_CURRENT_BINARY_DIR}/consumer"
                 --build-generator "${CMAKE_GENERATOR}"
                 --build-options "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
                                 "-DARCLINE_BOOST_INCLUDE_DIR=${ARCLINE_BOOST_INCLUDE_DIR}"
                 --test-command consumer)
