#pragma once

// What a new thread inherits from the one that starts it.

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <string>
#include <tuple>

#include <gtest/gtest.h>

#include "support/process.hpp"
#include "support/threads.hpp"

namespace arcline::test {

inline constexpr int ioprio_of_thread = 1;
inline constexpr int ioprio_idle = 3 << 13;

/// The nice value, the I/O priority and the number of CPUs.
inline std::tuple<int, long, int> settings_of(pid_t thread) {
  cpu_set_t cpus{};
  sched_getaffinity(thread, sizeof cpus, &cpus);
  return {getpriority(PRIO_PROCESS, static_cast<id_t>(thread)),
          syscall(SYS_ioprio_get, ioprio_of_thread, thread), CPU_COUNT(&cpus)};
}

/// At nice 19, in the idle I/O class, and on one CPU.
void on_a_lowly_thread(std::invocable auto work) {
  on_threads(1, [&](int /*thread*/) {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    EXPECT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), 19), 0);
    EXPECT_EQ(syscall(SYS_ioprio_set, ioprio_of_thread, 0, ioprio_idle), 0);
    work();
  });
}

inline void expect_library_threads_to_be_like_this_one(std::size_t least) {
  const auto threads = library_threads();
  EXPECT_GE(threads.size(), least);
  for (const std::filesystem::path& status : threads) {
    EXPECT_EQ(settings_of(std::stoi(status.parent_path().filename())), settings_of(gettid()))
        << field_of(status, "Name:");
  }
}

}  // namespace arcline::test
