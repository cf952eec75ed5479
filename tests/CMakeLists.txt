include(GoogleTest)
include(support/libraries.cmake)

option(ARCLINE_JOIN_TESTS "Compile a program's files as one, so that they share templates" ON)

# Under -O2, most of the suite's time goes on compiling it.
set(ARCLINE_TEST_OPTIMISATION -Og CACHE STRING "Of the tests, in a release build")
add_compile_options($<$<CONFIG:Release>:${ARCLINE_TEST_OPTIMISATION}> -UNDEBUG)

add_library(arcline_test_support INTERFACE)
target_include_directories(arcline_test_support INTERFACE . ../benchmarks)
target_link_libraries(arcline_test_support INTERFACE arcline::arcline GTest::gmock)

# Like arcline_choose_tests, but it joins the files.
function(arcline_test_sources variable name)
  arcline_choose_tests(sources ${ARGN})
  if(sources AND ARCLINE_JOIN_TESTS)
    arcline_join(sources ${name} ${sources})
  endif()
  set(${variable} "${sources}" PARENT_SCOPE)
endfunction()

# The program has those SOURCES that are chosen, and is left out if none is. SUPPORT is compiled
# apart. The tests that match AGAIN_IN_BACKGROUND run a second time, with caches in that reclaim mode.
function(arcline_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "AGAIN_IN_BACKGROUND" "SOURCES;SUPPORT;FLAGS;LIBRARIES")
  arcline_test_sources(sources ${name} ${arg_SOURCES})
  if(arg_SOURCES AND NOT sources)
    return()
  endif()
  add_executable(${name} ${arg_SUPPORT} ${sources})
  target_compile_options(${name} PRIVATE ${arg_FLAGS})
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

add_library(arcline_sequences STATIC EXCLUDE_FROM_ALL properties/claim.cpp)
target_link_libraries(arcline_sequences PRIVATE arcline_test_support)
target_compile_options(arcline_sequences PRIVATE -O0)
if(TARGET rapidcheck)
  target_sources(arcline_sequences PRIVATE properties/shrinking_sequences.cpp)
  target_link_libraries(arcline_sequences PRIVATE rapidcheck)
else()
  target_sources(arcline_sequences PRIVATE properties/plain_sequences.cpp)
endif()

