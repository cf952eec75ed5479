#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include <arcline/cache/engine/budget.hpp>
#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/function_ref.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Removed entries that await their callbacks and destructors. Posting never waits. The backlog is
/// bounded by holding back those who add values, since only they make the cache and the backlog
/// together grow.
///
/// Locking: one mutex, taken with no other lock held, and not held around the user's code.
template <cache_node Node>
class backlog {
 public:
  backlog(const budget& weights, std::size_t limit) noexcept : budget_(&weights), limit_(limit) {}

  /// True once it is half full.
  bool post(node_queue<Node>& removed) noexcept {
    const guard lock(mutex_, lock_name);
    waiting_ = waiting_ + move(removed, queues_[incoming_], ~std::size_t{0});
    update_is_full();
    return fullness() >= 0.5;
  }

  /// Relaxed: one who posted has just held the mutex, and any other has added nothing to it.
  [[nodiscard]] bool is_full() const noexcept { return is_full_.load(std::memory_order_relaxed); }

  /// Waits until the backlog is under its bound or, however long that is, has fallen by this
  /// writer's share after those of earlier ones. `is_excused` is asked now and then, with no lock
  /// held.
  [[ARCLINE_COLD]] void wait_for_share(std::size_t weight,
                                       function_ref<bool()> is_excused) noexcept {
    amount turn;
    {
      const guard lock(mutex_, lock_name);
      const amount reached{std::max(last_turn_.entries, delivered_.entries),
                           std::max(last_turn_.weight, delivered_.weight)};
      turn = last_turn_ = reached + amount{1, static_cast<double>(weight)};
      ++waits_;
    }
    const auto may_pass = [&] {
      return !is_full() || (delivered_.entries >= turn.entries && delivered_.weight >= turn.weight);
    };
    while (!is_excused()) {
      const guard lock(mutex_, lock_name);
      if (progress_.wait(mutex_, may_pass, deadline_after(excuse_interval))) return;
    }
  }

  /// Hands over, in batches, what has been posted so far. One thread at a time.
  void drain(function_ref<void(node_queue<Node>&)> deliver) noexcept {
    node_queue<Node>* outgoing = nullptr;
    {
      const guard lock(mutex_, lock_name);
      outgoing = &queues_[std::exchange(incoming_, 1 - incoming_)];
    }
    while (outgoing->front() != nullptr) {
      node_queue<Node> batch;
      const amount done = move(*outgoing, batch, batch_size);
      deliver(batch);
      const guard lock(mutex_, lock_name);
      waiting_.entries -= done.entries;
      waiting_.weight = waiting_.entries == 0 ? 0 : waiting_.weight - done.weight;
      delivered_ = delivered_ + done;
      update_is_full();
      if (!is_full()) last_turn_ = {};
      progress_.notify_all();
    }
  }

  void describe(cache_stats& stats) noexcept {
    const guard lock(mutex_, lock_name);
    stats.backlog = static_cast<std::size_t>(waiting_.entries);
    stats.backlog_waits = waits_;
  }

 private:
  static constexpr const char* lock_name = "cache.backlog";
  static constexpr std::chrono::milliseconds excuse_interval{10};
  static constexpr std::size_t batch_size = 64;

  struct amount {
    amount operator+(const amount& other) const noexcept {
      return {entries + other.entries, weight + other.weight};
    }

    std::uint64_t entries = 0;
    double weight = 0;  ///< With the largest capacities, a whole number would wrap.
  };

  static amount move(node_queue<Node>& from, node_queue<Node>& to, std::size_t most) noexcept {
    amount moved;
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
    const std::size_t weight_limit = std::max(limit_, budget_->capacity() / 4);
    return std::max(static_cast<double>(waiting_.entries) / static_cast<double>(limit_),
                    waiting_.weight / static_cast<double>(weight_limit));
  }

  void update_is_full() noexcept {
    if ((fullness() >= 1) != is_full()) is_full_.store(!is_full(), std::memory_order_relaxed);
  }

  const budget* budget_;
  std::size_t limit_;
  std::atomic<bool> is_full_{false};  ///< Written under the mutex.

  alignas(cache_line_size) std::mutex mutex_;
  std::array<node_queue<Node>, 2> queues_;  ///< One fills while the other is drained.
  std::size_t incoming_ = 0;
  amount waiting_;
  amount delivered_;
  amount last_turn_;
  std::uint64_t waits_ = 0;
  condition progress_;
};

}  // namespace arcline::detail
