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
#include <arcline/platform/compiler.hpp>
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

  /// Holds back the continuations that this thread makes due, and resumes them when the outermost
  /// one ends. A continuation may finish another load, so a chain of any length needs no more stack
  /// than one link.
  class delivery : public unlinkable, immovable {
   public:
    explicit delivery(waiting_room& room) noexcept : room_(&room) {
      const guard lock(room.mutex_, lock_name);
      is_outermost_ = room.own_delivery() == nullptr;
      if (is_outermost_) room.deliveries_.push_back(*this);
    }

    ~delivery() {
      if (!is_outermost_) return;
      while (continuation* const next = advance()) {
        if (!succeeds([&] { next->resume(); })) ++room_->errors_;
      }
    }

   private:
    friend waiting_room;

    /// Null at the end, and then the room has forgotten this.
    continuation* advance() noexcept {
      const guard lock(room_->mutex_, lock_name);
      // Release: its owner may now destroy it without coming here.
      if (running_ != nullptr) running_->has_run.store(true, std::memory_order_release);
      room_->returned_.notify_all();
      if (queue_.empty()) {
        unlink();
        return nullptr;
      }
      running_ = &queue_.front();
      queue_.pop_front();
      return running_;
    }

    waiting_room* room_;
    bool is_outermost_;
    std::thread::id thread_ = std::this_thread::get_id();
    unlinkable_list<continuation> queue_;
    continuation* running_ = nullptr;
  };

  /// Before anyone waits for a load. The caller has its ticket, or has locked its index chain.
  void enrol(load_progress& load) noexcept {
    const guard lock(mutex_, lock_name);
    if (!load.waiting) enrolled_.push_back(load.waiting.emplace(load));
  }

  /// Shows `fail` each load that is enrolled now and still unfinished at its turn, and gives it a
  /// share in owning that.
  void for_each_enrolled(std::invocable<load_progress&> auto fail) noexcept {
    unlinkable_list<load_progress::waiting_list> left;
    {
      const guard lock(mutex_, lock_name);
      left.swap(enrolled_);
    }
    while (load_progress* const each = take_first(left)) fail(*each);
  }

  // Waiting

  /// False if the load has finished, and then `added` is left alone.
  [[nodiscard]] bool try_add(load_progress& load, continuation& added) noexcept {
    const guard lock(mutex_, lock_name);
    if (load.is_finished()) return false;
    load.waiters().continuations.push_back(added);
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
    if (own != nullptr && own->running_ == &added) own->running_ = nullptr;
    returned_.wait(mutex_, [&] {
      return std::ranges::find(deliveries_, &added, &delivery::running_) == deliveries_.end();
    });
  }

  /// False if the deadline or an `interrupt` came first.
  [[ARCLINE_COLD]] bool sleep(sleeper& self, load_progress& load, deadline until) {
    if (load.is_finished()) return true;
    const guard lock(mutex_, lock_name);
    if (load.is_finished() || self.is_interrupted) return load.is_finished();
    if (depends_on(load, self.thread)) raise(load_cycle());
    self.load = &load;
    load.waiters().continuations.push_front(self);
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
  [[ARCLINE_NOINLINE]] bool finish(load_progress& load, bool failed,
                                   std::exception_ptr error) noexcept {
    const guard lock(mutex_, lock_name);
    if (load.is_finished()) return false;
    load.waiters().failed = failed;
    std::swap(load.waiters().error, error);
    load.waiters().unlink();
    load.finished.store(true, std::memory_order_release);
    for (auto& all = load.waiters().continuations; !all.empty() && all.front().is_sleeper;) {
      wake(static_cast<sleeper&>(all.front()));
    }
    return true;
  }

  void resume_all(load_progress& load) noexcept { deliver(load.waiters().continuations); }

  /// How many continuations have thrown.
  [[nodiscard]] std::uint64_t errors() const noexcept { return errors_.load(); }

 private:
  static constexpr const char* lock_name = "cache.loads";

  void wake(sleeper& asleep) noexcept {
    asleep.link().unlink();
    sleepers_.wake(asleep);
  }

  load_progress* take_first(unlinkable_list<load_progress::waiting_list>& loads) noexcept {
    const guard lock(mutex_, lock_name);
    if (loads.empty()) return nullptr;
    load_progress* const first = loads.front().load;
    loads.pop_front();
    first->owners.fetch_add(1, std::memory_order_relaxed);  // Its ticket has yet to come here.
    return first;
  }

  [[ARCLINE_NOINLINE]] void deliver(unlinkable_list<continuation>& ready) noexcept {
    delivery at_the_latest(*this);  // NOLINT(misc-const-correctness): the room changes it
    const guard lock(mutex_, lock_name);
    unlinkable_list<continuation>& queue = own_delivery()->queue_;
    queue.splice(queue.end(), ready);
  }

  delivery* own_delivery() noexcept {
    const auto found =
        std::ranges::find(deliveries_, std::this_thread::get_id(), &delivery::thread_);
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
