#pragma once

#include <stdexcept>

namespace arcline {

/// A loader asked for its own key, or for one whose loader is waiting for it.
class load_cycle : public std::logic_error {
 public:
  load_cycle() : std::logic_error("arcline: a loader would wait for its own load") {}
};

/// Another thread's load did not finish within the caller's time limit. It goes on.
class load_timeout : public std::runtime_error {
 public:
  load_timeout() : std::runtime_error("arcline: timed out waiting for another thread's load") {}
};

/// The load's ticket was destroyed without being completed.
class load_abandoned : public std::runtime_error {
 public:
  load_abandoned() : std::runtime_error("arcline: the load's ticket was dropped unfinished") {}
};

namespace detail {
/// The load was a read of a second level, which did not have the value after all.
class second_level_miss : public load_abandoned {
 public:
  [[nodiscard]] const char* what() const noexcept override {
    return "arcline: the value on L2 had expired or could not be read; ask again";
  }
};
}  // namespace detail

/// The wait for a load was ended by a `std::stop_token`, or by `fail_loads`.
class load_cancelled : public std::runtime_error {
 public:
  load_cancelled() : std::runtime_error("arcline: the wait for a load was cancelled") {}
};

}  // namespace arcline
