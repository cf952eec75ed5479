#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace arcline::replay {

/// A thread that works only while its caller waits, so that a run on many of them is as
/// repeatable as a run on one thread.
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
