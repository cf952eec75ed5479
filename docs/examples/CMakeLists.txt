arcline_is_tested(is_model_tested model)
if(is_model_tested AND TARGET arcline_model_runtime)
  arcline_add_model(example_modelled_counters modelled_counters.cpp)
  add_test(NAME Example.modelled_counters COMMAND example_modelled_counters --cpus 8)
  set_tests_properties(Example.modelled_counters PROPERTIES PASS_REGULAR_EXPRESSION
                       "FALSE sharing.*request_counts::slots.*Model of padded[^F]* 0.00 +0.00\n$")
endif()

# The others are built only when they are asked for by name.
if(NOT "examples" IN_LIST ARCLINE_TEST_COMPONENTS)
  return()
endif()

function(arcline_add_example name expected_output)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE arcline::arcline)
  target_compile_options(example_${name} PRIVATE -O0)  # A third of the time to build.
  add_test(NAME Example.${name} COMMAND example_${name})
  # With an expected output, ctest ignores the exit code.
  set_tests_properties(Example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${expected_output}$"
                       FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error")
endfunction()

arcline_add_example(first_cache "user 42\nuser 42\n1 hit, 1 miss\n")
arcline_add_example(batched_loads "one query for 2 keys\nrow 1\nrow 2\nrow 3\n")
arcline_add_example(job_list "took 1\ncancelled 2\nleft 3\n")
arcline_add_example(background_reclaim "1000 cached, 2000 archived\n1 cached, 3000 archived\n")
arcline_add_example(metrics "# HELP .*\narcline_cache_hits_total{cache=\"users\"} 2\n.*\nhits +4 +2\n.*")
arcline_add_example(governed_cache "shortage: 32 MiB to 29 MiB\n")
arcline_add_example(arena_blocks "16 MiB\n4 MiB\n")
arcline_add_example(pool_quotas "compaction holds 4\nand gets no more\na read gets 131072 bytes\n")
arcline_add_example(compaction "64 blocks written\nread: keep me\nsynced\n")
arcline_add_example(cached_files "read: hello, world\npinned: world\nfrom L2: hello, world\n1 L2 hit\n")
arcline_add_example(warm_restart "first, from the file\nfirst, from L2\nlater, from the file\n")
arcline_add_example(hybrid_pages "L2 started empty.\nrendering /about\nAbout us\nL2 kept 1 record after a clean close.\nAbout us\n")
arcline_add_example(write_back "1000 updates, and the table has 0 bytes\nafter a sync it has 8, and the log is synced to 1000\n")
arcline_add_example(remote_store "read: hello, world\nand again: hello, world\n1 GET\n")
arcline_add_example(power_cut "first\n")
arcline_add_example(lock_profile ".*40000 [^\n]* shop.till +shop::sell .*")

if(NOT CMAKE_CROSSCOMPILING)
  arcline_add_example(sqlite_on_the_cache "hello, from the cache\n")
  target_link_libraries(example_sqlite_on_the_cache PRIVATE arcline_sqlite3)
endif()

find_program(ARCLINE_PYTHON python3 REQUIRED)
add_executable(example_caching_proxy caching_proxy/main.cpp)
target_link_libraries(example_caching_proxy PRIVATE arcline::arcline)
target_compile_options(example_caching_proxy PRIVATE -O0)
add_test(NAME Example.caching_proxy
         COMMAND "${ARCLINE_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/caching_proxy/check.py"
                 ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:example_caching_proxy>)

# ThreadSanitizer cannot see into TBB's library, or the databases'.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  arcline_add_example(tbb_tasks "8 loads for 1000 lookups\n")
  target_link_libraries(example_tbb_tasks PRIVATE arcline_tbb)
endif()

if(TARGET arcline_hosts AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  arcline_add_example(rocksdb_blocks "hello, from the cache\n")
  target_link_libraries(example_rocksdb_blocks PRIVATE arcline_hosts)
  arcline_add_example(leveldb_blocks "hello, from the cache\n")
  target_link_libraries(example_leveldb_blocks PRIVATE arcline_hosts)
endif()
