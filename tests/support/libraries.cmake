# The libraries that the tests use. Debian builds GoogleTest and RapidCheck for libstdc++, so under
# libc++ the first is built from its source, and random sequences do without the second.

if(CMAKE_CXX_FLAGS MATCHES "-stdlib=libc\\+\\+")
  set(ARCLINE_GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source")
  add_subdirectory("${ARCLINE_GOOGLETEST_SOURCE}" googletest EXCLUDE_FROM_ALL SYSTEM)
  foreach(library gtest gmock gmock_main)
    target_compile_options(${library} PRIVATE -w)
  endforeach()
else()
  find_package(GTest CONFIG REQUIRED)
  find_package(rapidcheck CONFIG REQUIRED)
endif()

find_library(ARCLINE_TBB_LIBRARY tbb REQUIRED)
find_library(ARCLINE_URING_LIBRARY uring REQUIRED)
