#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>

#include <arcline/cache/engine/backlog.hpp>
#include <arcline/cache/engine/budget.hpp>
#include <arcline/cache/load/waiting_room.hpp>
#include <arcline/multilist/wait_queue.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/function_ref.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// What evicting one batch of the excess came to.
struct trim_step {
  std::size_t freed = 0;
  bool rest_is_pinned = false;
};

/// Background mode. The reclaim thread takes turns between the cache's excess and the writers that
/// wait, so that neither waits for all of the other. It also removes what expires. It runs none of
/// the user's code but the clock, and never waits for the callback thread, so a writer that waits
/// for it may hold any lock of its own. The callback thread runs the listener and the destructors,
/// and is left out if there are none.
///
/// Locking: one mutex for the queue of writers, taken with no other lock held.
template <cache_node Node>
class background : immovable {
 public:
  /// What the threads ask of the engine.
  struct duties {
    void* engine;
    trim_step (*evict_excess)(void* engine, std::size_t most);
    deadline (*expire)(void* engine);  ///< It says when to call it again.
    void (*deliver)(void* engine, node_queue<Node>&);
    void (*free_entries)(void* engine);
  };

  [[ARCLINE_COLD]] background(budget& weights, duties work, bool has_user_code,
                              const engine_options& options)
      : budget_(&weights),
        work_(work),
        batch_limit_(options.evict_batch_limit),
        backlog_(weights, options.backlog_limit),
        reclaimer_("arcline-reclaim", [this] { reclaim_pass(); }) {
    if (has_user_code) {
      notifier_ = std::make_unique<worker>("arcline-notify", [this] { callback_pass(); });
    }
  }

  /// Has the reclaim thread run `make_room`, after those of the writers that came before.
  void serve(function_ref<void()> make_room) noexcept {
    typename wait_queue<request>::waiter self;
    self.make_room = &make_room;
    const guard lock(mutex_, lock_name);
    writers_.push(self);
    ++waits_;
    reclaimer_.ring(urgency::urgent);
    writers_.wait(self, mutex_);
  }

  /// Follows each change. It takes the removed entries, if there is a callback thread. A writer
  /// waits for the backlog only now, when its load is finished and it holds nothing of the cache's.
  [[ARCLINE_NOINLINE]] void after_change(node_queue<Node>& removed, std::size_t added_weight,
                                         waiting_room& loads) noexcept {
    // Half the overflow is left for the writers to run on in while the thread wakes.
    if (const std::size_t excess = added_weight == 0 ? 0 : budget_->excess(); excess != 0) {
      reclaimer_.ring(excess > budget_->overflow() / 2 ? urgency::urgent : urgency::routine);
    }
    if (!notifier_ || (added_weight == 0 && removed.front() == nullptr)) return;
    note_work();
    if (removed.front() != nullptr) {
      notifier_->ring(backlog_.post(removed) ? urgency::urgent : urgency::routine);
    }
    if (added_weight == 0 || !backlog_.is_full() || notifier_->is_this_thread()) return;
    // The backlog cannot fall while the listener waits for this thread's loader.
    const std::thread::id listener = notifier_->id();
    backlog_.wait_for_share(added_weight, [&] { return loads.waits_for_this_thread(listener); });
  }

  /// For when a pin has gone, which is not a seq_cst write.
  void after_release() noexcept {
    note_work();
    reclaimer_.publish_and_ring(urgency::routine);
  }

  void after_earlier_deadline() noexcept { reclaimer_.ring(urgency::routine); }

  /// Returns once the excess that there is now has gone, but for what is pinned.
  [[ARCLINE_COLD]] void await_trim() noexcept {
    note_work();
    reclaimer_.await_pass();
  }

  /// Destroys retired entries and frees their memory, on the thread that may run the destructors.
  [[ARCLINE_COLD]] void free_entries() noexcept {
    if (!notifier_ || notifier_->is_this_thread()) return work_.free_entries(work_.engine);
    is_freeing_wanted_.store(true);  // Seq_cst, for `worker::ring`.
    notifier_->ring(urgency::routine);
  }

