add_custom_target(arcline_fuzzers)

function(arcline_add_fuzzer name)
  set(fuzzer arcline_fuzz_${name})
  add_executable(${fuzzer} ${name}.cpp)
  target_include_directories(${fuzzer} PRIVATE .. "${PROJECT_SOURCE_DIR}/benchmarks")
  target_compile_options(${fuzzer} PRIVATE -fsanitize=fuzzer -O1)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${fuzzer} PRIVATE arcline::arcline)
  add_dependencies(arcline_fuzzers ${fuzzer})
  add_test(NAME Fuzz.${name}
           COMMAND ${fuzzer} -seed=1 -runs=5000 "-dict=${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict")
endfunction()

arcline_add_fuzzer(traces)
target_link_libraries(arcline_fuzz_traces PRIVATE arcline_trace_readers)
arcline_add_fuzzer(proc_text)
arcline_add_fuzzer(l2_file)
