// A listener that is slow runs on the cache's own thread, and the writer does not wait for it.

#include <cstddef>
#include <iostream>
#include <string>

#include <arcline/cache.hpp>

int main() {
  std::size_t archived = 0;  // Declared first: the cache's destructor may still call the listener.
  arcline::cache<int, std::string> sessions({
      .capacity = 1'000,
      .on_removal = [&](int /*id*/, const std::string& /*state*/,
                        arcline::removal_cause /*cause*/) { ++archived; },
      .reclaim = arcline::reclaim_mode::background,
  });

  for (int id = 0; id < 3'000; ++id) sessions.put(id, "state");
  sessions.reclaim();  // Waits for both threads.
  std::cout << sessions.size() << " cached, " << archived << " archived\n";

  const auto in_use = sessions.put(3'000, "state");
  sessions.flush();
  sessions.reclaim();
  std::cout << sessions.size() << " cached, " << archived << " archived\n";
}
