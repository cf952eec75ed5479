#pragma once

// The two ways in which submissions and completions reach the one scheduler. Each `post` ends by
// passing `start` the transfers that have become ready, with nothing held.

#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <thread>
#include <type_traits>
#include <utility>

#include <arcline/multilist.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/cpu.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/job_pool.hpp>
#include <arcline/vdev_queue/queue_state.hpp>
#include <arcline/vdev_queue/transfer.hpp>

namespace arcline::detail {

template <class Start>
concept transfer_starter = std::invocable<Start&, transfer_chain&>;

/// ZFS's `vq_lock`: every submission and every completion takes the one lock.
template <complete_policy Policy>
class locked_intake {
  using job = listed_job<typename Policy::list>;
  using site = std::source_location;

 public:
  static constexpr bool has_bypass = false;

  locked_intake(queue_state& state, std::size_t sublists) : state_(&state) {
    require_within("sublists", sublists, 0, max_sublists);
  }

  static void pace_caller() noexcept {}

  bool post(job& arrived, transfer_starter auto start) noexcept {
    exclusively(arrived.submitted, start, [&] { state_->scheduler.add(arrived); });
    return true;
  }

  void post(job_list& arrived, io_time now, transfer_starter auto start) noexcept {
    exclusively(now, start, [&] { state_->scheduler.add_all(arrived); });
  }

  void post(transfer_chain& finished, io_time now, transfer_starter auto start) noexcept {
    exclusively(now, start, [&] { state_->finish(finished); });
  }

  /// Runs `work` with the state to itself, after all that has been posted so far.
  void exclusively(io_time now, transfer_starter auto start, std::invocable auto work,
                   site caller = site::current()) noexcept {
    transfer_chain ready;
    {
      const guard lock(lock_, "vdev.queue", 0, caller);
      work();
      state_->issue(now, ready);
    }
    start(ready);
  }

 private:
  queue_state* state_;
  typename Policy::lock lock_;
};

/// Nobody who posts needs the scheduler. If it is busy, the poster leaves its news and a mark,
/// and goes on; whoever has it, or takes it next, brings the news in as a batch.
///
/// One word holds the busy bit and the marks, so a thread that lets go learns of every mark that
/// was made while it was busy. Acquire and release on that word order all of the scheduler's
/// state; the sublists have their own locks, of which one is held at a time.
template <complete_policy Policy>
class batching_intake {
  using job = listed_job<typename Policy::list>;
  static constexpr auto acq_rel = std::memory_order_acq_rel;
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  static constexpr bool has_bypass = true;

  batching_intake(queue_state& state, std::size_t sublists)
      : state_(&state), inbox_(sublists, "vdev.inbox") {}

  /// Whether the scheduler may have yet to issue or queue a job that the caller left. Its next must
  /// not pass that one. Acquire, of the stores in `take_marks` and `schedule`.
  [[nodiscard]] bool has_jobs_of_caller() const noexcept {
    std::uint64_t marks = word_.load(std::memory_order_acquire);
    marks |= taken_marks_.load(std::memory_order_acquire);
    return marks != 0 && (marks & sublist_mark(own_sublist())) != 0;
  }

  /// To leave a job is quicker than to serve it. So one who has left a job waits a little for it to
  /// be taken, or submitters could build a lasting backlog in front of a device that keeps up. It
  /// allows time for a job from each sublist, and yields in case the scheduler's thread needs a
  /// CPU.
  void pace_caller() const noexcept {
    backoff waiting;
    while (waiting.is_spinning() && has_jobs_of_caller()) waiting.pause();
    for (std::size_t turn = 0; turn < inbox_.sublist_count() && has_jobs_of_caller(); ++turn) {
      std::this_thread::yield();
    }
  }

  /// False if the scheduler was busy.
  bool post(job& arrived, transfer_starter auto start) noexcept {
    const io_time now = arrived.submitted;
    if (try_exclusively(now, start, [&] { state_->scheduler.add(arrived); })) return true;
    job_list alone;
    alone.push_back(arrived);
    leave_in_inbox(alone, now, start);
    return false;
  }

  void post(job_list& arrived, io_time now, transfer_starter auto start) noexcept {
    if (try_exclusively(now, start, [&] { state_->scheduler.add_all(arrived); })) return;
    leave_in_inbox(arrived, now, start);
  }

  void post(transfer_chain& finished, io_time now, transfer_starter auto start) noexcept {
    if (try_exclusively(now, start, [&] { state_->finish(finished); })) return;
    while (transfer* const each = finished.pop()) {
      // Release, for the acquire in `collect`. The old top is only linked to, so it is relaxed.
      each->next = finished_.load(relaxed);
      while (
          !finished_.compare_exchange_weak(each->next, each, std::memory_order_release, relaxed)) {
      }
    }
    mark(finished_mark, now, start);
  }

