#pragma once

#include <chrono>
#include <concepts>
#include <thread>

#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// Paces a wait for another thread: spins for twice as long each time, then yields, then sleeps.
/// The sleep is for a holder that yielding does not let run, such as one of lower priority. After
/// it the round begins again, since one look in a millisecond would seldom find a busy lock free.
class backoff {
 public:
  [[ARCLINE_NOINLINE]] void pause() noexcept {
    const unsigned step = steps_++;
    if (step < spinning_steps) {
      for (unsigned spin = 0; spin < (1U << step); ++spin) pause_cpu();
    } else if (step < spinning_steps + yielding_steps) {
      std::this_thread::yield();
    } else {
      sleep();
      steps_ = 0;
    }
  }

  /// Whether the next pause would keep the CPU.
  [[nodiscard]] bool is_spinning() const noexcept { return steps_ < spinning_steps; }

  /// Sleeps for twice as long each time. Alone, it paces the retries of a system call that fails.
  void sleep() noexcept {
    std::this_thread::sleep_for(std::chrono::microseconds(32U << doublings_));
    if (doublings_ < max_doublings) ++doublings_;
  }

 private:
  static constexpr unsigned spinning_steps = 7;
  static constexpr unsigned yielding_steps = 16;
  static constexpr unsigned max_doublings = 5;  // A millisecond.

  unsigned steps_ = 0;
  unsigned doublings_ = 0;
};

/// Waits for something that `step` brings nearer whenever it returns true.
void step_until(std::predicate auto reached, std::predicate auto step) noexcept {
  for (backoff waiting; !reached();) {
    if (!step()) waiting.pause();
  }
}

}  // namespace arcline::detail
