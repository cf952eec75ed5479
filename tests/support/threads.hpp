#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <latch>
#include <thread>
#include <vector>

#include <arcline/platform/mix.hpp>

namespace arcline::test {

/// Runs `work(number)` on each of `count` threads, which start together.
inline void on_threads(int count, std::invocable<int> auto work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      work(number);
    });
  }
}

/// Waits for another thread to reach a state that has no latch.
inline void yield_until(std::predicate auto reached) {
  while (!reached()) std::this_thread::yield();
}

/// Repeatable random numbers.
class dice {
 public:
  explicit dice(int seed) : state_(static_cast<std::uint64_t>(seed)) {}

  int below(int limit) {
    return static_cast<int>(detail::mix(state_ += detail::golden_step) %
                            static_cast<std::uint64_t>(limit));
  }

 private:
  std::uint64_t state_;
};

}  // namespace arcline::test
