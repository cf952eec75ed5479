#pragma once

#include <mutex>

#include <arcline/cache.hpp>
#include <arcline/lockstat.hpp>

namespace arcline::test {

// Defined in a library that is built with hidden visibility, and so has its own copy of everything
// in arcline's headers.

[[gnu::visibility("default")]] cache<int, int>::handle put_elsewhere(cache<int, int>& target,
                                                                     int key);
[[gnu::visibility("default")]] multilist_arc<int, int>::handle put_elsewhere(
    multilist_arc<int, int>& target, int key);

[[gnu::visibility("default")]] void lock_elsewhere(profiled<std::mutex>& lock);

}  // namespace arcline::test
