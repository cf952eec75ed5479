#pragma once

#include <mutex>
#include <system_error>

#include <arcline/cache.hpp>
#include <arcline/lockstat.hpp>

#if defined(__linux__) && defined(__LP64__)
#include <arcline/vdev_queue.hpp>
#endif

namespace arcline::test {

// Defined in a library that is built with hidden visibility, and so has its own copy of everything
// in arcline's headers.

[[ARCLINE_VISIBLE]] cache<int, int>::handle put_elsewhere(cache<int, int>& target, int key);
[[ARCLINE_VISIBLE]] multilist_arc<int, int>::handle put_elsewhere(multilist_arc<int, int>& target,
                                                                  int key);

[[ARCLINE_VISIBLE]] void lock_elsewhere(profiled<std::mutex>& lock);

#if defined(__linux__) && defined(__LP64__)
[[ARCLINE_VISIBLE]] std::error_code sync_elsewhere(vdev_queue<simulated_disk>& queue);
[[ARCLINE_VISIBLE]] std::error_code error_made_elsewhere(io_errc code);
#endif

}  // namespace arcline::test
