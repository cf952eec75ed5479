#pragma once

#include <cerrno>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/callback.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/io_threads.hpp>

namespace arcline::detail {

/// Makes the reads whose callers will not wait. A read may have to wait for a fetch, a writer or
/// L2 in turn, so it has a thread. That makes the system call too, in place of one of the device's.
///
/// Locking: one mutex, not held during a read or a callback.
class read_threads : immovable {
 public:
  static constexpr std::size_t most_threads = 64;

  /// `start_with` runs what it is given on the thread whose priorities the new ones are to have.
  template <io_callback Done>
  void submit(std::function<std::size_t()> read, Done&& done,
              std::invocable<std::function<void()>> auto start_with) {
    auto added = std::make_unique<task>();
    added->owner = this;
    added->read = std::move(read);
    added->on_finish = &finish;
    io_threads& threads = enter(start_with);
    rollback undo([&] { leave(); });
    added->callback.fill(std::forward<Done>(done));
    undo.keep();
    threads.start(*added.release());
  }

  /// Waits for every callback, and for the reads that those submit. Later ones are refused.
  void stop() noexcept {
    {
      const guard lock(mutex_, lock_name);
      idle_.wait(mutex_, [&] { return outstanding_ == 0; });
      is_stopped_ = true;
    }
    threads_.reset();
  }

 private:
  static constexpr const char* lock_name = "files.readers";

  /// It is a `device_request` only to be run by `io_threads`.
  struct task : device_request {
    read_threads* owner = nullptr;
    std::function<std::size_t()> read;
    callback_slot callback;
  };

  io_threads& enter(std::invocable<std::function<void()>> auto& start_with) {
    const guard lock(mutex_, lock_name);
    if (is_stopped_)
      raise(std::logic_error("arcline: submit_read needs the file's cache, which is gone"));
    if (!threads_)
      start_with([&] { threads_ = std::make_unique<io_threads>(most_threads, &perform); });
    ++outstanding_;
    return *threads_;
  }

  void leave() noexcept {
    const guard lock(mutex_, lock_name);
    if (--outstanding_ == 0) idle_.notify_all();
  }

  static void perform(device_request& request) noexcept {
    // The file is let go before the callback, so that this may be what closes it.
    const auto read = std::exchange(static_cast<task&>(request).read, nullptr);
    request.result.error = error_of([&] { request.result.bytes = read(); });
  }

  static void finish(device_request& request) noexcept {
    const std::unique_ptr<task> ended(static_cast<task*>(&request));
    static_cast<void>(succeeds([&] { ended->callback.call(ended->result); }));
    ended->owner->leave();
  }

  std::mutex mutex_;
  condition idle_;
  std::size_t outstanding_ = 0;
  bool is_stopped_ = false;
  std::unique_ptr<io_threads> threads_;
};

}  // namespace arcline::detail
