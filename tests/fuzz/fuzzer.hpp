#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <source_location>
#include <string_view>

namespace arcline::test {

/// Each fuzzer defines it.
void fuzz(std::string_view input);

inline void insist(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::cerr << where.file_name() << ':' << where.line() << ": this does not hold\n";
  std::abort();
}

}  // namespace arcline::test

// NOLINTNEXTLINE(misc-definitions-in-headers): a fuzzer is one file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  arcline::test::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
