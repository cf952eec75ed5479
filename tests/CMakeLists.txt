include(GoogleTest)
include(support/libraries.cmake)

option(ARCLINE_JOIN_TESTS "Compile a program's files as one, so that they share templates" ON)

add_compile_options($<$<CONFIG:Release>:-O2>)

add_library(arcline_test_support INTERFACE)
target_include_directories(arcline_test_support INTERFACE . ../benchmarks)
target_link_libraries(arcline_test_support INTERFACE arcline::arcline GTest::gmock)

# The tests that match AGAIN_IN_BACKGROUND run a second time, with caches in that reclaim mode.
function(arcline_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "AGAIN_IN_BACKGROUND" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${ARCLINE_JOIN_TESTS} UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name} PRIVATE arcline_test_support GTest::gmock_main ${arg_LIBRARIES})
  # The limit only turns a deadlock into a failure. An emulator is some twenty times slower.
  set(seconds 300)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    set(seconds 1800)
  endif()
  set(settings NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT ${seconds})
  gtest_discover_tests(${name} ${settings})
  if(arg_AGAIN_IN_BACKGROUND)
    gtest_discover_tests(${name} TEST_PREFIX InBackground. TEST_FILTER "${arg_AGAIN_IN_BACKGROUND}"
                         ${settings} ENVIRONMENT ARCLINE_TEST_BACKGROUND=1)
  endif()
endfunction()

add_library(arcline_sequences STATIC properties/claim.cpp)
target_link_libraries(arcline_sequences PRIVATE arcline_test_support)
if(TARGET rapidcheck)
  target_sources(arcline_sequences PRIVATE properties/shrinking_sequences.cpp)
  target_link_libraries(arcline_sequences PRIVATE rapidcheck)
else()
  target_sources(arcline_sequences PRIVATE properties/plain_sequences.cpp)
endif()

add_library(arcline_other_library SHARED builds/other_library.cpp)
target_link_libraries(arcline_other_library PRIVATE arcline_test_support)
target_compile_options(arcline_other_library PRIVATE -O0)
set_target_properties(arcline_other_library PROPERTIES
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

arcline_add_tests(arcline_cache_tests
  SOURCES cache/adaptation_test.cpp cache/capacity_test.cpp cache/cell_pool_test.cpp
          cache/departures_test.cpp cache/handle_test.cpp cache/history_test.cpp
          cache/index_test.cpp cache/loads_test.cpp cache/notifier_test.cpp
          cache/operations_test.cpp cache/process_test.cpp cache/reclaimer_test.cpp
          cache/rules_test.cpp properties/cache_test.cpp
  LIBRARIES arcline_other_library arcline_sequences
  AGAIN_IN_BACKGROUND "*/0.*:*/1.*-Notifier*:Reclaimer*:*Properties*")

arcline_add_tests(arcline_file_tests
  SOURCES file_cache/l2_test.cpp file_cache/model_test.cpp file_cache/parts_test.cpp
          file_cache/reads_test.cpp file_cache/real_files_test.cpp file_cache/soak_test.cpp
          file_cache/writes_test.cpp properties/file_cache_test.cpp
  LIBRARIES arcline_sequences "${ARCLINE_URING_LIBRARY}")

arcline_add_tests(arcline_queue_tests
  SOURCES vdev_queue/devices_test.cpp vdev_queue/real_files_test.cpp vdev_queue/scheduler_test.cpp
          vdev_queue/scheduling_test.cpp vdev_queue/sync_test.cpp vdev_queue/throttle_test.cpp
          properties/scheduler_test.cpp
  LIBRARIES arcline_sequences "${ARCLINE_URING_LIBRARY}")

arcline_add_tests(arcline_part_tests
  SOURCES block_arena_test.cpp buffer_pool_test.cpp lockstat_test.cpp memory_governor_test.cpp
          memory_governor/system_memory_test.cpp metrics_test.cpp multilist_test.cpp
          platform_test.cpp policy_test.cpp properties/multilist_test.cpp
  LIBRARIES arcline_other_library arcline_sequences)
# ThreadSanitizer cannot see into TBB's library, which wakes a sleeper.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_sources(arcline_part_tests PRIVATE tbb_locks_test.cpp)
  target_link_libraries(arcline_part_tests PRIVATE "${ARCLINE_TBB_LIBRARY}")
endif()

# These need many types of cache for a few calls each, so the optimiser would take most of the time.
arcline_add_tests(arcline_type_tests
  SOURCES builds/libraries_test.cpp cache/keys_test.cpp lockstat/engines_test.cpp
  LIBRARIES arcline_other_library
  AGAIN_IN_BACKGROUND "Keys/*")
target_compile_options(arcline_type_tests PRIVATE -O0)

# These replace operator new and pthread_create, which the other tests leave to the sanitizers.
arcline_add_tests(arcline_heap_tests
  SOURCES support/heap.cpp support/thread_starts.cpp cache/faults_test.cpp cache/memory_test.cpp
          vdev_queue/callbacks_test.cpp file_cache/faults_test.cpp shortage_test.cpp
  LIBRARIES "${ARCLINE_URING_LIBRARY}"
  AGAIN_IN_BACKGROUND "Faults/*:Memory/*")
set_property(SOURCE support/heap.cpp support/thread_starts.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# An optimiser may leave out an allocation, which then could not be made to fail.
target_compile_options(arcline_heap_tests PRIVATE -O0)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  # The operator new of clang's static runtime cannot be replaced, but that of its shared one can.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" --print-resource-dir
                  OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_link_options(arcline_heap_tests PRIVATE -shared-libsan -frtlib-add-rpath
                      "LINKER:-rpath,${resources}/lib/linux")
endif()

arcline_add_tests(arcline_replay_tests
  SOURCES replay/binary_test.cpp replay/command_test.cpp replay/patterns_test.cpp
          replay/text_test.cpp
  LIBRARIES arcline_traces)

if(TARGET arcline_model_runtime)
  add_library(arcline_modelled_workloads OBJECT model/workloads.cpp)
  target_link_libraries(arcline_modelled_workloads PRIVATE arcline_model_workload)
  target_include_directories(arcline_modelled_workloads PRIVATE .)
  # Where two files hold one inline function the linker keeps the first, which must be instrumented.
  arcline_add_tests(arcline_model_tests
    SOURCES $<TARGET_OBJECTS:arcline_modelled_workloads> model/model_test.cpp
    LIBRARIES arcline_model_runtime)

  add_library(arcline_scenarios OBJECT
              schedules/cache_test.cpp schedules/explorer_test.cpp schedules/hand_offs_test.cpp)
  target_link_libraries(arcline_scenarios PRIVATE arcline_model_workload arcline_test_support)
  set_target_properties(arcline_scenarios PROPERTIES UNITY_BUILD ${ARCLINE_JOIN_TESTS})
  # The explorer answers AddressSanitizer's calls too, and so learns of memory that lies in a pool.
  target_compile_definitions(arcline_scenarios PRIVATE __SANITIZE_ADDRESS__)
  arcline_add_tests(arcline_schedule_tests
    SOURCES $<TARGET_OBJECTS:arcline_scenarios> schedules/explorer.cpp
    LIBRARIES arcline_model_runtime)
endif()

add_subdirectory(matrix)

# Debian builds the databases for this machine, and for libstdc++.
if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-stdlib=libc\\+\\+")
  add_subdirectory(db_cache)
endif()

if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  add_subdirectory(memory_order)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  add_subdirectory(fuzz)
endif()

add_subdirectory(builds)
