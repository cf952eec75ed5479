find_package(benchmark CONFIG REQUIRED)

add_executable(arcline_benchmarks
               main.cpp
               cache/arcline_contenders.cpp cache/rivals.cpp cache/suite.cpp cache/workloads.cpp
               cache/reclaim_suite.cpp
               file_cache/illumos.cpp file_cache/suite.cpp
               buffer_pool/suite.cpp memory_governor/suite.cpp multilist/suite.cpp
               vdev_queue/contention.cpp vdev_queue/flood.cpp vdev_queue/iops.cpp
               support/figure_table.cpp support/latencies.cpp support/measure.cpp
               support/ratio_table.cpp support/scratch_file.cpp support/table.cpp)
target_include_directories(arcline_benchmarks PRIVATE .)
target_link_libraries(arcline_benchmarks PRIVATE arcline::arcline benchmark::benchmark)

# A library that is not found is left out of the build, and a rival is then shown as skipped.
function(arcline_use_if_found name header library)
  find_path(ARCLINE_${name}_INCLUDE_DIR ${header})
  find_library(ARCLINE_${name}_LIBRARY ${library})
  option(ARCLINE_WITH_${name} "Benchmark ${library} if it is found" ON)
  if(ARCLINE_WITH_${name} AND ARCLINE_${name}_INCLUDE_DIR AND ARCLINE_${name}_LIBRARY)
    target_include_directories(arcline_benchmarks SYSTEM PRIVATE "${ARCLINE_${name}_INCLUDE_DIR}")
    target_link_libraries(arcline_benchmarks PRIVATE "${ARCLINE_${name}_LIBRARY}")
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS ARCLINE_WITH_${name})
  endif()
endfunction()

arcline_use_if_found(ROCKSDB rocksdb/cache.h rocksdb cache/rivals.cpp)
arcline_use_if_found(LEVELDB leveldb/cache.h leveldb cache/rivals.cpp)
arcline_use_if_found(TBB oneapi/tbb/concurrent_lru_cache.h tbb cache/rivals.cpp buffer_pool/suite.cpp)
arcline_use_if_found(URING liburing.h uring vdev_queue/iops.cpp)
