#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include <arcline/platform/backoff.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/vdev_queue/admission.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/dirty_budget.hpp>
#include <arcline/vdev_queue/intake.hpp>
#include <arcline/vdev_queue/job_pool.hpp>
#include <arcline/vdev_queue/options.hpp>
#include <arcline/vdev_queue/queue_state.hpp>
#include <arcline/vdev_queue/stats.hpp>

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
  transfer* own = nullptr;        ///< Just those jobs, for the thread to perform.
  admission* stand_in = nullptr;  ///< Entered for a thread that has handed its jobs back.

 private:
  /// One for the process, even among libraries that hide their symbols.
  [[gnu::visibility("default")]] static visit*& innermost() noexcept {
    thread_local constinit visit* latest = nullptr;
    return latest;
  }

  const void* queue_;
  visit* outer_;
};

/// Moves jobs from their submitters through the scheduler to the device, and on to their callbacks.
///
/// Locking: the intake gives one thread at a time the scheduler, and is never held around the
/// device or a callback. Under it are taken only a sublist's lock, an error's and a barrier's.
/// Those of admission, the throttle and the pool are taken with nothing held.
///
/// A job leaves admission last of all, so a device's thread that is still in here always has one
/// outstanding, or a stand-in for one, and the queue's destructor waits for it.
template <io_device Device, complete_policy Policy>
struct dispatcher : immovable {
  using job = listed_job<typename Policy::list>;

  dispatcher(Device& target, const vdev_options& options)
      : device(target),
        budget(options.dirty ? options.dirty : std::make_shared<dirty_budget>()),
        throttle(budget_access::throttle(*budget)),
        state(options, throttle, this, &on_finish),
        entrance(state, options.sublists) {
    for (admission& each : admitted) {
      each.set_bounds(options.max_queued_requests, options.max_queued_bytes);
    }
  }

  [[nodiscard]] io_time now() const noexcept {
    if constexpr (stepped_device<Device>) {
      return device.now();
    } else {
      return std::chrono::steady_clock::now();
    }
  }

  [[nodiscard]] bool is_in_callback() const noexcept { return visit::current(this) != nullptr; }

  /// Counts a job in, once the bounds and the throttle allow it. False if they do not, and the
  /// caller will not wait. No queue's callback ever waits: its thread may be the one that completes
  /// this queue's requests, or its job may hold the dirty bytes.
  bool admit(io_class kind, std::size_t bytes, bool may_wait) noexcept {
    const bool is_dirty = kind == io_class::async_write;
    if (!may_wait) {
      if ((is_dirty && throttle.is_full()) || !admitted[kind].try_enter(bytes)) return false;
    } else if (visit::is_in_any()) {
      admitted[kind].enter_regardless(bytes);
    } else {
      if (is_dirty) obey_throttle();
      if (!admitted[kind].try_enter(bytes)) wait_and_enter(admitted[kind], bytes);
    }
    if (is_dirty) throttle.add(bytes);
    if (is_in_callback()) follow_ups_.fetch_add(1);
    return true;
  }

  void dismiss(io_class kind, std::size_t jobs, std::size_t bytes) noexcept {
    if (kind == io_class::async_write) throttle.subtract(bytes);
    admitted[kind].leave(jobs, bytes);
  }

  /// With `is_awaited`, the caller may end up performing it.
  void submit(job& added, bool is_awaited) noexcept {
    added.submitted = now();
    if (visit* const outer = visit::current(this); outer != nullptr && outer->is_gathering) {
      outer->gathered.push_back(added);
      return;
    }
    inside([&](visit& here) {
      if (is_awaited) here.first_awaited = here.last_awaited = &added;
      entrance.post(added, starter(here));
    });
  }

  /// The scheduler sees all the jobs that `submissions` submits before it issues any.
  void submit_together(std::invocable auto& submissions, bool is_awaited) {
    const bool may_perform = is_awaited && !visit::is_in_any();
    inside([&](visit& here) {
      const bool is_nested = std::exchange(here.is_gathering, true);
      const on_exit at_last([&] {
        here.is_gathering = is_nested;
        if (!is_nested && !here.gathered.empty()) schedule_gathered(here, may_perform);
      });
      submissions();
    });
  }

  /// For an admitted job whose result is known without the device.
  void answer(job& settled) noexcept {
    inside([&](visit& here) { here.answered.push_back(settled); });
  }

  void exclusively(std::invocable auto work) noexcept {
    inside([&](visit& here) { entrance.exclusively(now(), starter(here), work); });
  }

  /// Calls `sleep`, which waits until then; but a device that moves only when stepped would never
  /// end such a wait, so it is stepped instead.
  void wait_until([[maybe_unused]] std::predicate auto reached,
                  [[maybe_unused]] std::invocable auto sleep) noexcept {
    if constexpr (stepped_device<Device>) {
      step_until(reached, [&] { return device.step(); });
    } else {
      sleep();
    }
  }

