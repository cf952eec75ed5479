find_package(CLI11 CONFIG REQUIRED)
find_library(ARCLINE_CONTEXT_LIBRARY libboost_context.a)

# libbacktrace comes with GCC, in the folder of libgcc.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-libgcc-file-name
                OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET libgcc PARENT_PATH gcc_folder)
find_library(ARCLINE_BACKTRACE_LIBRARY libbacktrace.a HINTS "${gcc_folder}")
find_path(ARCLINE_BACKTRACE_INCLUDE_DIR backtrace.h HINTS "${gcc_folder}/include")

if(NOT (ARCLINE_CONTEXT_LIBRARY AND ARCLINE_BACKTRACE_LIBRARY AND ARCLINE_BACKTRACE_INCLUDE_DIR
        AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND LINUX)
   OR CMAKE_CXX_FLAGS MATCHES "-stdlib=libc\\+\\+")
  message(WARNING "The cache-line model is left out. It needs x86-64 Linux, libstdc++, a static "
                  "Boost.Context and GCC's libbacktrace.")
  return()
endif()

set_property(SOURCE names.cpp PROPERTY COMPILE_OPTIONS "-idirafter${ARCLINE_BACKTRACE_INCLUDE_DIR}")

set(stand_ins lock_stand_ins.cpp memory_stand_ins.cpp system_stand_ins.cpp)
add_library(arcline_model_runtime STATIC
            heap.cpp hot_lines.cpp instrumentation.cpp machine.cpp names.cpp scheduler.cpp
            timing.cpp ${stand_ins})
target_include_directories(arcline_model_runtime PUBLIC ..)
target_compile_options(arcline_model_runtime PRIVATE -O2)
target_link_libraries(arcline_model_runtime
                      PUBLIC arcline::arcline "${ARCLINE_CONTEXT_LIBRARY}" "${ARCLINE_BACKTRACE_LIBRARY}")

# The standard library is static so that its calls are wrapped too, and its thread_locals switched.
# Fixed addresses keep runs the same.
target_link_options(arcline_model_runtime INTERFACE -static-libstdc++ -no-pie)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${stand_ins})
foreach(file IN LISTS stand_ins)
  file(READ ${file} text)
  string(REGEX MATCHALL "\n(STAND_IN\\([^,]+, |REFUSED\\()[A-Za-z0-9_]+" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".*[ (]" "")
  foreach(name IN LISTS declarations)
    target_link_options(arcline_model_runtime INTERFACE "LINKER:--wrap=${name},-u,__wrap_${name}")
  endforeach()
endforeach()

# What a workload's files link to. They are instrumented, but the sanitizer is not linked.
add_library(arcline_model_workload INTERFACE)
target_link_libraries(arcline_model_workload INTERFACE arcline_model_runtime)
target_compile_options(arcline_model_workload INTERFACE -O2 -gdwarf-4 -fsanitize=thread
                       -U_FORTIFY_SOURCE -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset
                       "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/pause.hpp\""
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)

add_library(arcline_model_main STATIC EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(arcline_model_main PRIVATE arcline_model_runtime CLI11::CLI11)
target_compile_options(arcline_model_main PRIVATE -O0)  # CLI11 is slow to optimise, and runs once.

function(arcline_add_model name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE arcline_model_main arcline_model_workload)
endfunction()

arcline_add_model(arcline_model EXCLUDE_FROM_ALL workloads.cpp)

set(ARCLINE_MODEL_FILE "" CACHE FILEPATH "A file of your own workloads, built as arcline_own_model")
if(EXISTS "${ARCLINE_MODEL_FILE}")
  arcline_add_model(arcline_own_model EXCLUDE_FROM_ALL "${ARCLINE_MODEL_FILE}")
  target_compile_options(arcline_own_model PRIVATE -w)  # Our warnings are not for your code.
endif()
