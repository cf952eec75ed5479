#pragma once

#include <atomic>
#include <cmath>

#include <arcline/cache/replacement/lazy/rules.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

/// Recent's share of the capacity. Every eviction reads it, so each stripe sums its own votes, and
/// writes it only when they amount to something. All relaxed, by a load and a store: a race loses
/// one step of a heuristic.
class lazy_target {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  [[nodiscard]] double share() const noexcept { return share_.value.load(relaxed); }

  void move_by(double change) noexcept {
    std::atomic<double>& pending = pending_.local();
    double sum = pending.load(relaxed) + change;
    if (std::abs(sum) >= least_step) {
      const double before = share();
      const double after = lazy_rules::moved_share(before, sum);
      if (after != before) share_.value.store(after, relaxed);
      sum = 0;
    }
    pending.store(sum, relaxed);
  }

  void reset() noexcept {
    pending_.for_each([](std::atomic<double>& pending) { pending.store(0, relaxed); });
    share_.value.store(lazy_rules::least_share, relaxed);
  }

 private:
  static constexpr double least_step = lazy_rules::least_share / 8;

  striped<std::atomic<double>> pending_;
  padded<std::atomic<double>> share_{lazy_rules::least_share};
};

}  // namespace arcline::detail