  /// Runs `work` with the state to itself, after all that has been posted so far.
  void exclusively(io_time now, transfer_starter auto start, std::invocable auto work) noexcept {
    for (backoff waiting; !try_exclusively(now, start, work);) waiting.pause();
  }

 private:
  static constexpr std::uint64_t busy = std::uint64_t{1} << 63U;
  static constexpr std::uint64_t finished_mark = busy >> 1U;
  static constexpr std::uint64_t all_marks = ~busy;
  static constexpr std::size_t sublist_marks = 62;

  static std::uint64_t sublist_mark(std::size_t index) noexcept {
    return std::uint64_t{1} << (index % sublist_marks);
  }

  bool try_exclusively(io_time now, transfer_starter auto& start,
                       std::invocable auto&& work) noexcept {
    if (!try_enter()) return false;
    collect(take_marks());
    work();
    schedule(now, start);
    return true;
  }

  /// The relaxed read only saves a write: a poster that it turns away goes on to `mark`.
  bool try_enter() noexcept {
    return (word_.load(relaxed) & busy) == 0 && (word_.fetch_or(busy, acq_rel) & busy) == 0;
  }

  /// The relaxed read sees every mark made before the entry, and one that it misses is met on
  /// leaving.
  std::uint64_t take_marks() noexcept {
    const std::uint64_t marks = word_.load(relaxed) & all_marks;
    if (marks == 0) return 0;
    taken_marks_.store(marks, std::memory_order_release);
    word_.fetch_and(~marks, acq_rel);
    return marks;
  }

  /// One sublist for a thread under any selector that allows it, which keeps its requests in order.
  [[nodiscard]] std::size_t own_sublist() const noexcept {
    return inbox_.select(this_thread_hints().identity);
  }

  void leave_in_inbox(job_list& arrived, io_time now, transfer_starter auto& start) noexcept {
    const std::size_t index = own_sublist();
    {
      auto locked = inbox_.lock(index);
      while (io_job* const each = pop_front(arrived)) locked.push_newest(static_cast<job&>(*each));
    }
    mark(sublist_mark(index), now, start);
  }

  void mark(std::uint64_t news, io_time now, transfer_starter auto& start) noexcept {
    if ((word_.fetch_or(news | busy, acq_rel) & busy) != 0) return;
    collect(take_marks());
    schedule(now, start);
  }

  /// Entered, it issues and leaves; and enters again for marks that nobody else has taken on.
  void schedule(io_time now, transfer_starter auto& start) noexcept {
    for (;;) {
      transfer_chain ready;
      state_->issue(now, ready);
      taken_marks_.store(0, std::memory_order_release);
      const bool is_marked = word_.fetch_and(~busy, acq_rel) != busy;
      start(ready);
      // Relaxed reads cannot see the word as it was before the leaving. So if they find it clear
      // or busy, another thread has entered since, and the marks are that thread's.
      if (!is_marked || word_.load(relaxed) == 0 || !try_enter()) return;
      collect(take_marks());
    }
  }

  void collect(std::uint64_t marks) noexcept {
    if (marks == 0) return;
    if ((marks & finished_mark) != 0) {
      transfer_chain finished;
      for (transfer* next = finished_.exchange(nullptr, std::memory_order_acquire);
           next != nullptr;) {
        finished.push(*std::exchange(next, next->next));
      }
      state_->finish(finished);
    }
    job_list arrived;
    for (marks &= ~finished_mark; marks != 0; marks &= marks - 1) {
      for (auto index = static_cast<std::size_t>(std::countr_zero(marks));
           index < inbox_.sublist_count(); index += sublist_marks) {
        take_sublist(index, arrived);
      }
    }
    state_->scheduler.add_all(arrived);
  }

  /// Merges by the time of submission, so that the sync classes stay first in, first out.
  void take_sublist(std::size_t index, job_list& arrived) noexcept {
    job_list own;
    {
      auto locked = inbox_.lock(index);
      for (job& each : locked) {
        locked.remove(each);
        own.push_back(each);
      }
    }
    arrived.merge(own, [](const io_job& one, const io_job& other) {
      return one.submitted < other.submitted;
    });
  }

  queue_state* state_;
  multilist<job, Policy> inbox_;
  alignas(cache_line_size) std::atomic<std::uint64_t> word_{0};
  std::atomic<std::uint64_t> taken_marks_{0};  ///< Until their jobs have been issued or queued.
  std::atomic<transfer*> finished_{nullptr};
};

template <complete_policy Policy>
using intake = std::conditional_t<std::same_as<typename Policy::selector, single>,
                                  locked_intake<Policy>, batching_intake<Policy>>;

}  // namespace arcline::detail
