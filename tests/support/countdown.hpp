#pragma once

#include <utility>

namespace arcline::test {

/// Picks one of a run of steps to fail.
class countdown {
 public:
  void fail_after(int skipped) noexcept { until_failure_ = skipped; }

  /// Call it at each step.
  bool strikes() noexcept {
    const bool its_turn = until_failure_ == 0;
    if (until_failure_ >= 0) --until_failure_;
    has_struck_ |= its_turn;
    return its_turn;
  }

  /// Says whether a step did fail.
  bool stop() noexcept {
    until_failure_ = -1;
    return std::exchange(has_struck_, false);
  }

 private:
  int until_failure_ = -1;
  bool has_struck_ = false;
};

}  // namespace arcline::test
