// One operation many times over, for callgrind to count. `count_instructions` runs it.

#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>

#include <arcline/cache.hpp>

namespace {

using number = std::uint64_t;
using counted_cache = arcline::cache<number, number>;

constexpr number capacity = 16'384;
constexpr number operations = 16 * capacity;

// Each returns how many of its operations went as they should. `first` is a key that is not yet
// used.

[[gnu::noinline]] number hit(counted_cache& cache, number /*first*/) {
  number sum = 0;
  for (number step = 0; step < operations; ++step) {
    if (const auto found = cache.get(step % capacity)) sum += *found;
  }
  return sum;
}

[[gnu::noinline]] number miss_and_put(counted_cache& cache, number first) {
  number misses = 0;
  for (number key = first; key < first + operations; ++key) {
    if (cache.get(key)) continue;
    cache.put(key, 1U);
    ++misses;
  }
  return misses;
}

[[gnu::noinline]] number get_or_load(counted_cache& cache, number first) {
  number sum = 0;
  for (number key = first; key < first + operations; ++key) {
    sum += *cache.get_or_load(key, [](number /*key*/) { return number{1}; });
  }
  return sum;
}

[[gnu::noinline]] number overwrite(counted_cache& cache, number /*first*/) {
  for (number step = 0; step < operations; ++step) cache.put(step % capacity, 1U);
  return cache.stats().evictions == 0 ? operations : 0;
}

using operation = number (*)(counted_cache&, number);

/// Only this is counted.
[[gnu::noinline]] number measured(operation run, counted_cache& cache) {
  return run(cache, capacity + operations) == operations ? operations : 0;
}

}  // namespace

/// Prints the number of operations.
int main(int argc, char** argv) {
  const std::string_view name = argc == 2 ? std::span(argv, 2)[1] : "";
  operation run = nullptr;
  if (name == "hit") run = hit;
  if (name == "miss_and_put") run = miss_and_put;
  if (name == "get_or_load") run = get_or_load;
  if (name == "overwrite") run = overwrite;
  if (run == nullptr) return 2;

  counted_cache cache({.capacity = capacity, .hash_seed = 1});
  for (number key = 0; key < capacity; ++key) cache.put(key, 1U);
  run(cache, capacity);
  const number done = measured(run, cache);
  std::printf("%ju\n", std::uintmax_t{done});
  return done == 0 ? 1 : 0;
}