  /// A callback may submit in a class that has already been seen idle. It then counts a follow-up
  /// before its own job leaves; all seq_cst, so the round is repeated.
  void drain() noexcept {
    std::uint64_t seen = 0;
    do {
      seen = follow_ups_.load();
      for (admission& each : admitted) {
        wait_until([&] { return each.is_idle(); }, [&] { each.wait_until_idle(); });
      }
    } while (follow_ups_.load() != seen);
  }

  Device& device;
  std::shared_ptr<dirty_budget> budget;
  write_throttle& throttle;
  job_pool<typename Policy::list> pool;
  striped_counters<vdev_event> events;
  io_counters counts;
  per_class<admission> admitted;
  alignas(cache_line_size) queue_state state;
  alignas(cache_line_size) intake<Policy> entrance;

 private:
  static void on_finish(device_request& request) noexcept {
    auto& done = static_cast<transfer&>(request);
    static_cast<dispatcher*>(done.owner)->inside([&](visit& here) { here.finished.push(done); });
  }

  void inside(std::invocable<visit&> auto work) {
    if (visit* const outer = visit::current(this)) {
      work(*outer);
      return;
    }
    visit here(this);
    const on_exit at_last([&] { see_out(here); });
    work(here);
  }

  auto starter(visit& here) noexcept {
    return [this, &here](transfer_chain& ready) {
      while (transfer* const each = ready.pop()) {
        each->describe_to_device();
        if (blocking_device<Device> && each->runs_between(here.first_awaited, here.last_awaited)) {
          here.own = each;
        } else {
          device.start(*each);
        }
      }
    };
  }

  void schedule_gathered(visit& here, bool may_perform) noexcept {
    job_list jobs(std::move(here.gathered));
    if (may_perform) {
      here.first_awaited = &jobs.front();
      here.last_awaited = &jobs.back();
    }
    entrance.post(jobs, now(), starter(here));
    here.first_awaited = here.last_awaited = nullptr;  // Pooled jobs are soon somebody else's.
  }

  /// The device gets its next requests before any callback runs.
  void see_out(visit& here) noexcept {
    while (here.own != nullptr || !here.finished.empty() || !here.answered.empty()) {
      if constexpr (blocking_device<Device>) {
        if (transfer* const own = std::exchange(here.own, nullptr)) {
          device.perform(*own);
          here.finished.push(*own);
        }
      }
      if (!here.finished.empty()) finish_transfers(here);
      call_back(here);
    }
    if (here.stand_in != nullptr) here.stand_in->leave(1, 0);
  }

  void finish_transfers(visit& here) noexcept {
    const io_time time = now();
    transfer_chain emptied;
    while (transfer* const each = here.finished.pop()) {
      const std::error_code error = each->share_out(here.answered, counts.local(each->kind), time);
      if (error && each->direction == io_direction::write) state.note_failure(*each->file, error);
      if (!each->members.empty() && here.stand_in == nullptr) {
        here.stand_in = &admitted[each->members.front().admitted_as];
        here.stand_in->enter_regardless(0);
      }
      emptied.push(*each);
    }
    entrance.post(emptied, time, starter(here));
  }

  /// Jobs of one class that follow each other leave together, to spare the shared counts.
  void call_back(visit& here) noexcept {
    job_list due(std::move(here.answered));
    while (!due.empty()) {
      const io_class kind = due.front().admitted_as;
      std::size_t jobs = 0;
      std::size_t bytes = 0;
      for (; !due.empty() && due.front().admitted_as == kind; ++jobs) {
        auto& each = static_cast<job&>(*pop_front(due));
        const bool is_pooled = each.home != nullptr;
        bytes += each.bytes.size();
        if (!succeeds([&] { each.callback.call(each.result); })) {
          events.add(vdev_event::callback_error);
        }
        if (is_pooled) pool.give_back(each);
      }
      dismiss(kind, jobs, bytes);
    }
  }

  [[gnu::noinline]] void wait_and_enter(admission& full, std::size_t bytes) noexcept {
    events.add(vdev_event::wait);
    wait_until([&] { return full.try_enter(bytes); }, [&] { full.wait_and_enter(bytes); });
  }

  void obey_throttle() noexcept {
    wait_while_too_dirty();
    const std::chrono::nanoseconds delay = throttle.rules().delay(throttle.dirty());
    if (delay.count() == 0) return;
    events.add(vdev_event::delayed);
    const io_time turn = throttle.turn_after(now(), delay);
    if constexpr (stepped_device<Device>) {
      device.run_until(turn);
    } else {
      std::this_thread::sleep_until(turn);
    }
    wait_while_too_dirty();
  }

  void wait_while_too_dirty() noexcept {
    if (!throttle.is_full()) return;
    events.add(vdev_event::wait);
    wait_until([&] { return !throttle.is_full(); }, [&] { throttle.wait_while_full(); });
  }

  alignas(cache_line_size) std::atomic<std::uint64_t> follow_ups_{0};
};

}  // namespace arcline::detail
