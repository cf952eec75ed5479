#pragma once

#include <liburing.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/completion.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/disk_file.hpp>
#include <arcline/vdev_queue/file_device.hpp>

namespace arcline::detail {

/// A ring and the one thread that touches it. The kernel cancels the requests of a thread that
/// exits, so others only hand theirs over; they wake this one through an eventfd, which the ring is
/// always reading. It also makes and closes the ring: when a ring is closed, the kernel interrupts
/// every thread that has used it, and a call such as `epoll_wait` there fails with EINTR.
///
/// Locking: one mutex, for what is handed over. It is not held around the ring or a completion.
class ring_thread : immovable {
 public:
  ring_thread() = default;

  /// Finishes what it has been given first.
  ~ring_thread() {
    if (!thread_.joinable()) return;
    {
      const guard lock(mutex_, lock_name);
      stopping_ = true;
      wake();
    }
    thread_.join();
  }

  /// Starts the thread, or gives the kernel's reason for refusing.
  std::error_code open(unsigned entries) {
    bell_ = descriptor(eventfd(0, EFD_CLOEXEC));
    if (!bell_) return last_error();
    room_ = entries - 1;
    std::error_code refusal;
    completion tried;
    thread_ = start_thread("arcline-uring", [this, entries, &refusal, &tried] {
      const int outcome = set_up(entries);
      if (outcome < 0) refusal = errno_code(-outcome);
      tried.signal();
      if (outcome < 0) return;
      run();
      io_uring_queue_exit(&ring_);
    });
    tried.wait();
    if (refusal) thread_.join();
    return refusal;
  }

  void start(device_request& request) noexcept {
    const guard lock(mutex_, lock_name);
    handed_over_.push_back(request);
    wake();
  }

 private:
  static constexpr const char* lock_name = "vdev.ring";

  /// What completions bring is submitted soon. Reaping all first saves calls, but the requests then
  /// travel as a convoy, and the disk and this thread take turns to be idle.
  static constexpr int completions_per_turn = 2;

  /// Negative, and minus the errno, if there is no ring.
  int set_up(unsigned entries) noexcept {
    int outcome = io_uring_queue_init(entries, &ring_, 0);
    if (outcome < 0) return outcome;
    // A sandbox may allow the ring and refuse its use.
    io_uring_prep_nop(io_uring_get_sqe(&ring_));
    io_uring_cqe* answer = nullptr;
    outcome = io_uring_submit(&ring_);
    while (outcome >= 0 && (outcome = io_uring_wait_cqe(&ring_, &answer)) == -EINTR) outcome = 0;
    if (outcome < 0) {
      io_uring_queue_exit(&ring_);
    } else {
      io_uring_cqe_seen(&ring_, answer);
    }
    return outcome;
  }

  void wake() noexcept {
    if (!std::exchange(is_asleep_, false)) return;
    static_cast<void>(uninterrupted([&] { return eventfd_write(bell_.get(), 1); }));
  }

  void run() noexcept {
    for (backoff trouble; prepare_turn();) {
      const int outcome = io_uring_submit_and_wait(&ring_, 1);
      {
        const guard lock(mutex_, lock_name);
        is_asleep_ = false;
      }
      // What was not taken stays in the ring, for the next turn.
      if (!reap() && outcome < 0 && outcome != -EINTR) trouble.sleep();
    }
  }

  /// False once it is time to stop. No more is in flight than the ring has entries, so there is
  /// always a place for a submission and for its completion.
  bool prepare_turn() noexcept {
    const guard lock(mutex_, lock_name);
    for (; in_flight_ < room_ && handed_over_.front() != nullptr; ++in_flight_) {
      prepare(*handed_over_.pop_front());
    }
    is_asleep_ = true;
    if (stopping_ && in_flight_ == 0) {
      if (is_listening_) wake();  // The kernel must have done with `rings_` first.
      return is_listening_;
    }
    if (!std::exchange(is_listening_, true)) {
      io_uring_sqe* const entry = io_uring_get_sqe(&ring_);
      io_uring_prep_readv(entry, bell_.get(), &rings_buffer_, 1, 0);
      io_uring_sqe_set_data(entry, nullptr);
    }
    return true;
  }

  void prepare(device_request& request) noexcept {
    io_uring_sqe* const entry = io_uring_get_sqe(&ring_);
    const auto buffers = for_one_call(request.buffers);
    const auto fill =
        request.direction == io_direction::read ? io_uring_prep_readv : io_uring_prep_writev;
    fill(entry, static_cast<disk_file*>(request.file)->descriptor(), buffers.data(),
         static_cast<unsigned>(buffers.size()), request.offset);
    io_uring_sqe_set_data(entry, &request);
  }

  /// The kernel gives a request that may block to a worker thread, and cancels it if it cannot
  /// start one, as under RLIMIT_NPROC. Nor could we start one, so this thread makes the system
  /// call.
  static bool advance(device_request& request, int outcome) noexcept {
    if (outcome != -ECANCELED) return request.advance(outcome);
    file_device::perform(request);
    return true;
  }

  /// False if nothing had completed.
  bool reap() noexcept {
    int reaped = 0;
    for (io_uring_cqe* answer = nullptr;
         reaped < completions_per_turn && io_uring_peek_cqe(&ring_, &answer) == 0; ++reaped) {
      auto* const request = static_cast<device_request*>(io_uring_cqe_get_data(answer));
      const int outcome = answer->res;
      io_uring_cqe_seen(&ring_, answer);
      if (request == nullptr) {
        is_listening_ = false;
      } else if (advance(*request, outcome)) {
        --in_flight_;
        request->finish();
      } else {
        prepare(*request);
      }
    }
    return reaped != 0;
  }

  io_uring ring_{};
  descriptor bell_{-1};
  eventfd_t rings_ = 0;
  iovec rings_buffer_{&rings_, sizeof rings_};
  bool is_listening_ = false;
  std::size_t room_ = 0;
  std::size_t in_flight_ = 0;

  std::mutex mutex_;
  typed_list<device_request, tailq> handed_over_;
  bool is_asleep_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace arcline::detail
