find_package(benchmark CONFIG REQUIRED)

option(ARCLINE_JOIN_BENCHMARKS "Compile files together, which is quicker but changes the inlining" OFF)
function(arcline_benchmark_sources name)
  set(sources ${ARGN})
  if(ARCLINE_JOIN_BENCHMARKS)
    arcline_join(sources ${name} ${sources})
  endif()
  set(${name} "${sources}" PARENT_SCOPE)
endfunction()

arcline_benchmark_sources(support
  support/child_process.cpp support/command.cpp support/figure_table.cpp support/fio.cpp
  support/latencies.cpp support/measure.cpp support/memory.cpp support/ratio_table.cpp
  support/scratch_file.cpp support/streams.cpp support/table.cpp)
add_library(arcline_benchmark_support STATIC ${support})
# Even in the smoke preset, since this makes the data of every suite.
target_compile_options(arcline_benchmark_support PRIVATE $<$<CONFIG:Debug>:-O2>)
target_include_directories(arcline_benchmark_support PUBLIC .)
target_link_libraries(arcline_benchmark_support PUBLIC arcline::arcline benchmark::benchmark)

arcline_benchmark_sources(cache_suites
  main.cpp cache/arcline_contenders.cpp cache/rivals.cpp cache/suite.cpp cache/workloads.cpp
  cache/entries.cpp cache/footprint_suite.cpp cache/growth_suite.cpp cache/mixes_suite.cpp
  cache/bounds_suite.cpp cache/expiry_suite.cpp cache/reclaim_suite.cpp cache/sublists_suite.cpp)
arcline_benchmark_sources(file_suites file_cache/illumos.cpp file_cache/suite.cpp
  file_cache/write_back.cpp lockstat/suite.cpp)
arcline_benchmark_sources(other_suites
  buffer_pool/suite.cpp memory_governor/suite.cpp multilist/suite.cpp sharing/costs.cpp
  sharing/suite.cpp vdev_queue/commits.cpp vdev_queue/contention.cpp vdev_queue/flood.cpp
  vdev_queue/iops.cpp)
add_executable(arcline_benchmarks ${file_suites} ${other_suites} ${cache_suites})
target_link_libraries(arcline_benchmarks PRIVATE arcline_benchmark_support arcline_rivals)

add_executable(arcline_instructions EXCLUDE_FROM_ALL cache/instructions.cpp)
target_link_libraries(arcline_instructions PRIVATE arcline::arcline)
target_compile_options(arcline_instructions PRIVATE $<$<CONFIG:Release>:-O2>)

add_executable(arcline_databases EXCLUDE_FROM_ALL
               databases/leveldb.cpp databases/main.cpp databases/rocksdb.cpp)
target_link_libraries(arcline_databases PRIVATE arcline_benchmark_support arcline_rivals)

add_executable(arcline_hybrid EXCLUDE_FROM_ALL hybrid_cache/main.cpp)
target_link_libraries(arcline_hybrid PRIVATE arcline_benchmark_support)

find_library(ARCLINE_SQLITE3_LIBRARY sqlite3)
if(ARCLINE_SQLITE3_LIBRARY)
  add_executable(arcline_sqlite EXCLUDE_FROM_ALL sqlite_vfs/main.cpp)
  target_link_libraries(arcline_sqlite PRIVATE arcline_benchmark_support "${ARCLINE_SQLITE3_LIBRARY}")
endif()

# A library that is not found is left out of the build, and a rival is then shown as skipped.
add_library(arcline_rivals INTERFACE)
function(arcline_use_if_found name header library)
  find_path(ARCLINE_${name}_INCLUDE_DIR ${header})
  find_library(ARCLINE_${name}_LIBRARY ${library})
  option(ARCLINE_WITH_${name} "Benchmark ${library} if it is found" ON)
  if(ARCLINE_WITH_${name} AND ARCLINE_${name}_INCLUDE_DIR AND ARCLINE_${name}_LIBRARY)
    target_include_directories(arcline_rivals SYSTEM INTERFACE "${ARCLINE_${name}_INCLUDE_DIR}")
    target_link_libraries(arcline_rivals INTERFACE "${ARCLINE_${name}_LIBRARY}")
    target_compile_definitions(arcline_rivals INTERFACE ARCLINE_WITH_${name})
  endif()
endfunction()

arcline_use_if_found(ROCKSDB rocksdb/cache.h rocksdb)
arcline_use_if_found(LEVELDB leveldb/cache.h leveldb)
arcline_use_if_found(TBB oneapi/tbb/concurrent_lru_cache.h tbb)
arcline_use_if_found(URING liburing.h uring)

set(ARCLINE_MATRIX_LOCK "" CACHE STRING "The matrix's only lock; it has every lock otherwise")
add_executable(arcline_matrix EXCLUDE_FROM_ALL matrix/main.cpp)
target_link_libraries(arcline_matrix PRIVATE arcline_benchmark_support)
foreach(list tailq slist)
  foreach(selector single by_hash by_cpu by_thread)
    set(part arcline_matrix_part_${list}_${selector})
    add_library(${part} OBJECT EXCLUDE_FROM_ALL matrix/part.cpp)
    target_link_libraries(${part} PRIVATE arcline_benchmark_support)
    target_compile_definitions(${part} PRIVATE ARCLINE_LIST=${list} ARCLINE_SELECTOR=${selector})
    target_compile_options(${part} PRIVATE $<$<CONFIG:Release>:-O2>)
    if(ARCLINE_MATRIX_LOCK)
      target_compile_definitions(${part} PRIVATE "ARCLINE_LOCK=${ARCLINE_MATRIX_LOCK}")
    endif()
    if(ARCLINE_WITH_TBB AND ARCLINE_TBB_INCLUDE_DIR AND ARCLINE_TBB_LIBRARY)
      target_include_directories(${part} SYSTEM PRIVATE "${ARCLINE_TBB_INCLUDE_DIR}")
      target_compile_definitions(${part} PRIVATE ARCLINE_WITH_TBB)
      target_link_libraries(${part} PRIVATE "${ARCLINE_TBB_LIBRARY}")
    endif()
    target_link_libraries(arcline_matrix PRIVATE ${part})
  endforeach()
endforeach()
