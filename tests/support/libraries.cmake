# The libraries that the tests use. Debian builds GoogleTest and RapidCheck only for Linux and
# libstdc++. Elsewhere the first is built from its source, and random sequences do without the second.

option(ARCLINE_BUILD_GOOGLETEST "Build GoogleTest from its source" OFF)
if(ARCLINE_BUILD_GOOGLETEST)
  set(ARCLINE_GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source")
  add_subdirectory("${ARCLINE_GOOGLETEST_SOURCE}" googletest EXCLUDE_FROM_ALL SYSTEM)
  foreach(library gtest gmock gmock_main)
    target_compile_options(${library} PRIVATE -w)
  endforeach()
else()
  find_package(GTest CONFIG REQUIRED)
  find_package(rapidcheck CONFIG REQUIRED)
endif()

# Each is empty unless one of the components that follow it is tested.
function(arcline_add_library_for name)
  add_library(arcline_${name} INTERFACE)
  arcline_is_tested(is_needed ${ARGN})
  if(is_needed)
    string(TOUPPER ARCLINE_${name}_LIBRARY library)
    find_library(${library} ${name} REQUIRED)
    target_link_libraries(arcline_${name} INTERFACE "${${library}}")
  endif()
endfunction()

arcline_add_library_for(tbb tbb_locks examples)
arcline_add_library_for(uring vdev_queue file_cache fork shortage)
if(CMAKE_CROSSCOMPILING)
  add_library(arcline_sqlite3 INTERFACE)
else()
  arcline_add_library_for(sqlite3 sqlite_vfs examples)
endif()

# Debian builds the rest only for this machine, and for libstdc++.
if(CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES "-stdlib=libc\\+\\+")
  return()
endif()

arcline_is_tested(needs_benchmark benchmarks)
if(needs_benchmark)
  find_package(benchmark CONFIG REQUIRED)
endif()

arcline_is_tested(needs_databases db_cache examples)
if(needs_databases)
  find_path(ARCLINE_ROCKSDB_INCLUDE_DIR rocksdb/cache.h REQUIRED)
  find_library(ARCLINE_ROCKSDB_LIBRARY rocksdb REQUIRED)
  find_library(ARCLINE_LEVELDB_LIBRARY leveldb REQUIRED)
  add_library(arcline_hosts INTERFACE)
  target_include_directories(arcline_hosts SYSTEM INTERFACE "${ARCLINE_ROCKSDB_INCLUDE_DIR}")
  target_link_libraries(arcline_hosts
                        INTERFACE "${ARCLINE_ROCKSDB_LIBRARY}" "${ARCLINE_LEVELDB_LIBRARY}")
endif()
