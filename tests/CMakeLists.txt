find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_library(arcline_test_support INTERFACE)
target_include_directories(arcline_test_support INTERFACE .)
target_link_libraries(arcline_test_support INTERFACE arcline::arcline GTest::gmock)

# The tests that match AGAIN_IN_BACKGROUND run a second time, with caches in that reclaim mode.
function(arcline_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "AGAIN_IN_BACKGROUND" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE arcline_test_support GTest::gmock_main ${arg_LIBRARIES})
  # The limit only turns a deadlock into a failure.
  set(settings NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
  gtest_discover_tests(${name} ${settings})
  if(arg_AGAIN_IN_BACKGROUND)
    gtest_discover_tests(${name} TEST_PREFIX InBackground. TEST_FILTER "${arg_AGAIN_IN_BACKGROUND}"
                         ${settings} ENVIRONMENT ARCLINE_TEST_BACKGROUND=1)
  endif()
endfunction()

add_library(arcline_other_library SHARED cache/shared_library.cpp)
target_link_libraries(arcline_other_library PRIVATE arcline_test_support)
set_target_properties(arcline_other_library PROPERTIES
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

arcline_add_tests(arcline_tests
  SOURCES platform_test.cpp policy_test.cpp multilist_test.cpp
          cache/adaptation_test.cpp cache/capacity_test.cpp cache/cell_pool_test.cpp
          cache/departures_test.cpp cache/handle_test.cpp cache/history_test.cpp
          cache/index_test.cpp cache/keys_test.cpp
          cache/loads_test.cpp cache/operations_test.cpp cache/process_test.cpp
          cache/rules_test.cpp
  LIBRARIES arcline_other_library
  AGAIN_IN_BACKGROUND "*/0.*:*/1.*")

arcline_add_tests(arcline_lockstat_tests SOURCES lockstat_test.cpp lockstat/engines_test.cpp
  LIBRARIES arcline_other_library)

# ThreadSanitizer cannot see into TBB's library, which wakes a sleeper.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  find_library(ARCLINE_TBB_LIBRARY tbb REQUIRED)
  arcline_add_tests(arcline_tbb_tests SOURCES tbb_locks_test.cpp LIBRARIES "${ARCLINE_TBB_LIBRARY}")
endif()

arcline_add_tests(arcline_reclaim_tests SOURCES cache/notifier_test.cpp cache/reclaimer_test.cpp)

arcline_add_tests(arcline_memory_tests
  SOURCES block_arena_test.cpp buffer_pool_test.cpp memory_governor_test.cpp
          memory_governor/system_memory_test.cpp metrics_test.cpp)

find_library(ARCLINE_URING_LIBRARY uring REQUIRED)
arcline_add_tests(arcline_vdev_tests
  SOURCES vdev_queue/scheduler_test.cpp vdev_queue/scheduling_test.cpp vdev_queue/sync_test.cpp
          vdev_queue/throttle_test.cpp)
arcline_add_tests(arcline_device_tests
  SOURCES vdev_queue/devices_test.cpp vdev_queue/real_files_test.cpp
  LIBRARIES "${ARCLINE_URING_LIBRARY}")

find_path(ARCLINE_RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(ARCLINE_RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
add_library(arcline_sequences STATIC properties/sequences.cpp)
target_include_directories(arcline_sequences SYSTEM PRIVATE "${ARCLINE_RAPIDCHECK_INCLUDE_DIR}")
target_link_libraries(arcline_sequences PRIVATE arcline_test_support "${ARCLINE_RAPIDCHECK_LIBRARY}")
arcline_add_tests(arcline_property_tests
  SOURCES properties/cache_test.cpp properties/multilist_test.cpp properties/scheduler_test.cpp
  LIBRARIES arcline_sequences)

# File caches are slow to build, so the files that use the same ones are compiled as one.
arcline_add_tests(arcline_file_rig_tests
  SOURCES file_cache/reads_test.cpp file_cache/writes_test.cpp file_cache/l2_test.cpp
          properties/file_cache_test.cpp
  LIBRARIES arcline_sequences)
arcline_add_tests(arcline_real_file_tests
  SOURCES file_cache/parts_test.cpp file_cache/real_files_test.cpp file_cache/soak_test.cpp)
set_target_properties(arcline_file_rig_tests arcline_real_file_tests PROPERTIES UNITY_BUILD ON)
arcline_add_tests(arcline_file_model_tests SOURCES file_cache/model_test.cpp
  LIBRARIES "${ARCLINE_URING_LIBRARY}")

# These replace operator new and pthread_create, which the other tests leave to the sanitizers.
arcline_add_tests(arcline_heap_tests
  SOURCES support/heap.cpp support/thread_starts.cpp cache/faults_test.cpp cache/memory_test.cpp
          vdev_queue/callbacks_test.cpp file_cache/faults_test.cpp shortage_test.cpp
  LIBRARIES "${ARCLINE_URING_LIBRARY}"
  AGAIN_IN_BACKGROUND "Faults/*:Memory/*")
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
  # The explorer answers AddressSanitizer's calls too, and so learns of memory that lies in a pool.
  target_compile_definitions(arcline_scenarios PRIVATE __SANITIZE_ADDRESS__)
  arcline_add_tests(arcline_schedule_tests
    SOURCES $<TARGET_OBJECTS:arcline_scenarios> schedules/explorer.cpp
    LIBRARIES arcline_model_runtime)
endif()

add_subdirectory(matrix)

if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  add_subdirectory(memory_order)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  add_subdirectory(fuzz)
endif()

add_executable(arcline_no_exceptions cache/no_exceptions.cpp)
target_link_libraries(arcline_no_exceptions PRIVATE arcline::arcline)
target_compile_options(arcline_no_exceptions PRIVATE -fno-exceptions -fno-rtti)
add_test(NAME Build.WithoutExceptions COMMAND arcline_no_exceptions)
set_tests_properties(Build.WithoutExceptions PROPERTIES
                     PASS_REGULAR_EXPRESSION "^arcline: sublists is 5000, but the limit is 4096\n$")

add_test(NAME Build.ThroughFetchContent
         COMMAND "${CMAKE_CTEST_COMMAND}" --build-and-test
                 "${CMAKE_CURRENT_SOURCE_DIR}/consumer" "${CMAKE_CURRENT_BINARY_DIR}/consumer"
                 --build-generator "${CMAKE_GENERATOR}"
                 --build-options "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
                                 "-DARCLINE_BOOST_INCLUDE_DIR=${ARCLINE_BOOST_INCLUDE_DIR}"
                 --test-command consumer)
