#pragma once

#include <mutex>
#include <system_error>

#include <arcline/cache.hpp>
#include <arcline/lockstat.hpp>
#include <arcline/vdev_queue.hpp>

namespace arcline::test {

// Defined in a library that is built with hidden visibility, and so has its own copy of everything
// in arcline's headers.

[[gnu::visibility("default")]] cache<int, int>::handle put_elsewhere(cache<int, int>& target,
                                                                     int key);
[[gnu::visibility("default")]] multilist_arc<int, int>::handle put_elsewhere(
    multilist_arc<int, int>& target, int key);

[[gnu::visibility("default")]] void lock_elsewhere(profiled<std::mutex>& lock);

[[gnu::visibility("default")]] std::error_code sync_elsewhere(vdev_queue<simulated_disk>& queue);
[[gnu::visibility("default")]] std::error_code error_made_elsewhere(io_errc code);

}  // namespace arcline::test
