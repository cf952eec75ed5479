#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/io_threads.hpp>

namespace arcline::detail {

/// Makes the reads whose callers will not wait. A read may have several things to wait for in turn,
/// so it has a thread. That makes the system call too, in place of one of the device's.
///
/// Locking: one mutex, not held during a read or a callback.
class task_threads : immovable {
 public:
  static constexpr std::size_t most_threads = 64;

  /// Starts the first threads, unless that has been done. `start_with` runs what it is given on the
  /// thread whose priorities they are to have.
  void start(std::invocable<std::function<void()>> auto start_with) {
    const guard lock(mutex_, lock_name);
    if (threads_ || is_stopped_) return;
    start_with([&] { threads_ = std::make_unique<io_threads>(most_threads, &perform); });
  }

  /// After `start`. Runs `work`, which does not throw, destroys it, and calls `done` with its
  /// result. What that throws is dropped.
  template <std::invocable Work, std::invocable<std::invoke_result_t<Work&>> Done>
  void submit(Work work, Done&& done, std::uint64_t tag = 0) {
    enter();
    rollback undo([&] { leave(); });
    auto added = std::make_unique<typed_task<Work, std::decay_t<Done>>>(std::move(work),
                                                                        std::forward<Done>(done));
    undo.keep();
    added->owner = this;
    added->offset = tag;
    added->on_finish = &finish;
    threads_->start(*added.release());
  }

  /// Call it before waiting for what may be the result of a task with that tag. A callback runs
  /// that task itself if no thread comes for it, since all of them might be waiting likewise. It
  /// runs no other, whose own callbacks would be held up behind this one.
  void help_until(std::uint64_t tag,
                  std::predicate<std::chrono::milliseconds> auto is_ready_within) {
    if (!threads_->has_this_thread()) return;
    while (!is_ready_within(std::chrono::milliseconds(1))) threads_->perform_waiting(tag);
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
    virtual ~task() = default;
    virtual void run() noexcept = 0;
    virtual void call_back() = 0;

    task_threads* owner = nullptr;
  };

  template <std::invocable Work, std::invocable<std::invoke_result_t<Work&>> Done>
  struct typed_task final : task {
    template <std::convertible_to<Done> Given>
    typed_task(Work&& first, Given&& then)
        : work(std::move(first)), done(std::forward<Given>(then)) {}

    // NOLINTBEGIN(bugprone-unchecked-optional-access): these run once each, in this order
    void run() noexcept override {
      outcome.emplace((*work)());
      work.reset();
    }
    void call_back() override { done(std::move(*outcome)); }
    // NOLINTEND(bugprone-unchecked-optional-access)

    std::optional<Work> work;
    std::optional<std::invoke_result_t<Work&>> outcome;
    Done done;
  };

  void enter() {
    const guard lock(mutex_, lock_name);
    if (is_stopped_)
      raise(std::logic_error("arcline: submit_read needs the file's cache, which is gone"));
    ++outstanding_;
  }

  void leave() noexcept {
    const guard lock(mutex_, lock_name);
    if (--outstanding_ == 0) idle_.notify_all();
  }

  static void perform(device_request& request) noexcept { static_cast<task&>(request).run(); }

  static void finish(device_request& request) noexcept {
    std::unique_ptr<task> ended(static_cast<task*>(&request));
    task_threads* const owner = ended->owner;
    static_cast<void>(succeeds([&] { ended->call_back(); }));
    ended.reset();
    owner->leave();
  }

  std::mutex mutex_;
  condition idle_;
  std::size_t outstanding_ = 0;
  bool is_stopped_ = false;
  std::unique_ptr<io_threads> threads_;
};

}  // namespace arcline::detail
