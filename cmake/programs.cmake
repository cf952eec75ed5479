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

# arcline_join(VARIABLE NAME SOURCE...) sets the variable to one file that includes all the sources,
# so that they share the work on templates. CMake's unity builds name them by their full paths, which
# would make ccache miss in every new checkout.
function(arcline_join variable name)
  set(text "")
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    string(APPEND text "#include \"${source}\"\n")
  endforeach()
  set(joined "${CMAKE_CURRENT_BINARY_DIR}/${name}_joined.cpp")
  file(CONFIGURE OUTPUT "${joined}" CONTENT "@text@" @ONLY)
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()
