#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <tuple>

#include <arcline/platform/file.hpp>

namespace arcline::detail {

/// Tells whether anybody has opened a file since some moment. The kernel ends a one-shot watch at
/// its first event, so a watch that is still there has seen none.
class open_watcher {
 public:
  static constexpr int none = -1;

  /// The number of the file's watch, which is a new one if it had none. `none` on an error.
  [[nodiscard]] int watch(int file) const noexcept {
    std::array<char, 32> path{};
    std::ignore = std::snprintf(path.data(), path.size(), "/proc/self/fd/%d", file);
    return inotify_add_watch(events_.get(), path.data(),
                             IN_OPEN | IN_CLOSE_WRITE | IN_ONESHOT | IN_MASK_ADD);
  }

  /// Whether that watch is still the file's.
  [[nodiscard]] bool has_seen_nothing(int file, int number) const noexcept {
    const int now = watch(file);
    if (now != number) end(now);
    return now == number;
  }

  void end(int number) const noexcept {
    inotify_rm_watch(events_.get(), number);
    std::array<char, 1024> unwanted{};
    std::ignore = read(events_.get(), unwanted.data(), unwanted.size());
  }

 private:
  descriptor events_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
};

}  // namespace arcline::detail
