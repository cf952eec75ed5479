#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <functional>
#include <mutex>
#include <utility>

#include <arcline/cache/engine/budget.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// The thread that evicts in background mode. It takes turns between the cache's excess and the
/// writers that wait, so that neither waits for all of the other. It runs none of the user's code
/// and never waits for the notifier, so a writer that waits here may hold any lock of its own.
///
/// Locking: one mutex for the line of writers, taken with no other lock held.
class reclaimer : immovable {
 public:
  /// What evicting one batch of the excess came to.
  struct batch {
    std::size_t freed;
    bool rest_is_pinned;
  };
  using batch_function = std::function<batch()>;

  reclaimer(budget& room, batch_function evict_batch)
      : room_(&room),
        evict_batch_(std::move(evict_batch)),
        thread_("arcline-reclaim", [this] { pass(); }) {}

  /// Call it after adding weight. Half the overflow is left for the
  /// writers to run on in while the thread wakes.
  void wake() noexcept {
    const std::size_t excess = room_->excess();
    if (excess == 0) return;
    thread_.ring(excess > room_->overflow() / 2 ? urgency::urgent : urgency::routine);
  }

  /// For when a pin has gone, which is not a seq_cst write.
  void look_again() noexcept { thread_.publish_and_ring(urgency::routine); }

  /// Has the thread run `make_room`, after those of the writers that came before.
  [[gnu::noinline]] void serve(std::invocable auto make_room) noexcept {
    request mine;
    mine.make_room = std::ref(make_room);
    {
      const guard lock(mutex_, lock_name);
      line_.push_back(mine);
      waiting_.fetch_add(1);
    }
    thread_.ring(urgency::urgent);
    const guard lock(mutex_, lock_name);
    mine.wake.wait(mutex_, [&] { return mine.served; });
  }

  /// Returns once the excess that there is now has gone, but for what is pinned, and what has been
  /// evicted so far has been handed on.
  void await_trim() noexcept { thread_.await_pass(); }

  /// How many writers are in the line.
  [[nodiscard]] std::size_t waiting() const noexcept { return waiting_.load(); }

  void stop() noexcept { thread_.stop(); }

 private:
  static constexpr const char* lock_name = "cache.reclaim";

  struct request : multilist_hook<tailq> {
    std::function<void()> make_room;
    condition wake;
    bool served = false;
  };

  /// Whoever adds excess meanwhile rings again, so a pass owes only what it finds.
  void pass() noexcept {
    serve_line();
    for (std::size_t owed = room_->excess(); owed != 0; owed = std::min(owed, room_->excess())) {
      const batch done = evict_batch_();
      if (done.rest_is_pinned) {
        leave_to_the_handles();
        return;
      }
      owed -= std::min(owed, done.freed);
      serve_line();
    }
    room_->set_overdue(false);
  }

  /// All is pinned, so each release must now ring. One more pass catches a release that came
  /// before it could know that.
  void leave_to_the_handles() noexcept {
    if (room_->overdue()) return;
    room_->set_overdue(true);
    thread_.ring(urgency::routine);
  }

  void serve_line() noexcept {
    for (std::size_t left = waiting(); left > 0; --left) {
      request& first = first_in_line();
      first.make_room();
      const guard lock(mutex_, lock_name);
      line_.erase(first);
      waiting_.fetch_sub(1);
      first.served = true;
      first.wake.notify_one();
    }
  }

  request& first_in_line() noexcept {
    const guard lock(mutex_, lock_name);
    return *line_.front();
  }

  budget* room_;
  batch_function evict_batch_;
  alignas(cache_line_size) std::mutex mutex_;
  typed_list<request, tailq> line_;
  std::atomic<std::size_t> waiting_{0};  ///< Written under the mutex. Seq_cst, for `worker::ring`.
  worker thread_;
};

}  // namespace arcline::detail
