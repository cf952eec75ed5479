find_package(CLI11 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)

arcline_join(engine arcline_traces
             bytes.cpp lines.cpp patterns.cpp simulation.cpp table_layout.cpp trace.cpp turn_taker.cpp)
add_library(arcline_traces STATIC ${engine} command.cpp)
# CLI11 is slow to optimise, and runs once.
set_property(SOURCE command.cpp patterns_main.cpp PROPERTY COMPILE_OPTIONS -O0)
target_include_directories(arcline_traces PUBLIC ..)
target_link_libraries(arcline_traces PUBLIC arcline::arcline ZLIB::ZLIB PkgConfig::zstd
                      PRIVATE CLI11::CLI11)

add_executable(arcline_replay main.cpp)
target_link_libraries(arcline_replay PRIVATE arcline_traces)

add_executable(arcline_patterns EXCLUDE_FROM_ALL patterns_main.cpp)
target_link_libraries(arcline_patterns PRIVATE arcline_traces CLI11::CLI11)