  /// Returns once the work that was deferred before the call is done.
  [[ARCLINE_COLD]] void finish_deferred_work() noexcept {
    if (!notifier_ || notifier_->is_this_thread()) {
      free_entries();  // Those values may hold the handles that stop the trim.
      await_trim();
      return free_entries();
    }
    // The listener's own writes make more work. They are followed, but not for ever. Relaxed:
    // `await_pass` orders the count.
    for (int round = 0; round < 32; ++round) {
      const std::uint64_t before = listeners_changes_.load(std::memory_order_relaxed);
      await_trim();
      free_entries();
      notifier_->await_pass();
      if (listeners_changes_.load(std::memory_order_relaxed) == before) return;
    }
  }

  /// Ends both threads, and gives back what was posted too late to be delivered.
  [[ARCLINE_COLD]] void stop(node_queue<Node>& leftovers) noexcept {
    if (notifier_) {
      finish_deferred_work();
      notifier_->stop();  // First, since the listener's writes need the other.
    }
    reclaimer_.stop();
    backlog_.drain([&](node_queue<Node>& batch) {
      while (Node* const each = batch.pop_front()) leftovers.push_back(*each);
    });
  }

  void describe(cache_stats& stats) noexcept {
    backlog_.describe(stats);
    const guard lock(mutex_, lock_name);
    stats.reclaim_waits = waits_;
  }

  [[nodiscard]] std::thread::id reclaim_thread() const noexcept { return reclaimer_.id(); }

  [[nodiscard]] std::size_t waiting_writers() noexcept {
    const guard lock(mutex_, lock_name);
    return writers_.size();
  }

 private:
  static constexpr const char* lock_name = "cache.reclaim";

  struct request {
    const function_ref<void()>* make_room = nullptr;
  };

  void note_work() noexcept {
    if (notifier_ && notifier_->is_this_thread()) {
      listeners_changes_.fetch_add(1, std::memory_order_relaxed);
    }
  }

  /// Whoever adds excess meanwhile rings again, so a pass owes only what it finds.
  void reclaim_pass() noexcept {
    serve_writers();
    reclaimer_.set_alarm(work_.expire(work_.engine));
    for (std::size_t owed = budget_->excess(); owed != 0;) {
      const trim_step done = work_.evict_excess(work_.engine, batch_limit_);
      if (done.rest_is_pinned) {
        // Each release must now ring. One more pass catches one that came before it could know.
        if (budget_->overdue()) return;
        budget_->set_overdue(true);
        reclaimer_.ring(urgency::routine);
        return;
      }
      serve_writers();
      owed = std::min(owed - std::min(owed, done.freed), budget_->excess());
    }
    budget_->set_overdue(false);
  }

  void serve_writers() noexcept {
    for (std::size_t left = waiting_writers(); left > 0; --left) {
      auto& first = [&]() -> auto& {
        const guard lock(mutex_, lock_name);
        return *writers_.front();
      }();
      (*first.make_room)();
      const guard lock(mutex_, lock_name);
      writers_.wake(first);
    }
  }

  void callback_pass() noexcept {
    const bool is_freeing_wanted = is_freeing_wanted_.exchange(false);
    backlog_.drain([&](node_queue<Node>& batch) { work_.deliver(work_.engine, batch); });
    if (is_freeing_wanted) work_.free_entries(work_.engine);
  }

  budget* budget_;
  duties work_;
  std::size_t batch_limit_;
  backlog<Node> backlog_;
  alignas(cache_line_size) std::mutex mutex_;
  wait_queue<request> writers_;
  std::uint64_t waits_ = 0;
  std::atomic<std::uint64_t> listeners_changes_{0};
  std::atomic<bool> is_freeing_wanted_{false};
  worker reclaimer_;  // The threads come last, since they use all the rest.
  std::unique_ptr<worker> notifier_;
};

}  // namespace arcline::detail
