#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include <arcline/cache/engine/budget.hpp>
#include <arcline/cache/entry/entry.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// The thread that runs the user's code for removed entries in background mode: the listener,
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

  struct load {
    load operator+(const load& other) const noexcept {
      return {entries + other.entries, weight + other.weight};
    }

    std::uint64_t entries = 0;
    double weight = 0;  ///< With the largest capacities, a whole number would wrap.
  };

  notifier(const budget& room, std::size_t limit, duties work)
      : room_(&room),
        limit_(limit),
        work_(std::move(work)),
        thread_("arcline-notify", [this] { pass(); }) {}

  void post(node_queue<Node>& removed) noexcept {
    urgency level = urgency::routine;
    {
      const guard lock(mutex_, lock_name);
      backlog_ = backlog_ + move(removed, queues_[incoming_], max_load);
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

  /// What must have been delivered before this writer goes on: its share, after earlier writers'.
  load take_turn(std::size_t weight) noexcept {
    const guard lock(mutex_, lock_name);
    const load reached{std::max(last_turn_.entries, delivered_.entries),
                       std::max(last_turn_.weight, delivered_.weight)};
    return last_turn_ = reached + load{1, static_cast<double>(weight)};
  }

  /// Waits until the backlog is under its bound or, however long that is, until the writer's turn
  /// has come. `is_excused` is asked now and then, with no lock held.
  [[gnu::noinline]] void wait_at_gate(load turn, const std::function<bool()>& is_excused) noexcept {
    const auto may_pass = [&] {
      return !closed_.load(std::memory_order_relaxed) ||
             (delivered_.entries >= turn.entries && delivered_.weight >= turn.weight);
    };
    while (!is_excused()) {
      const guard lock(mutex_, lock_name);
      if (progress_.wait(mutex_, may_pass, deadline_after(excuse_interval))) return;
    }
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
    return static_cast<std::size_t>(backlog_.entries);
  }

  [[nodiscard]] bool is_this_thread() const noexcept { return thread_.is_this_thread(); }

  [[nodiscard]] std::thread::id thread_id() const noexcept { return thread_.id(); }

  void stop() noexcept { thread_.stop(); }

  /// Once every thread has stopped: what was posted too late to be delivered.
  void take_leftovers(node_queue<Node>& into) noexcept { move(queues_[incoming_], into, max_load); }

 private:
  static constexpr const char* lock_name = "cache.backlog";
  static constexpr std::chrono::milliseconds excuse_interval{10};
  static constexpr std::size_t batch_size = 64;
  static constexpr std::size_t max_load = ~std::size_t{0};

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
    const bool closed = fullness() >= 1;
    if (closed != closed_.load(std::memory_order_relaxed))
      closed_.store(closed, std::memory_order_relaxed);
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
      delivered_ = delivered_ + done;
      update_gate();
      if (!closed_.load(std::memory_order_relaxed)) last_turn_ = {};
      progress_.notify_all();
    }
    if (tidy) work_.tidy();
  }

  const budget* room_;
  std::size_t limit_;
  duties work_;
  /// Relaxed: the mutex orders every use but that in `holds_back_this_thread`.
  std::atomic<bool> closed_{false};
  alignas(cache_line_size) std::mutex mutex_;
  std::array<node_queue<Node>, 2> queues_;  ///< One fills while the thread empties the other.
  std::size_t incoming_ = 0;
  load backlog_;
  load delivered_;
  load last_turn_;
  std::atomic<std::uint64_t> own_changes_{0};
  bool tidy_wanted_ = false;
  condition progress_;
  worker thread_;
};

}  // namespace arcline::detail
