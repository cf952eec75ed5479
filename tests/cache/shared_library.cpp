#include "cache/shared_library.hpp"

namespace arcline::test {

cache<int, int>::handle put_elsewhere(cache<int, int>& target, int key) {
  return target.put(key, key);
}

multilist_arc<int, int>::handle put_elsewhere(multilist_arc<int, int>& target, int key) {
  return target.put(key, key);
}

void lock_elsewhere(profiled<std::mutex>& lock) { lock.lock(); }

}  // namespace arcline::test