add_library(arcline_other_library SHARED EXCLUDE_FROM_ALL builds/other_library.cpp)
target_link_libraries(arcline_other_library PRIVATE arcline_test_support)
target_compile_options(arcline_other_library PRIVATE -O0)
set_target_properties(arcline_other_library PROPERTIES
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

arcline_add_tests(arcline_cache_tests
  SOURCES cache/adaptation_test.cpp cache/batch_test.cpp cache/bounds_test.cpp
          cache/capacity_test.cpp cache/cell_pool_test.cpp cache/compute_test.cpp
          cache/continuations_test.cpp cache/expiry_properties_test.cpp cache/expiry_test.cpp
          cache/handle_test.cpp cache/history_test.cpp cache/index_test.cpp cache/loads_test.cpp
          cache/miss_cost_test.cpp cache/notifier_test.cpp cache/operations_test.cpp
          cache/process_test.cpp cache/reclaimer_test.cpp cache/refresh_test.cpp
          cache/removals_test.cpp cache/rules_test.cpp cache/timer_wheel_test.cpp
          properties/cache_test.cpp
  FLAGS -DARCLINE_COUNT_LOCKS
  LIBRARIES arcline_other_library arcline_sequences
  AGAIN_IN_BACKGROUND "*/0.*:*/1.*-Notifier*:Reclaimer*:*Properties*")

if(NOT CMAKE_CROSSCOMPILING)
  set(sqlite_tests sqlite_vfs/connections_test.cpp sqlite_vfs/crashes_test.cpp)
endif()
arcline_add_tests(arcline_file_tests
  SOURCES file_cache/engines_test.cpp file_cache/l2_test.cpp file_cache/model_test.cpp
          file_cache/kept_files_test.cpp file_cache/kept_objects_test.cpp
          file_cache/parts_test.cpp file_cache/read_ahead_test.cpp file_cache/reads_test.cpp
          file_cache/real_files_test.cpp file_cache/soak_test.cpp file_cache/write_back_test.cpp
          file_cache/writes_test.cpp properties/file_cache_test.cpp ${sqlite_tests}
  LIBRARIES arcline_sequences arcline_uring arcline_sqlite3)

arcline_add_tests(arcline_hybrid_tests
  SOURCES hybrid_cache/crashes_test.cpp hybrid_cache/expiry_test.cpp hybrid_cache/operations_test.cpp
          hybrid_cache/races_test.cpp hybrid_cache/restarts_test.cpp l2_store/format_test.cpp
          l2_store/index_test.cpp l2_store/ring_test.cpp)
configure_file(l2_store/version_2.l2 . COPYONLY)

arcline_add_tests(arcline_queue_tests
  SOURCES vdev_queue/bypass_test.cpp vdev_queue/devices_test.cpp vdev_queue/group_commit_test.cpp
          vdev_queue/latency_test.cpp vdev_queue/linux_test.cpp vdev_queue/real_files_test.cpp
          vdev_queue/scheduler_test.cpp vdev_queue/scheduling_test.cpp vdev_queue/sync_test.cpp
          vdev_queue/throttle_test.cpp properties/vdev_queue_test.cpp
  LIBRARIES arcline_sequences arcline_uring)

# ThreadSanitizer cannot see into TBB's library, which wakes a sleeper.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set(tbb_tests tbb_locks_test.cpp)
endif()
arcline_add_tests(arcline_part_tests
  SOURCES block_arena_test.cpp buffer_pool_test.cpp lockstat_test.cpp lockstat/holders_test.cpp
          memory_governor_test.cpp memory_governor/system_memory_test.cpp metrics_test.cpp
          multilist_test.cpp platform_test.cpp policy_test.cpp properties/multilist_test.cpp
          ${tbb_tests}
  LIBRARIES arcline_other_library arcline_sequences arcline_tbb)

# These two replace operator new, which the other tests leave to the sanitizers. An optimiser may
# leave out an allocation, which then could not be made to fail; and they need many types of cache
# for a few calls each.
add_library(arcline_heap OBJECT EXCLUDE_FROM_ALL support/heap.cpp)
target_link_libraries(arcline_heap PUBLIC arcline_test_support)
target_compile_options(arcline_heap INTERFACE -O0)
if(WIN32)
  target_link_options(arcline_heap INTERFACE -static)  # A DLL would keep its own operator new.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  # The operator new of clang's static runtime cannot be replaced, but that of its shared one can.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" --print-resource-dir
                  OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_link_options(arcline_heap INTERFACE -shared-libsan -frtlib-add-rpath
                      "LINKER:-rpath,${resources}/lib/linux")
endif()

arcline_add_tests(arcline_heap_tests
  SOURCES builds/libraries_test.cpp cache/faults_test.cpp cache/keys_test.cpp cache/memory_test.cpp
          cache/user_code_test.cpp lockstat/engines_test.cpp vdev_queue/callbacks_test.cpp
  FLAGS -DARCLINE_COUNT_LOCKS
  LIBRARIES arcline_heap arcline_other_library
  AGAIN_IN_BACKGROUND "Faults/*:Keys/*:Memory/*:UserCode/*")

# This one also replaces pthread_create, and counts the basic blocks that a call runs.
add_library(arcline_hooks OBJECT EXCLUDE_FROM_ALL support/steps.cpp support/thread_starts.cpp)
target_link_libraries(arcline_hooks PRIVATE arcline_test_support)
if(LINUX AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(counted_tests complexity_test.cpp cache/complexity_test.cpp)
  target_compile_definitions(arcline_hooks PUBLIC ARCLINE_COUNT_LOCKS)
  target_compile_options(arcline_hooks INTERFACE -fsanitize-coverage=trace-pc)
endif()
arcline_add_tests(arcline_system_tests
  SOURCES file_cache/faults_test.cpp file_cache/linux_test.cpp fork_test.cpp shortage_test.cpp
          ${counted_tests}
  LIBRARIES arcline_heap arcline_hooks arcline_uring)

arcline_add_tests(arcline_asio_tests SOURCES asio_test.cpp FLAGS -O0)

if(TARGET arcline_traces)
  arcline_add_tests(arcline_replay_tests
    SOURCES replay/binary_test.cpp replay/command_test.cpp replay/logs_test.cpp replay/lru_test.cpp
            replay/patterns_test.cpp replay/rows_test.cpp replay/text_test.cpp
    FLAGS -O0
    LIBRARIES arcline_traces)
endif()

if(TARGET benchmark::benchmark)
  arcline_add_tests(arcline_benchmarks_tests
    SOURCES benchmarks_test.cpp
    SUPPORT ../benchmarks/support/measure.cpp ../benchmarks/support/table.cpp
    FLAGS -O0
    LIBRARIES benchmark::benchmark)
endif()

if(TARGET arcline_model_runtime)
  add_library(arcline_modelled_workloads OBJECT EXCLUDE_FROM_ALL model/workloads.cpp)
  target_link_libraries(arcline_modelled_workloads PRIVATE arcline_model_workload)
  target_include_directories(arcline_modelled_workloads PRIVATE .)
  # Where two files hold one inline function the linker keeps the first, which must be instrumented.
  arcline_add_tests(arcline_model_tests
    SOURCES model/model_test.cpp
    SUPPORT $<TARGET_OBJECTS:arcline_modelled_workloads>
    LIBRARIES arcline_model_runtime)

  arcline_test_sources(scenarios arcline_scenarios
    schedules/cache_test.cpp schedules/expiry_test.cpp schedules/explorer_test.cpp
    schedules/hand_offs_test.cpp schedules/vdev_queue_test.cpp)
  if(scenarios)
    add_library(arcline_scenarios OBJECT ${scenarios})
    target_link_libraries(arcline_scenarios PRIVATE arcline_model_workload arcline_test_support)
    # The explorer answers AddressSanitizer's calls too, and so learns of memory that lies in a pool.
    target_compile_definitions(arcline_scenarios PRIVATE __SANITIZE_ADDRESS__)
    # This comes after the model's own flags. A failure is named by its seed, and not by a line.
    set_property(SOURCE ${scenarios} PROPERTY COMPILE_OPTIONS -g0)
    arcline_add_tests(arcline_schedule_tests
      SUPPORT $<TARGET_OBJECTS:arcline_scenarios> schedules/explorer.cpp
      LIBRARIES arcline_model_runtime)
  endif()
endif()

# Adds the folder if it, or any of the further components, is tested.
function(arcline_add_test_folder name)
  arcline_is_tested(is_wanted ${name} ${ARGN})
  if(is_wanted)
    add_subdirectory(${name})
  endif()
endfunction()

arcline_add_test_folder(matrix)
if(TARGET arcline_hosts)
  arcline_add_test_folder(db_cache)
endif()
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  arcline_add_test_folder(memory_order cache)
  arcline_add_test_folder(builds)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  arcline_add_test_folder(fuzz)
endif()
