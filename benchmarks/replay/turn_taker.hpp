#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace arcline::replay {

/// A thread that works only while its caller waits, so that many of them serve a trace in its
/// order. Runs still differ a little, since the kernel's number for a thread picks its sublists.
class turn_taker {
 public:
  turn_taker();

  /// Returns when the job is done, or throws what it threw.
  void run(std::function<void()> job);

 private:
  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::packaged_task<void()> job_;
  std::jthread thread_;
};

}  // namespace arcline::replay
