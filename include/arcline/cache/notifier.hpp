#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include <arcline/cache/budget.hpp>
#include <arcline/cache/entry.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// The thread that runs the user's code for departed entries in background mode: the listener,
/// and the destructors. Posting never waits. The backlog is bounded by holding back those who add
/// values, since only they make the cache and the backlog together grow.
///
/// Locking: one mutex, taken with no other lock held, and not held around the user's code.
template <cache_node Node>
class notifier : immovable {
 public:
  struct duties {
    std::function<void(node_queue<Node>&)> deliver;
    std::function<void()> tidy;  ///< Follows the deliveries, when it has been asked for.
  };

  notifier(const budget& room, std::size_t limit, duties work)
      : room_(&room),
        limit_(limit),
        work_(std::move(work)),
        thread_("arcline-notify", [this] { pass(); }) {}

  void post(node_queue<Node>& departed) noexcept {
    urgency level = urgency::routine;
    {
      const guard lock(mutex_, lock_name);
      const load added = move(departed, queues_[incoming_], max_load);
      backlog_ = {backlog_.entries + added.entries, backlog_.weight + added.weight};
      if (fullness() >= 0.5) level = urgency::urgent;
      update_gate();
    }
    thread_.ring(level);
  }

  /// Whether a writer must wait at the gate. Relaxed: one who posted has just held the mutex, and
  /// any other has added nothing to the backlog.
  [[nodiscard]] bool holds_back_this_thread() const noexcept {
    return closed_.load(std::memory_order_relaxed) && !is_this_thread();
  }

  [[gnu::noinline]] void wait_at_gate() noexcept {
    const guard lock(mutex_, lock_name);
    opened_.wait(mutex_, [&] { return !closed_.load(std::memory_order_relaxed); });
  }

  /// The listener holds the gate open while it waits for something that may need a write.
  void hold_gate_open(bool held) noexcept {
    const guard lock(mutex_, lock_name);
    held_open_ = held;
    update_gate();
  }

  void ask_to_tidy() noexcept {
    {
      const guard lock(mutex_, lock_name);
      tidy_wanted_ = true;
    }
    thread_.ring(urgency::routine);
  }

  /// Returns once what has been posted or asked so far is done. Not for the thread itself.
  void await_pass() noexcept { thread_.await_pass(); }

  /// Counts the times that the user's code on this thread has made more deferred work. Relaxed:
  /// it is read after `await_pass`.
  void note_own_change() noexcept {
    if (is_this_thread()) own_changes_.fetch_add(1, std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t own_changes() const noexcept {
    return own_changes_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] std::size_t backlog() noexcept {
    const guard lock(mutex_, lock_name);
    return backlog_.entries;
  }

  [[nodiscard]] bool is_this_thread() const noexcept { return thread_.is_this_thread(); }

  void stop() noexcept { thread_.stop(); }

  /// Once every thread has stopped: what was posted too late to be delivered.
  void take_leftovers(node_queue<Node>& into) noexcept { move(queues_[incoming_], into, max_load); }

 private:
  static constexpr const char* lock_name = "cache.backlog";
  static constexpr std::size_t batch_size = 64;
  static constexpr std::size_t max_load = ~std::size_t{0};

  struct load {
    std::size_t entries = 0;
    double weight = 0;  ///< With the largest capacities, a whole number would wrap.
  };

  static load move(node_queue<Node>& from, node_queue<Node>& to, std::size_t most) noexcept {
    load moved;
    for (; moved.entries < most && from.front() != nullptr; ++moved.entries) {
      Node& each = *from.pop_front();
      moved.weight += static_cast<double>(each.weight());
      to.push_back(each);
    }
    return moved;
  }

  /// 1 at the bound. Its weight is never less than its count, so that unit weights reach both at
  /// once however small the cache.
  [[nodiscard]] double fullness() const noexcept {
    return std::max(static_cast<double>(backlog_.entries) / static_cast<double>(limit_),
                    backlog_.weight / static_cast<double>(std::max(limit_, room_->capacity() / 4)));
  }

  void update_gate() noexcept {
    const bool closed = fullness() >= 1 && !held_open_;
    if (closed == closed_.load(std::memory_order_relaxed)) return;
    closed_.store(closed, std::memory_order_relaxed);
    if (!closed) opened_.notify_all();
  }

  void pass() noexcept {
    node_queue<Node>* outgoing = nullptr;
    bool tidy = false;
    {
      const guard lock(mutex_, lock_name);
      outgoing = &queues_[std::exchange(incoming_, 1 - incoming_)];
      tidy = std::exchange(tidy_wanted_, false);
    }
    while (outgoing->front() != nullptr) {
      node_queue<Node> batch;
      const load done = move(*outgoing, batch, batch_size);
      work_.deliver(batch);
      const guard lock(mutex_, lock_name);
      backlog_.entries -= done.entries;
      backlog_.weight = backlog_.entries == 0 ? 0 : backlog_.weight - done.weight;
      update_gate();
    }
    if (tidy) work_.tidy();
  }

  const budget* room_;
  std::size_t limit_;
  duties work_;
  std::atomic<bool> closed_{false};  ///< Written under the mutex.
  alignas(cache_line_size) std::mutex mutex_;
  std::array<node_queue<Node>, 2> queues_;  ///< One fills while the thread empties the other.
  std::size_t incoming_ = 0;
  load backlog_;
  std::atomic<std::uint64_t> own_changes_{0};
  bool tidy_wanted_ = false;
  bool held_open_ = false;
  condition opened_;
  worker thread_;
};

}  // namespace arcline::detail
