#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include <arcline/platform/backoff.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/vdev_queue/admission.hpp>
#include <arcline/vdev_queue/completion.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/dirty_budget.hpp>
#include <arcline/vdev_queue/intake.hpp>
#include <arcline/vdev_queue/job_pool.hpp>
#include <arcline/vdev_queue/options.hpp>
#include <arcline/vdev_queue/queue_state.hpp>
#include <arcline/vdev_queue/stats.hpp>
#include <arcline/vdev_queue/visit.hpp>

namespace arcline::detail {

/// Moves jobs from their submitters through the scheduler or past it to the device, and on to
/// their callbacks.
///
/// Locking: the intake gives one thread at a time the scheduler, and is never held around the
/// device or a callback. Under it are taken only a sublist's lock, an error's, and those of whoever
/// waits at a barrier. Those of admission, the throttle, the pool and a split job are taken with
/// nothing held.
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
        state(options, throttle, intake<Policy>::has_bypass,
              [this](transfer& each) {
                each.owner = this;
                each.on_finish = &on_finish;
              }),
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
  job_counts admit(io_class kind, std::size_t bytes, bool may_wait) noexcept {
    const bool is_dirty = kind == io_class::async_write;
    job_counts entered;
    if (!may_wait) {
      if (!is_dirty || !throttle.is_full()) entered.outstanding = admitted[kind].try_enter(bytes);
      if (!entered) {
        events.add(vdev_event::refused);
        return {};
      }
    } else if (visit::is_in_any()) {
      entered.outstanding = &admitted[kind].enter_regardless(bytes);
    } else {
      if (is_dirty && throttle.level() != 0) obey_throttle();
      entered.outstanding = admitted[kind].try_enter(bytes);
      if (!entered) entered.outstanding = wait_and_enter(admitted[kind], bytes);
    }
    if (is_dirty) entered.dirty = &throttle.add(bytes);
    if (is_in_callback()) follow_ups_.local().fetch_add(1);
    return entered;
  }

  /// The job that has been admitted, in `storage` or from the pool. If this throws, it is
  /// dismissed.
  job& make_job(io_class kind, std::span<std::byte> bytes, job_counts entered, job* storage,
                std::invocable<callback_slot&> auto fill) {
    job* made = nullptr;
    rollback undo([&] {
      if (made != nullptr && storage == nullptr) pool.give_back(*made);
      dismiss(kind, entered, 1, bytes.size());
    });
    made = storage != nullptr ? storage : &pool.take();
    fill(made->callback);
    undo.keep();
    made->counts = entered;
    made->kind = made->admitted_as = kind;
    made->bytes = bytes;
    made->goes_alone = false;
    made->sent = made->absorbed = 0;
    ++made->use;
    return *made;
  }

