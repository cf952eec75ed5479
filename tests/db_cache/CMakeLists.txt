find_path(ARCLINE_ROCKSDB_INCLUDE_DIR rocksdb/cache.h REQUIRED)
find_library(ARCLINE_ROCKSDB_LIBRARY rocksdb REQUIRED)
find_library(ARCLINE_LEVELDB_LIBRARY leveldb REQUIRED)

add_library(arcline_hosts INTERFACE)
target_include_directories(arcline_hosts SYSTEM INTERFACE "${ARCLINE_ROCKSDB_INCLUDE_DIR}")
target_link_libraries(arcline_hosts
                      INTERFACE "${ARCLINE_ROCKSDB_LIBRARY}" "${ARCLINE_LEVELDB_LIBRARY}")

arcline_add_tests(arcline_database_tests SOURCES interface_test.cpp LIBRARIES arcline_hosts)
target_compile_options(arcline_database_tests PRIVATE -O0)
# ThreadSanitizer cannot see the atomics inside the databases' libraries.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_sources(arcline_database_tests PRIVATE databases_test.cpp)
endif()
