#pragma once

// A profiler for locks: `profiled<Lock>` records, and `lockstat::report` prints. See
// docs/scaling.md.

#include <arcline/platform/standard.hpp>

#include <arcline/lockstat/guards.hpp>
#include <arcline/lockstat/profiled.hpp>
#include <arcline/lockstat/report.hpp>
#include <arcline/lockstat/snapshot.hpp>
#include <arcline/policy.hpp>
