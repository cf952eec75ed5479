#pragma once

// A program that links heap.cpp has its allocations counted, and can make one of them fail.

#include <cstddef>
#include <cstdint>

#include "support/countdown.hpp"

namespace arcline::test::heap {

std::uint64_t allocations_by_this_thread();
std::size_t bytes_in_use();

inline constinit countdown shortage;

}  // namespace arcline::test::heap
