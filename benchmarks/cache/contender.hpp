#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/mix.hpp>

#include "cache/workloads.hpp"
#include "support/measure.hpp"

namespace arcline::bench {

/// A cache behind the one operation that every workload is made of. `fetch` shows a key's value
/// to a function while it is pinned and returns true; or it inserts the key, as its own value.
template <class Cache>
concept fetching_cache = std::constructible_from<Cache, std::size_t> &&
                         requires(Cache cache, std::uint64_t key, void (*use)(std::uint64_t)) {
                           { cache.fetch(key, use) } -> std::same_as<bool>;
                         };

struct contender {
  std::string name;
  /// Empty if the contender's library was not found.
  std::function<step(const workload&, std::size_t threads)> prepare;
};

std::vector<contender> arcline_contenders();
std::vector<contender> rivals();

/// Serves a workload from one cache. Every contender gets the same loop, compiled for its type.
template <fetching_cache Cache>
class server {
 public:
  server(const workload& work, std::size_t threads)
      : cache_(work.capacity), work_(&work), places_(threads) {
    for (std::uint64_t key = 0; key < work.resident_keys; ++key) {
      cache_.fetch(key, [](std::uint64_t /*value*/) {});
    }
    // Threads that share a stream start far apart in it.
    for (std::size_t thread = 0; thread < threads; ++thread) {
      places_[thread].value = static_cast<std::size_t>(detail::mix(thread));
    }
    if (work.resident_keys != 0) return;
    for (std::size_t served = 0; served < 16 * work.capacity;) served += serve(0).operations;
  }

  tally serve(std::size_t thread) {
    if (work_->blocks.empty()) return serve(thread, 1024, [](std::uint64_t /*value*/) {});
    alignas(cache_line_size) std::array<std::byte, block_size> copy;
    return serve(thread, 64, [&](std::uint64_t block) {
      std::memcpy(copy.data(), &work_->blocks[block * block_size], block_size);
      benchmark::DoNotOptimize(copy);
    });
  }

 private:
  tally serve(std::size_t thread, std::size_t count, std::invocable<std::uint64_t> auto use) {
    const std::vector<std::uint32_t>& stream = work_->stream_of(thread);
    const std::uint32_t* const keys = stream.data();
    const std::size_t mask = stream.size() - 1;
    const std::size_t first = std::exchange(places_[thread].value, places_[thread].value + count);
    std::uint64_t misses = 0;
    for (std::size_t at = first; at != first + count; ++at) {
      const std::uint64_t key = keys[at & mask];
      const bool hit = cache_.fetch(key, [&](std::uint64_t value) {
        if (value != key) fail();
        use(value);
      });
      misses += hit ? 0 : 1;
    }
    return {count, misses};
  }

  [[noreturn]] static void fail() {
    std::cerr << "a cache returned another key's value\n";
    std::abort();
  }

  Cache cache_;
  const workload* work_;
  std::vector<detail::padded<std::size_t>> places_;
};

template <fetching_cache Cache>
contender make_contender(std::string name) {
  return {std::move(name), [](const workload& work, std::size_t threads) -> step {
            return [shared = std::make_shared<server<Cache>>(work, threads)](std::size_t thread) {
              return shared->serve(thread);
            };
          }};
}

}  // namespace arcline::bench
