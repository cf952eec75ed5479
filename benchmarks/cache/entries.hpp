#pragma once

#include <cstdint>

namespace arcline::bench {

/// What `--entries` chose; or else `usual`, or fewer on a machine with little memory.
std::uint32_t entries_or(std::uint32_t usual);

}  // namespace arcline::bench
