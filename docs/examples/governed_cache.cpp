// A cache that gives way to a neighbour. With `memory` and `poll_interval` left alone, the governor
// reads the real machine from a thread of its own.

#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>

#include <arcline/cache.hpp>
#include <arcline/memory_governor.hpp>

int main() {
  constexpr std::uint64_t mib = std::uint64_t{1} << 20U;
  arcline::cache<int, std::string> pages({
      .capacity = 32 * mib,
      .weigher = [](int /*id*/, const std::string& body) { return body.size(); },
  });
  for (int id = 0; id < 32; ++id) pages.put(id, std::string(mib, 'x'));

  std::uint64_t neighbour = 0;
  arcline::memory_governor governor(
      pages, {
                 .min_capacity = 8 * mib,
                 .reserve = 20 * mib,
                 .dead_band = arcline::percent{2},
                 .poll_interval = std::chrono::seconds(0),
                 .memory =
                     [&] {
                       return arcline::memory_reading{
                           .total = 100 * mib,
                           .available = (100 * mib) - neighbour - pages.weight()};
                     },
             });

  neighbour = 50 * mib;
  governor.poll();
  for (const arcline::capacity_change& change : governor.stats().changes) {
    std::cout << to_string(change.reason) << ": " << change.from / mib << " MiB to "
              << change.to / mib << " MiB\n";
  }
}
