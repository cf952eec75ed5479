#include <iostream>
#include <string>

#include <arcline/cache.hpp>

int main() {
  arcline::cache<int, std::string> users(10'000);  // Safe to share between threads.

  // However many threads miss at once, the loader runs once.
  const auto load = [](int id) { return "user " + std::to_string(id); };
  std::cout << *users.get_or_load(42, load) << '\n';

  // A handle pins its value: nothing is copied, and nothing can take it away.
  if (const auto user = users.get(42)) std::cout << *user << '\n';

  std::cout << users.stats().hits << " hit, " << users.stats().misses << " miss\n";
}
