# A component's tests are the files in tests/NAME/, and those called NAME_test.cpp. Only they are
# built, and only their libraries are looked for.

set(ARCLINE_TEST_COMPONENTS "" CACHE STRING "The components to test; all of them if it is empty")

# arcline_is_tested(VARIABLE COMPONENT...) says whether any of them is.
function(arcline_is_tested variable)
  set(${variable} OFF PARENT_SCOPE)
  foreach(component IN LISTS ARGN)
    if(NOT ARCLINE_TEST_COMPONENTS OR component IN_LIST ARCLINE_TEST_COMPONENTS)
      set(${variable} ON PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# arcline_choose_tests(VARIABLE FILE...) gives the files that belong to those components.
function(arcline_choose_tests variable)
  set(chosen)
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY "${PROJECT_SOURCE_DIR}/tests")
    string(REGEX REPLACE "_test\\.cpp$" "" path "${path}")
    string(REPLACE "/" ";" names "${path}")
    arcline_is_tested(is_wanted ${names})
    if(is_wanted)
      list(APPEND chosen "${file}")
    endif()
  endforeach()
  set(${variable} "${chosen}" PARENT_SCOPE)
endfunction()
