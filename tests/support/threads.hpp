#pragma once

#include <concepts>
#include <cstddef>
#include <latch>
#include <thread>
#include <vector>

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

}  // namespace arcline::test
