#pragma once

#include <atomic>

#include "support/threads.hpp"

namespace arcline::test {

/// A point in the user's code at which a test can hold another thread.
class stall {
 public:
  void pass() {
    ++arrivals_;
    yield_until([&] { return open_.load(); });
  }

  void await_arrival() const {
    yield_until([&] { return arrivals_ > 0; });
  }
  void open() { open_ = true; }

 private:
  std::atomic<int> arrivals_ = 0;
  std::atomic<bool> open_ = false;
};

}  // namespace arcline::test
