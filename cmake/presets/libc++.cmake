set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(ARCLINE_BUILD_GOOGLETEST ON CACHE BOOL "")
# Before version 20, the tests' std::jthread is experimental. The library does not use it.
set(CMAKE_CXX_FLAGS "-stdlib=libc++ -fexperimental-library" CACHE STRING "")
