#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline {

/// Dirty bytes are those of the async writes that have been submitted and have not completed,
/// and those that a file cache has yet to write back.
struct dirty_options {
  /// At this many, writers block.
  std::uint64_t limit = std::uint64_t{64} << 20U;

  /// Between these shares of the limit, async writes in flight rise from their minimum to their
  /// maximum.
  unsigned ramp_start_percent = 30;
  unsigned ramp_end_percent = 60;

  /// Above this share each write is delayed: by `delay_scale` halfway from here to the limit.
  unsigned delay_start_percent = 60;
  std::chrono::nanoseconds delay_scale = std::chrono::microseconds(500);
  std::chrono::nanoseconds max_delay = std::chrono::milliseconds(100);
};

namespace detail {

/// ZFS's formulas for the ramp and the delay.
class dirty_rules {
 public:
  explicit dirty_rules(const dirty_options& options)
      : options_(options),
        ramp_start_(share(options.ramp_start_percent)),
        ramp_end_(share(options.ramp_end_percent)),
        delay_start_(share(options.delay_start_percent)) {
    using namespace std::chrono_literals;
    require_within("limit", options.limit, 1, std::uint64_t{1} << 44U);
    require(options.ramp_start_percent < options.ramp_end_percent,
            "ramp_start_percent is not below ramp_end_percent");
    // Or writers would be slowed while the device could still go faster.
    require(options.ramp_end_percent <= options.delay_start_percent,
            "delay_start_percent is below ramp_end_percent");
    require_within("delay_start_percent", options.delay_start_percent, 0, 100);
    require(options.delay_scale >= 0s, "delay_scale is negative");
    require(options.max_delay >= 0s && options.max_delay <= 1h,
            "max_delay is not from 0 to 1 hour");
  }

  [[nodiscard]] std::uint64_t limit() const noexcept { return options_.limit; }
  /// Up to here, every rule gives what it gives for 0.
  [[nodiscard]] std::uint64_t ramp_start() const noexcept { return ramp_start_; }

  [[nodiscard]] std::uint64_t share(unsigned percent) const noexcept {
    return options_.limit * percent / 100;
  }

  [[nodiscard]] std::size_t writes_allowed(std::uint64_t dirty, std::size_t least,
                                           std::size_t most) const noexcept {
    if (dirty <= ramp_start_) return least;
    if (dirty >= ramp_end_) return most;
    return least + static_cast<std::size_t>((dirty - ramp_start_) * (most - least) /
                                            (ramp_end_ - ramp_start_));
  }

  [[nodiscard]] std::chrono::nanoseconds delay(std::uint64_t dirty) const noexcept {
    if (dirty <= delay_start_) return {};
    if (dirty >= limit()) return options_.max_delay;
    const auto wanted = options_.delay_scale * static_cast<double>(dirty - delay_start_) /
                        static_cast<double>(limit() - dirty);
    return wanted < options_.max_delay ? std::chrono::round<std::chrono::nanoseconds>(wanted)
                                       : options_.max_delay;
  }

 private:
  dirty_options options_;
  std::uint64_t ramp_start_;
  std::uint64_t ramp_end_;
  std::uint64_t delay_start_;
};

/// The count of dirty bytes, and the pace of those who add to it.
///
/// While few are dirty, they are counted in their writers' stripes. Those together hold at most
/// half of what starts the ramp, so they matter only when the shared count is past the other half.
///
/// Locking: one mutex, only for writers that are delayed or blocked. The counts are seq_cst: a
/// blocked writer raises its own and reads the bytes, a completion does the reverse, and one must
/// notice.
class write_throttle : immovable {
 public:
  /// Where bytes were added, and so where they must be subtracted.
  using count = std::atomic<std::uint64_t>;

  explicit write_throttle(const dirty_options& options) : rules_(options) {}

  [[nodiscard]] const dirty_rules& rules() const noexcept { return rules_; }

  [[nodiscard]] std::uint64_t dirty() const noexcept {
    std::uint64_t sum = shared_.load();
    stripes_.for_each([&](const count& each) { sum += each.load(); });
    return sum;
  }

  /// The same as far as the rules can tell, and quicker.
  [[nodiscard]] std::uint64_t level() const noexcept { return is_low() ? 0 : dirty(); }

  /// Below the limit a write of any size is let in, so that a large one cannot starve.
  [[nodiscard]] bool is_full() const noexcept { return level() >= rules_.limit(); }

  [[nodiscard]] count& add(std::size_t bytes) noexcept {
    if (is_low()) {
      count& local = stripes_.local();
      std::uint64_t held = local.load();
      if (held + bytes <= stripe_bytes_ && local.compare_exchange_strong(held, held + bytes)) {
        return local;
      }
    }
    shared_.fetch_add(bytes);
    return shared_;
  }

  void subtract(count& added, std::size_t bytes) noexcept {
    added.fetch_sub(bytes);
    if (blocked_.load() == 0 || is_full()) return;
    const guard lock(mutex_, lock_name);
    below_limit_.notify_all();
  }

  /// These two are for bytes that are dirty before they are submitted.
  void reserve(std::size_t bytes) noexcept { shared_.fetch_add(bytes); }
  void release(std::size_t bytes) noexcept { subtract(shared_, bytes); }

  void wait_while_full() {
    const guard lock(mutex_, lock_name);
    blocked_.fetch_add(1);
    below_limit_.wait(mutex_, [&] { return !is_full(); });
    blocked_.fetch_sub(1);
  }

  /// Each delay is added to the last, so the total rate is the same for any number of writers.
  [[nodiscard]] io_time turn_after(io_time now, std::chrono::nanoseconds delay) noexcept {
    const guard lock(mutex_, lock_name);
    return last_turn_ = std::max(now, last_turn_) + delay;
  }

 private:
  static constexpr const char* lock_name = "vdev.dirty";

  [[nodiscard]] bool is_low() const noexcept { return shared_.load() < rules_.ramp_start() / 2; }

  dirty_rules rules_;
  striped<count> stripes_;
  std::uint64_t stripe_bytes_ = rules_.ramp_start() / 2 / stripes_.size();
  alignas(cache_line_size) count shared_{0};
  std::atomic<std::size_t> blocked_{0};
  alignas(cache_line_size) std::mutex mutex_;
  condition below_limit_;
  io_time last_turn_;
};

struct budget_access {
  static write_throttle& throttle(auto& budget) noexcept { return budget.throttle_; }
};

}  // namespace detail

/// Give one to several queues to throttle their async writes together.
class dirty_budget {
 public:
  /// Throws `std::invalid_argument` for a bad option.
  explicit dirty_budget(const dirty_options& options = {}) : throttle_(options) {}

  /// Of all its queues together. For any thread.
  [[nodiscard]] std::uint64_t dirty_bytes() const noexcept { return throttle_.dirty(); }

 private:
  friend detail::budget_access;

  detail::write_throttle throttle_;
};

}  // namespace arcline
