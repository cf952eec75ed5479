#pragma once

// The threads that the library starts for itself.

#include <atomic>
#include <chrono>
#include <concepts>
#include <csignal>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/waiting.hpp>

#if defined(__linux__)
#include <pthread.h>
#endif

namespace arcline::detail {

/// The thread takes none of the signals that are sent to the process, which a program may be
/// keeping for a thread of its own. `name` has at most 15 characters.
std::thread start_thread([[maybe_unused]] const char* name, std::invocable auto run) {
#if defined(__linux__)
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS, SIGPROF}) {
    sigdelset(&blocked, own);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const on_exit restore([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  std::thread started(std::move(run));
  pthread_setname_np(started.native_handle(), name);
  return started;
#else
  return std::thread(std::move(run));
#endif
}

enum class urgency : std::uint8_t { none, routine, urgent };

/// A thread that runs a pass of its work after each ring, and otherwise sleeps. After a pass it
/// dozes, and only an urgent ring wakes it: so a stream of routine work is done in batches, and
/// costs those who ring no system call each.
///
/// Locking: one mutex, which is not held during a pass.
class worker : immovable {
 public:
  /// The longest that routine work waits.
  static constexpr std::chrono::milliseconds doze{1};

  /// It has no thread, and ignores rings, until `start`. Unlike a `std::optional`, it stays usable
  /// by the pass that its destructor waits for.
  worker() = default;
  worker(const char* name, std::function<void()> pass) { start(name, std::move(pass)); }
  ~worker() { stop(); }

  [[ARCLINE_COLD]] void start(const char* name, std::function<void()> pass) {
    pass_ = std::move(pass);
    thread_ = start_thread(name, [this] { run(); });
    id_ = thread_.get_id();
  }

  /// Seq_cst: the caller has published its work, by a seq_cst write or under a lock, and the thread
  /// clears the level before it looks for any. So either that pass finds the work, or this finds
  /// the level cleared.
  void ring(urgency level) noexcept {
    if (level_.load() < level) raise_to(level);
  }

  /// For work that a weaker write has published, which the load in `ring` could overtake. Release:
  /// the thread acquires it as it clears the level. If the exchange fails, the mutex does the same.
  void publish_and_ring(urgency level) noexcept {
    urgency expected = level;
    if (!level_.compare_exchange_strong(expected, level, std::memory_order_release,
                                        std::memory_order_relaxed)) {
      raise_to(level);
    }
  }

  /// For a pass to call. The next begins by then, even if nobody rings.
  void set_alarm(deadline time) noexcept { alarm_ = time; }

  /// Returns once a pass that began after the call has ended. Not for the thread itself.
  void await_pass() noexcept {
    const std::lock_guard lock(mutex_);
    const std::uint64_t awaited = begun_ + 1;
    level_.exchange(urgency::urgent);
    rung_.notify_one();
    pass_ended_.wait(mutex_, [&] { return ended_ >= awaited; });
  }

  [[nodiscard]] std::thread::id id() const noexcept { return id_; }
  [[nodiscard]] bool is_this_thread() const noexcept { return std::this_thread::get_id() == id_; }

  /// Lets a pass that is under way end. Later rings are ignored.
  void stop() noexcept {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    rung_.notify_one();
    if (thread_.joinable()) thread_.join();
  }

 private:
  [[ARCLINE_NOINLINE]] void raise_to(urgency level) noexcept {
    {
      const std::lock_guard lock(mutex_);
      if (level_.load() >= level) return;
      level_.exchange(level);
      if (level < wakes_at_) return;
    }
    rung_.notify_one();
  }

  void run() {
    while (begin_pass()) {
      pass_();
      const std::lock_guard lock(mutex_);
      ended_ = begun_;
      pass_ended_.notify_all();
    }
  }

  bool begin_pass() {
    const std::lock_guard lock(mutex_);
    const auto is_woken = [&] { return stopping_ || level_.load() >= wakes_at_; };
    wakes_at_ = urgency::urgent;
    if (!alarm_ || *alarm_ > std::chrono::steady_clock::now()) {
      rung_.wait(mutex_, is_woken, deadline_after(doze));
    }
    wakes_at_ = urgency::routine;
    rung_.wait(mutex_, is_woken, std::exchange(alarm_, std::nullopt));
    level_.exchange(urgency::none);
    ++begun_;
    return !stopping_;
  }

  /// Changed under the mutex, and by exchanges: a store would cut off a `publish_and_ring`.
  alignas(cache_line_size) std::atomic<urgency> level_{urgency::none};
  alignas(cache_line_size) std::mutex mutex_;
  condition rung_;
  condition pass_ended_;
  urgency wakes_at_ = urgency::routine;
  std::uint64_t begun_ = 0;
  std::uint64_t ended_ = 0;
  bool stopping_ = false;
  deadline alarm_;  ///< Only the thread itself uses it.
  alignas(cache_line_size) std::function<void()> pass_;
  std::thread thread_;
  std::thread::id id_;
};

/// A new thread inherits the nice value, the I/O class and the CPUs of the one that starts it.
/// Those that are started through this get the ones of its constructor, whoever asks for them.
class thread_starter : immovable {
 public:
  /// Runs `work` on a thread of its own, waits, and passes on what it throws. One call at a time.
  void run(std::invocable auto work) {
    std::exception_ptr error;
    work_ = [&] {
      const auto note = [&](const std::exception_ptr& thrown) { error = thrown; };
      static_cast<void>(succeeds([&] { observing_errors(std::ref(work), note); }));
    };
    thread_.await_pass();
    if (error) std::rethrow_exception(error);
  }

 private:
  std::function<void()> work_;
  worker thread_{"arcline-starter", [this] { work_(); }};
};

/// A thread that calls a function, with a fixed rest before each call.
class periodic_thread : immovable {
 public:
  periodic_thread(const char* name, std::chrono::milliseconds rest, std::function<void()> work)
      : thread_(start_thread(name, [this, rest, work = std::move(work)] {
          while (!is_stopped_within(rest)) work();
        })) {}

  ~periodic_thread() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    stopped_.notify_one();
    thread_.join();
  }

 private:
  bool is_stopped_within(std::chrono::milliseconds rest) {
    const std::lock_guard lock(mutex_);
    return stopped_.wait(mutex_, [&] { return stopping_; }, deadline_after(rest));
  }

  std::mutex mutex_;
  condition stopped_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace arcline::detail
