#include "support/thread_starts.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>

// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, *-inconsistent-declaration-parameter-name)

/// A sanitizer that is linked in statically must still hear of each thread.
extern "C" [[gnu::weak]] decltype(pthread_create) __interceptor_pthread_create;

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*work)(void*), void* argument) noexcept {
  if (arcline::test::thread_shortage.strikes()) return EAGAIN;
  auto* next = __interceptor_pthread_create;
  if (next == nullptr) next = reinterpret_cast<decltype(next)>(dlsym(RTLD_NEXT, "pthread_create"));
  return next(thread, attributes, work, argument);
}

// NOLINTEND(*-reserved-identifier, cert-dcl*, *-inconsistent-declaration-parameter-name)
