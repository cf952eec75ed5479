#include "support/thread_starts.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <utility>

namespace {

thread_local int until_failure = -1;
thread_local bool failed = false;

}  // namespace

// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, *-inconsistent-declaration-parameter-name)

/// A sanitizer that is linked in statically must still hear of each thread.
extern "C" [[gnu::weak]] decltype(pthread_create) __interceptor_pthread_create;

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*work)(void*), void* argument) noexcept {
  const bool its_turn = until_failure == 0;
  if (until_failure >= 0) --until_failure;
  if (its_turn) {
    failed = true;
    return EAGAIN;
  }
  auto* next = __interceptor_pthread_create;
  if (next == nullptr) next = reinterpret_cast<decltype(next)>(dlsym(RTLD_NEXT, "pthread_create"));
  return next(thread, attributes, work, argument);
}

// NOLINTEND(*-reserved-identifier, cert-dcl*, *-inconsistent-declaration-parameter-name)

namespace arcline::test::thread_starts {

void fail_after(int skipped) { until_failure = skipped; }

bool stop_failing() {
  until_failure = -1;
  return std::exchange(failed, false);
}

}  // namespace arcline::test::thread_starts
