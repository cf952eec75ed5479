#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <concepts>
#include <cstddef>

#include <arcline/platform/file.hpp>
#include <arcline/platform/pages.hpp>

namespace arcline::test {

/// Runs `work` in a child of `fork`, and gives its wait status, which is 0 if `work` gave true. The
/// alarm only turns a hang into a failure.
int status_of_child(std::predicate auto work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

bool holds_in_child(std::predicate auto work) { return status_of_child(work) == 0; }

struct pipe_ends {
  pipe_ends() {
    std::array<int, 2> ends{-1, -1};
    if (pipe(ends.data()) != 0) return;
    reading = detail::descriptor(ends[0]);
    writing = detail::descriptor(ends[1]);
  }

  detail::descriptor reading{-1};
  detail::descriptor writing{-1};
};

/// Whether a child has the parent's byte, which must not be 0. It reads through a system call,
/// which fails where a load would fault.
inline bool child_sees(const std::byte* place) {
  const std::byte expected = *place;
  const pipe_ends ends;
  return holds_in_child([&] {
    std::byte seen{};
    return write(ends.writing.get(), place, 1) == 1 && read(ends.reading.get(), &seen, 1) == 1 &&
           seen == expected;
  });
}

/// Whether the system accepts the advice to keep a page from a child, and then does not follow it.
inline bool drops_fork_advice() {
  const detail::page_mapping probe(detail::page_size(), inheritance::copy);
  std::byte* const start = probe.bytes().data();
  *start = std::byte{1};
  return madvise(start, detail::page_size(), MADV_DONTFORK) == 0 && child_sees(start);
}

/// Returns once every process has closed the pipe's writing end.
inline void await_close(pipe_ends& ends) {
  ends.writing = detail::descriptor(-1);
  std::byte none{};
  while (read(ends.reading.get(), &none, 1) != 0) {
  }
}

[[noreturn]] inline void idle_until_closed(pipe_ends& ends) {
  await_close(ends);
  _exit(0);
}

}  // namespace arcline::test
