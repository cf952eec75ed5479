#include "builds/other_library.hpp"

namespace arcline::test {

cache<int, int>::handle put_elsewhere(cache<int, int>& target, int key) {
  return target.put(key, key);
}

multilist_arc<int, int>::handle put_elsewhere(multilist_arc<int, int>& target, int key) {
  return target.put(key, key);
}

void lock_elsewhere(profiled<std::mutex>& lock) { lock.lock(); }

#if defined(__linux__) && defined(__LP64__)
std::error_code sync_elsewhere(vdev_queue<simulated_disk>& queue) { return queue.sync(); }

std::error_code error_made_elsewhere(io_errc code) { return code; }
#endif

}  // namespace arcline::test
