// Two caches on one Prometheus page, and one of them as ZFS would show it.

#include <iostream>

#include <arcline/cache.hpp>
#include <arcline/metrics.hpp>

int main() {
  arcline::cache<int, int> users(100);
  arcline::cache<int, int> pages(100);
  for (int round = 0; round < 3; ++round) users.get_or_load(1, [](int id) { return id; });

  pages.put(1, 1);

  arcline::prometheus_page page;
  page.add(users.stats(), "users").add(pages.stats(), "pages");
  std::cout << page.text() << arcline::to_kstat(users.stats());
}
