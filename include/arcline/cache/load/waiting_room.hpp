#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include <arcline/cache/load/errors.hpp>
#include <arcline/cache/load/load.hpp>
#include <arcline/multilist/wait_queue.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/links.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Keeps the continuations of the loads that somebody has joined; no other load touches it. It
/// knows which thread sleeps on which load, so it can refuse a wait that would never end.
///
/// A load ends in two steps. `finish` wakes the sleepers. The others run the user's code, so they
/// wait for `resume_all`, by when the finishing call holds nothing of the cache's.
///
/// Locking: one mutex, for every list here and in the loads. It may be taken under an index chain.
class waiting_room {
  struct request : continuation {
    request() noexcept { is_sleeper = true; }
    void resume() override {}
    continuation& link() noexcept { return *this; }

    std::thread::id thread = std::this_thread::get_id();
    const load_progress* load = nullptr;
    bool is_interrupted = false;
  };

 public:
  using sleeper = wait_queue<request>::waiter;

  /// Before anyone waits for a load. The caller has its ticket, or has locked its index chain.
  void enrol(load_progress& load) noexcept {
    const guard lock(mutex_, lock_name);
    if (!load.waiting) enrolled_.push_back(load.waiting.emplace(load));
  }

  /// Shows `fail` each load that is enrolled now and still unfinished at its turn, and gives it a
  /// share in owning that.
  void for_each_enrolled(std::invocable<load_progress&> auto fail) noexcept {
    unlinkable_list<load_progress::waiting_list> left;
    const auto next = [&](bool is_first) -> load_progress* {
      const guard lock(mutex_, lock_name);
      if (is_first) left.swap(enrolled_);
      if (left.empty()) return nullptr;
      load_progress* const first = left.front().load;
      left.pop_front();
      first->owners.fetch_add(1, std::memory_order_relaxed);  // Its ticket has yet to come here.
      return first;
    };
    for (load_progress* each = next(true); each != nullptr; each = next(false)) fail(*each);
  }

  // Waiting

  /// False if the load has finished, and then `added` is left alone.
  [[nodiscard]] bool try_add(load_progress& load, continuation& added) noexcept {
    const guard lock(mutex_, lock_name);
    if (load.is_finished()) return false;
    continuations_of(load).push_back(added);
    return true;
  }

  /// If the load has finished, this thread resumes it.
  void add(load_progress& load, continuation& added) noexcept {
    if (try_add(load, added)) return;
    unlinkable_list<continuation> alone;
    alone.push_back(added);
    deliver(alone);
  }

  /// From then on it is not resumed, nor still running on another thread.
  void cancel(continuation& added) noexcept {
    const guard lock(mutex_, lock_name);
    added.unlink();
    delivery* const own = own_delivery();
    if (own != nullptr && own->running == &added) own->running = nullptr;
    returned_.wait(mutex_, [&] {
      return std::ranges::find(deliveries_, &added, &delivery::running) == deliveries_.end();
    });
  }

  /// False if the deadline or an `interrupt` came first.
  [[gnu::cold]] bool sleep(sleeper& self, load_progress& load, deadline until) {
    if (load.is_finished()) return true;
    const guard lock(mutex_, lock_name);
    if (load.is_finished() || self.is_interrupted) return load.is_finished();
    if (depends_on(load, self.thread)) raise(load_cycle());
    self.load = &load;
    continuations_of(load).push_front(self);
    const on_exit leave([&] { self.link().unlink(); });
    sleepers_.push(self);
    sleepers_.wait(self, mutex_, until);
    return load.is_finished();
  }

  void interrupt(sleeper& other) noexcept {
    const guard lock(mutex_, lock_name);
    other.is_interrupted = true;
    if (other.link().is_linked()) wake(other);
  }

  /// Whether that thread waits, perhaps through others, for a loader that this one is running.
  [[nodiscard]] bool waits_for_this_thread(std::thread::id other) noexcept {
    const guard lock(mutex_, lock_name);
    const load_progress* const load = awaited_by(other);
    return load != nullptr && depends_on(*load, std::this_thread::get_id());
  }

