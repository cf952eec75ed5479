#include "support/memory.hpp"

#include <unistd.h>

#include <fstream>

#include <arcline/platform/pages.hpp>

namespace arcline::bench {

std::size_t memory_bytes() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * detail::page_size();
}

std::size_t resident_bytes() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * detail::page_size();
}

}  // namespace arcline::bench
