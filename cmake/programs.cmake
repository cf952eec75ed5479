# Settings for arcline's own tests, examples and benchmarks. None of them reaches a consumer.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_program(ARCLINE_CCACHE ccache)
if(ARCLINE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${ARCLINE_CCACHE}")
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow
                    -Wold-style-cast -Wnon-virtual-dtor
                    $<$<BOOL:${ARCLINE_WARNINGS_AS_ERRORS}>:-Werror>)
