#pragma once

#include <utility>

#include <arcline/platform/compiler.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/vdev_queue/admission.hpp>
#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/job.hpp>
#include <arcline/vdev_queue/transfer.hpp>

namespace arcline::detail {

/// One thread's stay inside one queue. What finishes on that thread meanwhile is gathered here and
/// dealt with in a loop, so a callback that submits to a device that finishes at once does not
/// recurse. It also tells a callback's calls from others.
class visit : immovable {
 public:
  explicit visit(const void* queue) noexcept
      : queue_(queue), outer_(std::exchange(innermost(), this)) {}
  ~visit() { innermost() = outer_; }

  static visit* current(const void* queue) noexcept {
    visit* each = innermost();
    while (each != nullptr && each->queue_ != queue) each = each->outer_;
    return each;
  }

  static bool is_in_any() noexcept { return innermost() != nullptr; }

  transfer_chain finished;
  job_list answered;  ///< Their results are final, and their callbacks are due.
  job_list gathered;  ///< Submissions wait here, to be scheduled together.
  bool is_gathering = false;
  const io_job* first_awaited = nullptr;  ///< The thread will do nothing but wait for these.
  const io_job* last_awaited = nullptr;
  transfer* own = nullptr;               ///< Just those jobs, for the thread to perform.
  admission::count* stand_in = nullptr;  ///< Entered for a thread that has handed its jobs back.
  io_class stand_in_class = io_class::sync_read;

 private:
  /// One for the process, even among libraries that hide their symbols.
  [[ARCLINE_VISIBLE]] static visit*& innermost() noexcept {
    thread_local constinit visit* latest = nullptr;
    return latest;
  }

  const void* queue_;
  visit* outer_;
};

}  // namespace arcline::detail
