#include "support/steps.hpp"

#include <cstdint>

#include <arcline/policy/guard.hpp>

// It calls nothing, since the linker may choose a counted copy of any inline function.
// NOLINTNEXTLINE(*-reserved-identifier, misc-use-internal-linkage): the compiler calls it
extern "C" void __sanitizer_cov_trace_pc() {
  ++arcline::test::steps_taken;
#if defined(ARCLINE_COUNT_LOCKS)
  thread_local constinit std::uint64_t hold = 0;
  hold = arcline::detail::lock_count::held == 0 ? 0 : hold + 1;
  // NOLINTNEXTLINE(readability-use-std-min-max): that would be a call
  if (hold > arcline::test::longest_lock_hold) arcline::test::longest_lock_hold = hold;
#endif
}
