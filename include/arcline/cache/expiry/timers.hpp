#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <vector>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/expiry/clock.hpp>
#include <arcline/cache/expiry/deadlines.hpp>
#include <arcline/cache/expiry/timer_wheel.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Finds the entries that have expired. An entry's sublist number chooses its wheel, so writers
/// meet here no more often than they do there.
///
/// Locking: one lock a wheel, taken with no other lock held. So a timer starts after its entry is
/// published and stops after it is removed, but before it is retired: an entry that a wheel holds
/// may have left the cache, but has not been destroyed.
template <cache_node Node, lock_policy Lock>
class timers : public deadlines<Node> {
 public:
  /// It may be destroyed at any time, so it is only to be sought in the index.
  struct expired_entry {
    explicit operator bool() const noexcept { return address != nullptr; }

    const Node* address = nullptr;
    hash_bits hash = 0;
    instant judged_at = 0;
  };

  timers(const deadlines<Node>& times, std::size_t sublists)
      : deadlines<Node>(times), wheels_(std::min(sublists, most_wheels)) {
    for (std::atomic<instant>& each : next_events_) each.store(never);
  }

  /// For an entry that the caller has published and pins. True if its wheel must now turn sooner.
  bool start_timer(Node& entry, instant now) noexcept {
    if (this->deadline_of(entry) == never) return false;
    const std::size_t index = wheel_of(entry);
    const guard lock(wheels_[index].lock, lock_name, index);
    // Whoever has removed it may have been here first.
    if (entry.status.is_removed()) return false;
    wheels_[index].wheel.advance(now);
    wheels_[index].wheel.add(this->timer_of(entry), this->deadline_of(entry));
    return publish_next_event(index);
  }

  void stop_timer(Node& removed) noexcept {
    if (this->deadline_of(removed) == never) return;
    const std::size_t index = wheel_of(removed);
    const guard lock(wheels_[index].lock, lock_name, index);
    this->timer_of(removed).unlink();
  }

  /// No entry expires before this.
  [[nodiscard]] instant next_event() const noexcept {
    instant first = never;
    for (std::size_t index = 0; index < wheels_.size(); ++index) {
      first = std::min(first, next_events_[index].load());
    }
    return first;
  }

  /// Stops the timer of an entry that expires by the end of this tick. Each timer that turns out to
  /// be early takes one of the `steps`. Empty if there is no such entry, or no step is left.
  expired_entry take_expired(instant now, std::size_t& steps) noexcept {
    for (std::size_t index = 0; index < wheels_.size(); ++index) {
      while (steps > 0 && next_events_[index].load() <= now) {
        if (const expired_entry found = take_from(index, now, steps)) return found;
      }
    }
    return {};
  }

 private:
  static constexpr const char* lock_name = "cache.timers";
  /// Every write reads the next event of each.
  static constexpr std::size_t most_wheels = 32;
  static constexpr std::size_t steps_in_one_hold = 32;

  struct alignas(cache_line_size) locked_wheel {
    Lock lock;
    timer_wheel wheel;
  };

  [[nodiscard]] std::size_t wheel_of(const Node& entry) const noexcept {
    return entry.sublist_index() % most_wheels;
  }

  expired_entry take_from(std::size_t index, instant now, std::size_t& steps) noexcept {
    const guard lock(wheels_[index].lock, lock_name, index);
    timer_wheel& wheel = wheels_[index].wheel;
    // Another thread may have turned the wheel by a later reading, and that one then counts.
    const instant reached = wheel.advance(now);
    expired_entry found;
    for (std::size_t left = std::min(steps, steps_in_one_hold); left > 0; --left, --steps) {
      timer* const due = wheel.pop_due();
      if (due == nullptr) break;
      const Node& entry = this->entry_of(*due);
      if (this->is_expired(entry, reached)) {
        found = {&entry, entry.hash, reached};
        break;
      }
      wheel.add(*due, this->deadline_of(entry));
    }
    publish_next_event(index);
    return found;
  }

  /// Seq_cst, for the `worker::ring` that may follow. It changes about once a tick at most.
  bool publish_next_event(std::size_t index) noexcept {
    const instant before = next_events_[index].load();
    const instant after = wheels_[index].wheel.next_event();
    if (after != before) next_events_[index].store(after);
    return after < before;
  }

  std::vector<locked_wheel> wheels_;
  alignas(cache_line_size) std::array<std::atomic<instant>, most_wheels> next_events_;
};

}  // namespace arcline::detail
