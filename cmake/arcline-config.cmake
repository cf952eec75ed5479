if(TARGET arcline::arcline)
  return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/arcline-boost.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/arcline-targets.cmake")
arcline_use_boost(arcline::arcline arcline_NOT_FOUND_MESSAGE)
if(arcline_NOT_FOUND_MESSAGE)
  set(arcline_FOUND FALSE)
endif()