  /// With `is_awaited`, the caller may end up performing it.
  void submit(job& added, bool is_awaited) noexcept {
    added.submitted = now();
    if (visit* const outer = visit::current(this); outer != nullptr && outer->is_gathering) {
      outer->gathered.push_back(added);
      return;
    }
    const bool is_nested = visit::is_in_any();
    inside([&](visit& here) {
      if (is_awaited) here.first_awaited = here.last_awaited = &added;
      send(here, added, !is_awaited && !is_nested);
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

  /// After every job that this thread has submitted, even those that it was holding back.
  void raise(write_barrier& barrier) noexcept {
    if (visit* const here = visit::current(this); here != nullptr && !here->gathered.empty()) {
      schedule_gathered(*here, false);
    }
    exclusively([&] { state.raise(barrier); });
  }

  void await(completion& event) noexcept {
    wait_until([&] { return event.is_signalled(); }, [] {});
    event.wait();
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

  /// A callback may submit in a class or a stripe that has already been seen idle. It then counts a
  /// follow-up before its own job leaves; all seq_cst, so the round is repeated.
  void drain() noexcept {
    std::uint64_t seen = 0;
    do {
      seen = follow_ups();
      for (admission& each : admitted) {
        wait_until([&] { return each.is_idle(); }, [&] { each.wait_until_idle(); });
      }
    } while (follow_ups() != seen);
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

  void dismiss(io_class kind, job_counts entered, std::size_t jobs, std::size_t bytes) noexcept {
    if (entered.dirty != nullptr) throttle.subtract(*entered.dirty, bytes);
    admitted[kind].leave(*entered.outstanding, jobs, bytes);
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

  void start(visit& here, transfer& request) noexcept {
    request.describe_to_device();
    if (blocking_device<Device> && request.runs_between(here.first_awaited, here.last_awaited)) {
      here.own = &request;
    } else {
      device.start(request);
    }
  }

  auto starter(visit& here) noexcept {
    return [this, &here](transfer_chain& ready) {
      while (transfer* const each = ready.pop()) start(here, *each);
    };
  }

  /// Straight to the device, if that may be. A file's first write since its last sync goes to the
  /// scheduler, to be put in the ledger. Only a caller who could flood the queue `is_paced`.
  void send(visit& here, job& added, bool is_paced) noexcept {
    if constexpr (intake<Policy>::has_bypass) {
      const auto may_go = [&] {
        return direction_of(added.kind) == io_direction::read || state.syncs.lists(*added.file);
      };
      if (state.permits.is_open_at(added.submitted) && !entrance.has_jobs_of_caller()) {
        if (transfer* const permit = state.permits.try_take(added, may_go)) {
          start(here, *permit);
          return;
        }
      }
    }
    if (!entrance.post(added, starter(here)) && is_paced) entrance.pace_caller();
  }

  void schedule_gathered(visit& here, bool may_perform) noexcept {
    job_list jobs(std::move(here.gathered));
    if (may_perform) {
      here.first_awaited = &jobs.front();
      here.last_awaited = &jobs.back();
    }
    if (&jobs.front() != &jobs.back()) {
      entrance.post(jobs, now(), starter(here));
    } else {
      auto& only = static_cast<job&>(*pop_front(jobs));
      only.submitted = now();
      send(here, only, false);
    }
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
    if (here.stand_in != nullptr) admitted[here.stand_in_class].leave(*here.stand_in, 1, 0);
  }

  void finish_transfers(visit& here) noexcept {
    const io_time time = now();
    transfer_chain finished = std::exchange(here.finished, {});
    transfer_chain emptied;
    while (transfer* const each = finished.pop()) {
      io_counters::row& row = counts.local(each->kind);
      const std::error_code error = each->end(time, row);
      if (each->direction == io_direction::write) {
        file_access::commits(*each->file).note_write();
        if (error) state.note_failure(*each->file, error);
      }
      if (each->split_job != nullptr) {
        finish_piece(here, *each, row);
        continue;
      }
      each->share_out(here.answered, row);
      if (!each->members.empty() && here.stand_in == nullptr) {
        here.stand_in_class = each->members.front().admitted_as;
        here.stand_in = &admitted[here.stand_in_class].enter_regardless(0);
        follow_ups_.local().fetch_add(1);
      }
      if (!each->is_permit || !state.permits.give_back(*each)) emptied.push(*each);
    }
    if (!emptied.empty()) entrance.post(emptied, time, starter(here));
  }

  /// The scheduler hears first: once the job has this piece, another thread may complete it.
  void finish_piece(visit& here, transfer& piece, io_counters::row& row) noexcept {
    io_job& whole = *piece.split_job;
    const auto [begin, size, result, issued] =
        std::tuple(piece.piece_begin, piece.size, piece.result, piece.issued);
    piece.members.clear();
    transfer_chain alone;
    alone.push(piece);
    entrance.post(alone, piece.ended, starter(here));
    if (!whole.absorb(begin, size, result)) return;
    row.count_split(whole.result, issued - whole.submitted);
    here.answered.push_back(whole);
  }

  /// Jobs that were counted in one place, and follow each other, leave together.
  void call_back(visit& here) noexcept {
    job_list due(std::move(here.answered));
    while (!due.empty()) {
      const io_class kind = due.front().admitted_as;
      const job_counts entered = due.front().counts;
      std::size_t jobs = 0;
      std::size_t bytes = 0;
      for (; !due.empty() && due.front().counts == entered; ++jobs) {
        auto& each = static_cast<job&>(*pop_front(due));
        const bool is_pooled = each.home != nullptr;
        bytes += each.bytes.size();
        if (!succeeds([&] { each.callback.call(each.result); })) {
          events.add(vdev_event::callback_error);
        }
        if (is_pooled) pool.give_back(each);
      }
      dismiss(kind, entered, jobs, bytes);
    }
  }

  [[nodiscard]] std::uint64_t follow_ups() const noexcept {
    std::uint64_t sum = 0;
    follow_ups_.for_each([&](const std::atomic<std::uint64_t>& each) { sum += each.load(); });
    return sum;
  }

  [[ARCLINE_NOINLINE]] admission::count* wait_and_enter(admission& full,
                                                        std::size_t bytes) noexcept {
    events.add(vdev_event::wait);
    admission::count* entered = nullptr;
    wait_until([&] { return (entered = full.try_enter(bytes)) != nullptr; },
               [&] { entered = &full.wait_and_enter(bytes); });
    return entered;
  }

  [[ARCLINE_NOINLINE]] void obey_throttle() noexcept {
    wait_while_too_dirty();
    const std::chrono::nanoseconds delay = throttle.rules().delay(throttle.level());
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

  alignas(cache_line_size) striped<std::atomic<std::uint64_t>> follow_ups_;
};

}  // namespace arcline::detail
