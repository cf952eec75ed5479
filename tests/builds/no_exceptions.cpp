// Built with -fno-exceptions -fno-rtti. The portable parts must work, and what would throw must
// abort with its message, which ctest looks for.

#include <csignal>
#include <cstdlib>
#include <optional>

#include <arcline/cache.hpp>
#include <arcline/multilist.hpp>

// Every member, and not only those that are called below.
template class arcline::cache<int, int>;
template class arcline::multilist<arcline::multilist_hook<arcline::tailq>>;

namespace {

template <class Cache>
bool works(arcline::reclaim_mode mode) {
  Cache cache(
      {.capacity = 2, .on_removal = [](int, int, arcline::removal_cause) {}, .reclaim = mode});
  for (int key = 0; key < 5; ++key) cache.get_or_load(key, [](int k) { return std::optional(k); });
  return *cache.get(4) == 4 && cache.erase_if([](int) { return true; }) == 2;
}

extern "C" void leave_quietly(int /*signal*/) { std::_Exit(EXIT_SUCCESS); }

}  // namespace

int main() {
  if (!works<arcline::cache<int, int>>(arcline::reclaim_mode::background) ||
      !works<arcline::multilist_arc<int, int>>(arcline::reclaim_mode::caller)) {
    return EXIT_FAILURE;
  }
  static_cast<void>(std::signal(SIGABRT, leave_quietly));
  const arcline::cache<int, int> refused({.capacity = 1, .sublists = 5'000});
  return EXIT_FAILURE;
}
