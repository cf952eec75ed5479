#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <arcline/multilist/hook.hpp>
#include <arcline/multilist/wait_queue.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/device.hpp>

namespace arcline::detail {

/// Threads that each perform one request at a time. They are started as they are needed.
///
/// A new thread inherits the nice value, the I/O class and the CPUs of the one that starts it, and
/// goes on to serve everybody. So submitters start none: a watcher does, which the constructor has
/// started.
///
/// A completion usually brings the next request, and its thread is about to be free. Waking another
/// for it would cost two context switches, so it is left in the line. In case a callback keeps that
/// thread, the watcher wakes another within a millisecond.
///
/// Locking: one mutex, not held around a request.
class io_threads : immovable {
 public:
  using performer = void (*)(device_request&) noexcept;

  io_threads(std::size_t most, performer perform)
      : most_(most), perform_(perform), watcher_("arcline-iowatch", [this] { cover_line(); }) {
    threads_.reserve(most);
    const guard lock(mutex_, lock_name);
    add_thread();  // So that there is always one, whatever fails later.
  }

  /// Performs what is still in the line first.
  ~io_threads() {
    watcher_.stop();
    {
      const guard lock(mutex_, lock_name);
      stopping_ = true;
      while (rouse_one()) {
      }
    }
    for (std::thread& each : threads_) each.join();
  }

  void start(device_request& request) noexcept {
    const bool takes_it_next = about_to_be_free() == this;
    // Whoever the request finishes for may destroy this, unless the mutex is still held.
    const guard lock(mutex_, lock_name);
    line_.push_back(request);
    ++in_line_;
    if (takes_it_next) {
      about_to_be_free() = nullptr;
      watcher_.ring(urgency::routine);
    } else if (!rouse_one() && threads_.size() < most_) {
      watcher_.ring(urgency::urgent);
    }
  }

  [[nodiscard]] bool has_this_thread() const noexcept { return owner_of_thread() == this; }

  /// Takes a request with that offset out of the line, if there is one, and performs it here.
  void perform_waiting(std::uint64_t offset) noexcept {
    device_request* request = nullptr;
    {
      const guard lock(mutex_, lock_name);
      request = line_.front();
      while (request != nullptr && request->offset != offset) request = line_.next(*request);
      if (request == nullptr) return;
      --in_line_;
      line_.erase(*request);
    }
    perform_(*request);
    request->finish();
  }

 private:
  static constexpr const char* lock_name = "vdev.threads";

  struct idle {};

  static const io_threads*& about_to_be_free() noexcept {
    thread_local constinit const io_threads* owner = nullptr;
    return owner;
  }

  static const io_threads*& owner_of_thread() noexcept {
    thread_local constinit const io_threads* owner = nullptr;
    return owner;
  }

  void add_thread() {
    threads_.push_back(start_thread("arcline-io", [this] { run(); }));
    ++waking_;
  }

  /// The one that slept last, whose stack is warmest. False if none sleeps.
  bool rouse_one() noexcept {
    if (sleepers_.size() == 0) return false;
    sleepers_.wake(*sleepers_.back());
    ++waking_;
    return true;
  }

  /// Finds a thread for each request in the line. If it cannot, a busy one will come by.
  void cover_line() noexcept {
    const guard lock(mutex_, lock_name);
    while (waking_ < in_line_) {
      if (rouse_one()) continue;
      if (threads_.size() == most_ || !succeeds([&] { add_thread(); })) return;
    }
  }

  /// Null once it is time to stop.
  device_request* next_request(bool is_first) noexcept {
    const guard lock(mutex_, lock_name);
    if (is_first) --waking_;
    while (in_line_ == 0) {
      if (stopping_) return nullptr;
      wait_queue<idle>::waiter self;
      sleepers_.push(self);
      sleepers_.wait(self, mutex_);
      --waking_;
    }
    --in_line_;
    return line_.pop_front();
  }

  void run() noexcept {
    owner_of_thread() = this;
    for (device_request* request = next_request(true); request != nullptr;
         request = next_request(false)) {
      perform_(*request);
      about_to_be_free() = this;
      request->finish();
    }
  }

  std::size_t most_;
  performer perform_;
  std::mutex mutex_;
  typed_list<device_request, tailq> line_;
  std::size_t in_line_ = 0;
  wait_queue<idle> sleepers_;
  std::vector<std::thread> threads_;
  std::size_t waking_ = 0;  ///< Threads that have been started or roused, and have yet to run.
  bool stopping_ = false;
  worker watcher_;
};

}  // namespace arcline::detail
