#pragma once

// A program that links heap.cpp has its allocations counted, and can make one of them fail.

#include <cstddef>
#include <cstdint>

namespace arcline::test::heap {

std::uint64_t allocations_by_this_thread();
std::size_t bytes_in_use();

/// Fails the calling thread's allocation that comes after `skipped` others.
void fail_after(int skipped);

/// Ends that, and says whether an allocation did fail.
bool stop_failing();

}  // namespace arcline::test::heap
