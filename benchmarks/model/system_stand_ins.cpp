// What a thread asks of the system: who and where it is, the time, and sleep.

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <ctime>

#include "model/machine.hpp"
#include "model/stand_in.hpp"

using arcline::model::nanoseconds_of;
using arcline::model::trap;

namespace {

long futex(const trap& model, const int* word, long operation, int value, const timespec* limit,
           const void* code) {
  const long command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    return model->wake(model.self(), word, value);
  }
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) {
    model->fail(model.self(), "of a futex's operations it has only waits and wakes");
  }
  const double origin = command == FUTEX_WAIT ? model.self().clock : 0;
  const double deadline =
      limit == nullptr ? arcline::model::never : origin + nanoseconds_of(*limit);
  errno = model->wait(model.self(), word, value, deadline, code);
  return errno == 0 ? 0 : -1;
}

}  // namespace

extern "C" void arcline_model_pause() noexcept {
  if (const trap model; model) model->spend(model.self(), model->chosen().cost.pause);
}

// It is variadic, but its arguments travel as these do. They are named for a futex.
STAND_IN(long, syscall, long number, const int* word, long operation, long value,
         const timespec* limit, long fifth, long sixth) {
  const trap model;
  if (model && number == SYS_gettid) return static_cast<long>(model.self().number) + 1;
  if (model && number == SYS_futex) {
    return futex(model, word, static_cast<int>(operation), static_cast<int>(value), limit, CALLER);
  }
  return REAL(syscall)(number, word, operation, value, limit, fifth, sixth);
}

STAND_IN(pthread_t, pthread_self, void) {
  const trap model;
  return model ? model.self().number + 1 : REAL(pthread_self)();
}

STAND_IN(int, pthread_create, pthread_t* thread, const pthread_attr_t* attributes,
         void* (*work)(void*), void* argument) {
  const trap model;
  if (!model) return REAL(pthread_create)(thread, attributes, work, argument);
  *thread = model->start_thread(model.self(), [=] { work(argument); }) + 1;
  return 0;
}

STAND_IN(int, pthread_join, pthread_t thread, void** result) {
  const trap model;
  if (!model) return REAL(pthread_join)(thread, result);
  model->join(model.self(), thread - 1);
  return 0;
}

// A simulated thread is already bound to its CPU, and has no real thread to name.
STAND_IN(int, pthread_setaffinity_np, pthread_t thread, std::size_t size, const cpu_set_t* cpus) {
  return trap() ? 0 : REAL(pthread_setaffinity_np)(thread, size, cpus);
}

STAND_IN(int, pthread_setname_np, pthread_t thread, const char* name) {
  return trap() ? 0 : REAL(pthread_setname_np)(thread, name);
}

// These would block the one real thread, or share its data. None has more than three arguments.
#define REFUSED(name)                                                                        \
  STAND_IN(int, name, void* first, void* second, void* third) {                              \
    if (const trap model; model) model->fail(model.self(), "it has no stand-in for " #name); \
    return REAL(name)(first, second, third);                                                 \
  }
REFUSED(pthread_spin_lock)
REFUSED(pthread_barrier_wait)
REFUSED(pthread_setspecific)
REFUSED(sem_wait)
REFUSED(sem_timedwait)
REFUSED(pthread_rwlock_timedrdlock)
REFUSED(pthread_rwlock_timedwrlock)
REFUSED(pthread_rwlock_clockrdlock)
REFUSED(pthread_rwlock_clockwrlock)

STAND_IN(int, __cxa_thread_atexit, void (*destroy)(void*), void* object, void* library) {
  const trap model;
  if (!model) return REAL(__cxa_thread_atexit)(destroy, object, library);
  model.self().at_thread_exit.emplace_back(destroy, object);
  return 0;
}

STAND_IN(int, sched_getcpu, void) {
  const trap model;
  return model ? static_cast<int>(model.self().number) : REAL(sched_getcpu)();
}

STAND_IN(int, get_nprocs, void) {
  const trap model;
  return model ? static_cast<int>(model->chosen().cpus) : REAL(get_nprocs)();
}

STAND_IN(int, sched_getaffinity, pid_t process, std::size_t size, cpu_set_t* allowed) {
  const trap model;
  if (!model) return REAL(sched_getaffinity)(process, size, allowed);
  CPU_ZERO_S(size, allowed);
  for (std::size_t cpu = 0; cpu < model->chosen().cpus; ++cpu) CPU_SET_S(cpu, size, allowed);
  return 0;
}

STAND_IN(int, sched_yield, void) {
  const trap model;
  if (!model) return REAL(sched_yield)();
  model->spend(model.self(), model->chosen().cost.system_call);
  return 0;
}

STAND_IN(int, nanosleep, const timespec* length, timespec* left) {
  const trap model;
  if (!model) return REAL(nanosleep)(length, left);
  model->spend(model.self(), nanoseconds_of(*length) + model->chosen().cost.wake);
  return 0;
}

STAND_IN(int, clock_gettime, clockid_t clock, timespec* time) {
  const trap model;
  if (!model) return REAL(clock_gettime)(clock, time);
  model->spend(model.self(), model->chosen().cost.clock);
  constexpr std::int64_t second = 1'000'000'000;
  const auto now = static_cast<std::int64_t>(model.self().clock);
  *time = {now / second, now % second};
  return 0;
}
