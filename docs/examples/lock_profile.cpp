// Profiles a cache's locks and one of the program's own.

#include <iostream>
#include <mutex>
#include <thread>

#include <arcline/cache.hpp>
#include <arcline/lockstat.hpp>

namespace {

using watched = arcline::policy<arcline::tailq, arcline::profiled<std::mutex>, arcline::single>;

struct shop {
  void sell(int item) {
    const auto price = prices.get_or_load(item, [](int key) { return 10 * key; });
    const arcline::lockstat::guard lock(till_lock);
    takings += *price;
  }

  arcline::cache<int, int, watched, arcline::exact_arc> prices{100};
  arcline::profiled<std::mutex> till_lock{"shop.till"};
  long takings = 0;
};

}  // namespace

int main() {
  shop corner;
  const auto serve = [&] {
    for (int sale = 0; sale < 20'000; ++sale) corner.sell(sale % 50);
  };
  std::thread other(serve);
  serve();
  other.join();

  arcline::lockstat::report(std::cout);
  arcline::lockstat::report(std::cout, {.by = arcline::lockstat::measure::hold});
  arcline::lockstat::report(std::cout, {.by = arcline::lockstat::measure::holder});
}
