#pragma once

// A profiler for locks: `profiled<Lock>` records, and `lockstat::report` prints. See
// docs/lockstat.md.

#include <arcline/platform/standard.hpp>

#include <source_location>

#include <arcline/lockstat/profiled.hpp>
#include <arcline/lockstat/report.hpp>
#include <arcline/lockstat/snapshot.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::lockstat {

/// Like `std::lock_guard`, but a profiled lock learns which function made it. It takes any other
/// lock too, so it can stay when the profiling goes.
template <lock_policy Lock>
class [[nodiscard]] guard : detail::immovable {
 public:
  explicit guard(Lock& lock, std::source_location caller = std::source_location::current())
      : held_(lock, {}, 0, caller) {}

 private:
  detail::guard<Lock> held_;
};

}  // namespace arcline::lockstat
