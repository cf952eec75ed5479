#pragma once

#include <atomic>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

namespace arcline::test {

/// In place of `std::latch`, which loses wake-ups in libstdc++ 12 where there is no futex.
class latch {
 public:
  explicit latch(int count) : count_(count) {}

  void count_down() {
    const std::lock_guard lock(mutex_);
    if (--count_ == 0) opened_.notify_all();
  }
  void wait() {
    std::unique_lock lock(mutex_);
    opened_.wait(lock, [&] { return count_ == 0; });
  }
  void arrive_and_wait() {
    count_down();
    wait();
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  int count_;
};

/// Runs `work(number)` on each of `count` threads, which start together.
inline void on_threads(int count, std::invocable<int> auto work) {
  std::atomic<int> absent = count;
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      for (--absent; absent != 0;) std::this_thread::yield();
      work(number);
    });
  }
}

/// Waits for another thread to reach a state that has no latch.
inline void yield_until(std::predicate auto reached) {
  while (!reached()) std::this_thread::yield();
}

}  // namespace arcline::test