  // Finishing an enrolled load, which must be out of the index so that nobody else can join it

  /// False if it had been finished already.
  [[gnu::noinline]] bool finish(load_progress& load, bool failed,
                                std::exception_ptr error) noexcept {
    const guard lock(mutex_, lock_name);
    if (load.is_finished()) return false;
    load.failed = failed;
    std::swap(load.error, error);
    load.finished.store(true, std::memory_order_release);
    load.waiting->unlink();  // NOLINT(bugprone-unchecked-optional-access): it is enrolled
    for (auto& all = continuations_of(load); !all.empty() && all.front().is_sleeper;) {
      wake(static_cast<sleeper&>(all.front()));
    }
    return true;
  }

  void resume_all(load_progress& load) noexcept { deliver(continuations_of(load)); }

  /// How many continuations have thrown.
  [[nodiscard]] std::uint64_t errors() const noexcept { return errors_.load(); }

 private:
  static constexpr const char* lock_name = "cache.loads";

  /// A thread that is resuming continuations.
  struct delivery : unlinkable {
    std::thread::id thread = std::this_thread::get_id();
    unlinkable_list<continuation> queue;
    continuation* running = nullptr;
  };

  static unlinkable_list<continuation>& continuations_of(load_progress& load) noexcept {
    return load.waiting->continuations;  // NOLINT(bugprone-unchecked-optional-access): enrolled
  }

  void wake(sleeper& asleep) noexcept {
    asleep.link().unlink();
    sleepers_.wake(asleep);
  }

  /// A continuation may finish another load. Those of that load then queue behind it, so that a
  /// chain of any length needs no more stack than one link.
  [[gnu::noinline]] void deliver(unlinkable_list<continuation>& ready) noexcept {
    delivery own;
    {
      const guard lock(mutex_, lock_name);
      delivery* const outer = own_delivery();
      auto& queue = outer != nullptr ? outer->queue : own.queue;
      queue.splice(queue.end(), ready);
      if (own.queue.empty()) return;
      deliveries_.push_back(own);
    }
    while (continuation* const next = advance(own)) {
      if (!succeeds([&] { next->resume(); })) ++errors_;
    }
  }

  /// Null at the end, and then the delivery is over.
  continuation* advance(delivery& own) noexcept {
    const guard lock(mutex_, lock_name);
    // Release: its owner may now destroy it without coming here.
    if (own.running != nullptr) own.running->has_run.store(true, std::memory_order_release);
    returned_.notify_all();
    own.running = own.queue.empty() ? nullptr : &own.queue.front();
    own.running != nullptr ? own.running->unlink() : own.unlink();
    return own.running;
  }

  delivery* own_delivery() noexcept {
    const auto found =
        std::ranges::find(deliveries_, std::this_thread::get_id(), &delivery::thread);
    return found == deliveries_.end() ? nullptr : &*found;
  }

  /// Follows each load to the load that its runner waits for. This ends, as no cycle is let in.
  bool depends_on(const load_progress& first, std::thread::id thread) noexcept {
    for (const load_progress* load = &first; load != nullptr && !load->is_finished();) {
      if (load->runner == thread) return true;
      load = awaited_by(load->runner);
    }
    return false;
  }

  const load_progress* awaited_by(std::thread::id thread) noexcept {
    for (sleeper* each = sleepers_.front(); each != nullptr; each = sleepers_.next(*each)) {
      if (each->thread == thread) return each->load;
    }
    return nullptr;
  }

  std::mutex mutex_;
  unlinkable_list<load_progress::waiting_list> enrolled_;
  wait_queue<request> sleepers_;
  unlinkable_list<delivery> deliveries_;
  condition returned_;
  std::atomic<std::uint64_t> errors_{0};
};

}  // namespace arcline::detail
