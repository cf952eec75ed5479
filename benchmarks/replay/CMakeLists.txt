find_package(CLI11 CONFIG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)

# The fuzzer builds these too.
set(readers access_log.cpp binary_formats.cpp bytes.cpp columns.cpp json_lines.cpp lines.cpp
            quantities.cpp request_stream.cpp rows.cpp table_layout.cpp tables.cpp trace.cpp)
arcline_join(readers arcline_readers ${readers})
add_library(arcline_trace_readers INTERFACE)
target_sources(arcline_trace_readers INTERFACE ${readers})
target_link_libraries(arcline_trace_readers INTERFACE LibArchive::LibArchive nlohmann_json::nlohmann_json)

arcline_join(engine arcline_traces patterns.cpp results.cpp simulation.cpp turn_taker.cpp)
add_library(arcline_traces STATIC ${engine} command.cpp)
# CLI11 is slow to optimise, and runs once.
set_property(SOURCE command.cpp patterns_main.cpp PROPERTY COMPILE_OPTIONS -O0)
target_include_directories(arcline_traces PUBLIC ..)
target_link_libraries(arcline_traces PUBLIC arcline::arcline LibArchive::LibArchive
                      PRIVATE CLI11::CLI11 arcline_trace_readers)

add_executable(arcline_replay main.cpp)
target_link_libraries(arcline_replay PRIVATE arcline_traces)

add_executable(arcline_patterns EXCLUDE_FROM_ALL patterns_main.cpp)
target_link_libraries(arcline_patterns PRIVATE arcline_traces CLI11::CLI11)
