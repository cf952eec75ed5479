#pragma once

// Hints that spread threads over sublists and stripes. Any value is correct: two threads with
// the same hint only slow each other.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <thread>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/mix.hpp>

#if defined(__linux__)
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace arcline::detail {

/// How many CPUs the process may run on.
inline std::size_t cpu_count() noexcept {
#if defined(__linux__)
  // The main thread is asked too, since the caller may be a worker that is bound to one CPU.
  cpu_set_t of_caller;
  cpu_set_t of_process;
  if (sched_getaffinity(0, sizeof of_caller, &of_caller) == 0 &&
      sched_getaffinity(getpid(), sizeof of_process, &of_process) == 0) {
    return static_cast<std::size_t>(std::max(CPU_COUNT(&of_caller), CPU_COUNT(&of_process)));
  }
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

/// What a thread remembers. It is constant-initialised and has no destructor, so that it can be
/// used at any point of a thread's or a program's life.
struct thread_hints {
  std::uint32_t identity = 0;  ///< Never changes; 0 until first asked for.
  std::uint32_t stripe = 0;    ///< Picks a stripe, in bytes, and moves away from other threads.
  std::uint32_t collisions = 0;
  std::uint64_t random_state = 0;
};

[[ARCLINE_NOINLINE, ARCLINE_COLD]] inline void assign_hints(thread_hints& hints) noexcept {
#if defined(__linux__)
  // The kernel numbers threads consecutively, which spreads a pool of them perfectly.
  const auto number = static_cast<std::uint32_t>(syscall(SYS_gettid));
#else
  const auto number =
      static_cast<std::uint32_t>(mix(std::hash<std::thread::id>{}(std::this_thread::get_id())));
#endif
  hints.identity = std::max(number, std::uint32_t{1});
  hints.stripe = hints.identity * std::uint32_t{cache_line_size};
  hints.random_state = mix(hints.identity);
}

/// All zeros if the thread has not yet called `this_thread_hints`.
[[ARCLINE_ALWAYS_INLINE]] inline thread_hints& unchecked_thread_hints() noexcept {
  thread_local constinit thread_hints hints;
  return hints;
}

[[ARCLINE_ALWAYS_INLINE]] inline thread_hints& this_thread_hints() noexcept {
  thread_hints& hints = unchecked_thread_hints();
  if (hints.identity == 0) [[unlikely]] {
    assign_hints(hints);
  }
  return hints;
}

inline std::uint64_t thread_random() noexcept {
  return mix(this_thread_hints().random_state += golden_step);
}

/// Reports that another thread has used the caller's stripe. Threads that run side by side on one
/// stripe collide at once and part; threads that only take turns on it seldom move.
inline void note_stripe_collision() noexcept {
  constexpr std::uint32_t patience = 32;
  thread_hints& hints = this_thread_hints();
  if (++hints.collisions % patience == 0)
    hints.stripe = static_cast<std::uint32_t>(thread_random());
}

/// The CPU that the caller was on a moment ago, or its identity where the system does not tell.
inline std::size_t cpu_hint() noexcept {
#if defined(__linux__)
  if (const int cpu = sched_getcpu(); cpu >= 0) return static_cast<std::size_t>(cpu);
#endif
  return this_thread_hints().identity;
}

}  // namespace arcline::detail
