#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/forms.hpp"

namespace arcline::test {

/// A clock that moves only when it is told to. Any thread may read it.
class manual_clock {
 public:
  void advance(std::chrono::nanoseconds by) { nanoseconds_ += by.count(); }

  [[nodiscard]] auto reader() const {
    return [this] {
      return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(nanoseconds_));
    };
  }

 private:
  std::atomic<std::chrono::nanoseconds::rep> nanoseconds_ = 123'456'789;
};

/// Values, and why each has left.
using causes = std::map<int, removal_cause>;

/// A cache on such a clock, with a listener.
template <class Form>
class timed_cache {
 public:
  explicit timed_cache(cache_options<int, int> options) : cache_(completed(std::move(options))) {}

  int_cache<Form>* operator->() { return &cache_; }
  int_cache<Form>& operator*() { return cache_; }

  void advance(std::chrono::nanoseconds by) { clock_.advance(by); }

  /// Since the last call. It does not ask the cache for any work.
  causes heard_so_far() {
    const std::lock_guard lock(mutex_);
    return std::exchange(heard_, {});
  }

  causes heard() {
    cache_.reclaim();
    return heard_so_far();
  }

 private:
  cache_options<int, int> completed(cache_options<int, int> options) {
    if (options.capacity == 0) options.capacity = 100;
    options.clock = clock_.reader();
    options.on_removal = [this](int /*key*/, int value, removal_cause cause) {
      const std::lock_guard lock(mutex_);
      EXPECT_TRUE(heard_.emplace(value, cause).second) << value << " has left twice";
    };
    return options;
  }

  manual_clock clock_;
  std::mutex mutex_;
  causes heard_;
  int_cache<Form> cache_;
};

/// A loader of one value.
inline auto giving(int value) {
  return [value](int /*key*/) { return value; };
}

inline int must_not_load(int key) {
  ADD_FAILURE() << "key " << key << " was loaded";
  return -1;
}

inline int failing_load(int /*key*/) { throw std::runtime_error("the origin is down"); }

}  // namespace arcline::test
