set(CMAKE_BUILD_TYPE Release CACHE STRING "")
# Before version 20, the tests' std::jthread is experimental. The library does not use it.
set(CMAKE_CXX_FLAGS "-stdlib=libc++ -fexperimental-library" CACHE STRING "")
