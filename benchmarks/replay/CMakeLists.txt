find_package(CLI11 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)

add_library(arcline_traces STATIC
            bytes.cpp command.cpp lines.cpp patterns.cpp simulation.cpp table_layout.cpp trace.cpp
            turn_taker.cpp)
set_target_properties(arcline_traces PROPERTIES UNITY_BUILD ON)
target_include_directories(arcline_traces PUBLIC ..)
target_link_libraries(arcline_traces PUBLIC arcline::arcline ZLIB::ZLIB PkgConfig::zstd
                      PRIVATE CLI11::CLI11)

add_executable(arcline_replay main.cpp)
target_link_libraries(arcline_replay PRIVATE arcline_traces)

add_executable(arcline_patterns EXCLUDE_FROM_ALL patterns_main.cpp)
target_link_libraries(arcline_patterns PRIVATE arcline_traces CLI11::CLI11)
