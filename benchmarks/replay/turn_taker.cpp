#include "replay/turn_taker.hpp"

#include <utility>

namespace arcline::replay {

turn_taker::turn_taker() : thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void turn_taker::run(std::function<void()> job) {
  std::packaged_task<void()> task(std::move(job));
  std::future<void> done = task.get_future();
  {
    const std::scoped_lock lock(mutex_);
    job_ = std::move(task);
  }
  changed_.notify_one();
  done.get();
}

void turn_taker::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return job_.valid(); })) std::exchange(job_, {})();
}

}  // namespace arcline::replay
