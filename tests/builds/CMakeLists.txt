add_executable(arcline_no_exceptions no_exceptions.cpp)
target_link_libraries(arcline_no_exceptions PRIVATE arcline::arcline)
target_compile_options(arcline_no_exceptions PRIVATE -O0 -fno-exceptions -fno-rtti)
add_test(NAME Build.WithoutExceptions COMMAND arcline_no_exceptions)
set_tests_properties(Build.WithoutExceptions PROPERTIES
                     PASS_REGULAR_EXPRESSION "^arcline: sublists is 5000, but the limit is 4096\n$")

# The first error that a policy gets must be that complaint.
function(arcline_refuse name parts complaint)
  set(includes "$<TARGET_PROPERTY:arcline_no_exceptions,INCLUDE_DIRECTORIES>")
  add_test(NAME Build.APolicyWith${name}
           COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only -Wfatal-errors
                   "-I$<JOIN:${includes},;-I>" "-DARCLINE_PARTS=${parts}"
                   "${CMAKE_CURRENT_SOURCE_DIR}/wrong_policy.cpp"
           COMMAND_EXPAND_LISTS)
  set_tests_properties(Build.APolicyWith${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "error: [^\n]*arcline: ${complaint}")
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  arcline_refuse(ItsPartsSwapped std::mutex,tailq,single "the list needs a node type")
  arcline_refuse(AListThatCannotErase unerasable,std::mutex,single "the list needs erase")
  arcline_refuse(ALockThatCannotBeTried tailq,untriable,single "the lock needs bool try_lock")
  arcline_refuse(SuchALockAligned tailq,cache_aligned<untriable>,single "the lock needs bool try")
  arcline_refuse(ASelectorThatCannotBeCalled tailq,std::mutex,int "the selector needs std::size_t")
endif()
