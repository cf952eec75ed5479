#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <ranges>
#include <vector>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/job.hpp>
#include <arcline/vdev_queue/transfer.hpp>

namespace arcline::detail {

/// Lets jobs go straight to the device while nothing is queued. The scheduler lends the places that
/// it has free in each class as permits. Each is a transfer on cache lines of its own, and a
/// submitter keeps to the one that it had last. When somebody must wait, the scheduler recalls them
/// all, and adopts those that are in flight as if it had issued them.
///
/// Locking: none, and neither side waits for the other. A permit's state says who has it:
///
///   home ---> idle ---> claimed ---> busy ---> idle    the scheduler lends it; a submitter takes
///              |          |           |                and fills it; its request ends
///   recall:   home     revoked     adopted
///                         |           |
///                        home        home              the submitter lets go; the scheduler hears
///                                                      that the request has ended
///
/// Every change of state releases the permit's fields, and whoever takes it next acquires them.
/// Relaxed loads only choose which change to try.
class bypass {
 public:
  /// For a class. It bounds the search for a free permit.
  static constexpr std::size_t max_permits = 256;

  /// `prepare` is called on each permit.
  bypass(const per_class<std::size_t>& permits, std::invocable<transfer&> auto prepare) {
    for (const io_class kind : io_classes) {
      permits_[kind] = std::vector<permit>(permits[kind]);
      for (permit& each : permits_[kind]) {
        prepare(each);
        each.kind = kind;
        each.is_permit = true;
        each.buffer_room = &each.buffer;
      }
    }
  }

  // These four are for any thread.

  /// Relaxed: after a stale answer, the permits' own states still keep the limits.
  [[nodiscard]] bool is_open_at(io_time now) const noexcept {
    return now < open_until_.load(relaxed);
  }

  /// A transfer of the job, to be started; null if the job must go to the scheduler. What `may_go`
  /// finds stays true, if the scheduler recalls the permits before it changes that.
  transfer* try_take(io_job& job, std::predicate auto may_go) noexcept {
    permit* const taken = claim(job.kind);
    if (taken == nullptr) return nullptr;
    taken->of_file = job.file;
    taken->size = job.bytes.size();
    taken->issued = job.submitted;
    const bool goes = may_go();
    if (!change(*taken, state::claimed, goes ? state::busy : state::idle)) {
      taken->now.store(state::home, std::memory_order_release);
      return nullptr;
    }
    if (!goes) return nullptr;
    taken->members.push_back(job);
    return taken;
  }

  /// For a permit whose request has ended. False if it was adopted: the scheduler must be told.
  [[nodiscard]] bool give_back(transfer& done) noexcept {
    auto& used = static_cast<permit&>(done);
    remember(used);  // Its callback may submit the next.
    return change(used, state::busy, state::idle);
  }

  /// The requests in flight that the scheduler does not know of.
  [[nodiscard]] std::size_t active(io_class kind) const noexcept {
    return static_cast<std::size_t>(std::ranges::count_if(
        permits_[kind], [](const permit& each) { return each.now.load(relaxed) == state::busy; }));
  }

  // The rest are for whoever has the scheduler.

  [[nodiscard]] bool is_open() const noexcept { return is_open_at(io_time::min()); }
  [[nodiscard]] std::size_t size(io_class kind) const noexcept { return permits_[kind].size(); }
  [[nodiscard]] std::size_t lent(io_class kind) const noexcept { return lent_[kind]; }
  [[nodiscard]] std::size_t lent() const noexcept {
    return std::accumulate(lent_.begin(), lent_.end(), std::size_t{0});
  }

  /// From that time on, jobs go to the scheduler again.
  void open(io_time until) noexcept { open_until_.store(until, relaxed); }

  /// Up to `count` more. This and `withdraw` begin at the end that submitters reach last.
  void lend(io_class kind, std::size_t count) noexcept {
    const std::size_t wanted = lent_[kind] + count;
    for (permit& each : permits_[kind] | std::views::reverse) {
      if (lent_[kind] == wanted) return;
      if (each.now.load(relaxed) == state::home && change(each, state::home, state::idle)) {
        ++lent_[kind];
      }
    }
  }

  /// Takes back one permit that is not in use; false if there is none.
  [[nodiscard]] bool withdraw(io_class kind) noexcept {
    for (permit& each : permits_[kind] | std::views::reverse) {
      if (each.now.load(relaxed) == state::idle && change(each, state::idle, state::home)) {
        --lent_[kind];
        return true;
      }
    }
    return false;
  }

  /// Closes the bypass, and calls `adopt` on each permit that is in flight. That may use only what
  /// the scheduler uses of its own transfers while they are the device's.
  void recall(std::invocable<transfer&> auto adopt) noexcept {
    open_until_.store(io_time::min(), relaxed);
    lent_ = {};
    for (std::vector<permit>& of_class : permits_) {
      for (permit& each : of_class) {
        if (take_back(each)) adopt(each);
      }
    }
  }

  /// For an adopted permit whose request has ended.
  static void bring_home(transfer& done) noexcept {
    static_cast<permit&>(done).now.store(state::home, std::memory_order_release);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  enum class state : std::uint8_t { home, idle, claimed, busy, revoked, adopted };

  struct permit : transfer {
    std::atomic<state> now{state::home};
    iovec buffer{};
  };

  static bool change(permit& each, state from, state to) noexcept {
    return each.now.compare_exchange_strong(from, to, std::memory_order_acq_rel, relaxed);
  }

  /// True if it is in flight.
  static bool take_back(permit& each) noexcept {
    for (;;) {
      const state seen = each.now.load(relaxed);
      if (seen == state::idle) {
        if (change(each, seen, state::home)) return false;
      } else if (seen == state::claimed) {
        if (change(each, seen, state::revoked)) return false;
      } else if (seen != state::busy || change(each, seen, state::adopted)) {
        return seen == state::busy;
      }
    }
  }

  permit* claim(io_class kind) noexcept {
    std::vector<permit>& all = permits_[kind];
    std::size_t index = last_used_.local()[kind].load(relaxed);
    for (std::size_t tried = 0; tried < all.size(); ++tried) {
      permit& each = all[index];
      if (each.now.load(relaxed) == state::idle && change(each, state::idle, state::claimed)) {
        remember(each);
        return &each;
      }
      if (++index == all.size()) index = 0;
    }
    return nullptr;
  }

  /// Relaxed: it is only where the next search begins.
  void remember(const permit& used) noexcept {
    const auto index = static_cast<std::size_t>(&used - permits_[used.kind].data());
    last_used_.local()[used.kind].store(index, relaxed);
  }

  alignas(cache_line_size) std::atomic<io_time> open_until_{io_time::min()};
  per_class<std::vector<permit>> permits_;
  striped<per_class<std::atomic<std::size_t>>> last_used_;
  alignas(cache_line_size) per_class<std::size_t> lent_{};
};

}  // namespace arcline::detail
