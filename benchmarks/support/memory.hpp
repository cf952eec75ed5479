#pragma once

#include <cstddef>

namespace arcline::bench {

/// All that the machine has.
std::size_t memory_bytes();

/// What this process has in memory now.
std::size_t resident_bytes();

}  // namespace arcline::bench
