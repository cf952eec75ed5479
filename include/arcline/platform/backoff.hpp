#pragma once

#include <chrono>
#include <concepts>
#include <thread>

namespace arcline::detail {

/// Paces a wait for another thread: spins for twice as long each time, then yields, then sleeps.
/// The sleep is for a holder that yielding does not let run, such as one of lower priority.
class backoff {
 public:
  [[gnu::noinline]] void pause() noexcept {
    if (round_ < spinning_rounds) {
      for (unsigned spin = 0; spin < (1U << round_); ++spin) relax();
    } else if (round_ < spinning_rounds + yielding_rounds) {
      std::this_thread::yield();
    } else {
      const unsigned doublings = round_ - spinning_rounds - yielding_rounds;
      std::this_thread::sleep_for(std::chrono::microseconds(32U << doublings));
      if (doublings == max_doublings) return;
    }
    ++round_;
  }

 private:
  static constexpr unsigned spinning_rounds = 7;
  static constexpr unsigned yielding_rounds = 16;
  static constexpr unsigned max_doublings = 5;  // A millisecond.

  static void relax() noexcept {
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
    __builtin_ia32_pause();
#elif defined(__GNUC__) && defined(__aarch64__)
    __asm__ volatile("isb");
#endif
  }

  unsigned round_ = 0;
};

/// Waits for something that `step` brings nearer whenever it returns true.
void step_until(std::predicate auto reached, std::predicate auto step) noexcept {
  for (backoff waiting; !reached();) {
    if (!step()) waiting.pause();
  }
}

}  // namespace arcline::detail
