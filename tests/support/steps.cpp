#include "support/steps.hpp"

// NOLINTNEXTLINE(*-reserved-identifier, misc-use-internal-linkage): the compiler calls it
extern "C" void __sanitizer_cov_trace_pc() { ++arcline::test::steps_taken; }
