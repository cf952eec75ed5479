// The C library's locks, rebuilt on the model's futex and in the locks' own bytes, so that they
// share lines with their neighbours as the real ones do.

#include <pthread.h>

#include <cerrno>
#include <climits>
#include <concepts>
#include <ctime>

#include "model/machine.hpp"
#include "model/stand_in.hpp"

using arcline::model::access_kind;
using arcline::model::nanoseconds_of;
using arcline::model::never;
using arcline::model::trap;

namespace {

/// A word that the workload's CPU changes atomically, and sleeps on.
class futex_word {
 public:
  futex_word(const trap& model, void* word, const void* code)
      : model_(&model), word_(static_cast<int*>(word)), code_(code) {}

  /// Returns the value before.
  int update(std::invocable<int> auto next) {
    (*model_)->access(model_->self(), word_, sizeof *word_, access_kind::locked, code_);
    const int before = *word_;
    *word_ = next(before);
    return before;
  }
  int exchange(int value) {
    return update([&](int /*before*/) { return value; });
  }
  int load() {
    (*model_)->access(model_->self(), word_, sizeof *word_, access_kind::atomic_read, code_);
    return *word_;
  }

  /// False if the deadline came first.
  bool wait(int expected, double deadline = never) {
    return (*model_)->wait(model_->self(), word_, expected, deadline, code_) != ETIMEDOUT;
  }
  void wake(int most) { (*model_)->wake(model_->self(), word_, most); }

 private:
  const trap* model_;
  int* word_;
  const void* code_;
};

/// As in glibc: it does not spin, and an unlock calls the kernel if anybody may be asleep.
class mutex {
 public:
  mutex(const trap& model, pthread_mutex_t* real, const void* code)
      : word_(model, &real->__data.__lock, code),
        real_(real),
        thread_(static_cast<int>(model.self().number) + 1) {}

  /// Gives 0, or `failure` if the deadline comes first. With a deadline of 0 it only tries.
  int lock(double deadline = never, int failure = ETIMEDOUT) {
    const bool again =
        real_->__data.__kind == PTHREAD_MUTEX_RECURSIVE && real_->__data.__owner == thread_;
    if (!again && word_.update([](int state) { return state == free ? held : state; }) != free) {
      if (deadline == 0) return failure;
      while (word_.exchange(awaited) != free) {
        if (!word_.wait(awaited, deadline)) return failure;
      }
    }
    real_->__data.__owner = thread_;
    ++real_->__data.__count;
    return 0;
  }

  int unlock() {
    unsigned& depth = real_->__data.__count;
    if (depth > 0) --depth;
    if (depth > 0) return 0;
    real_->__data.__owner = 0;
    if (word_.exchange(free) == awaited) word_.wake(1);
    return 0;
  }

 private:
  static constexpr int free = 0;
  static constexpr int held = 1;
  static constexpr int awaited = 2;

  futex_word word_;
  pthread_mutex_t* real_;
  int thread_;
};

/// Readers go first, as by glibc's default.
class shared_mutex {
 public:
  static constexpr int writer = 1 << 29;
  static constexpr int reader = 1;

  shared_mutex(const trap& model, pthread_rwlock_t* real, const void* code)
      : word_(model, real, code) {}

  int lock(int role, bool waits) {
    const int blockers = role == writer ? ~awaited : writer;
    for (;;) {
      const int before = word_.update([&](int state) {
        if ((state & blockers) == 0) return state + role;
        return waits ? state | awaited : state;
      });
      if ((before & blockers) == 0) return 0;
      if (!waits) return EBUSY;
      word_.wait(before | awaited);
    }
  }

  int unlock() {
    const auto is_last = [](int state) { return (state & writer) != 0 || (state & ~awaited) == 1; };
    const int before = word_.update([&](int state) { return is_last(state) ? 0 : state - reader; });
    if (is_last(before) && (before & awaited) != 0) word_.wake(INT_MAX);
    return 0;
  }

 private:
  static constexpr int awaited = 1 << 30;

  futex_word word_;
};

/// The low bits count the waiters, so that a signal to nobody only reads. The rest count signals.
class condition {
 public:
  condition(const trap& model, pthread_cond_t* real, const void* code) : word_(model, real, code) {}

  int wait(mutex held, double deadline) {
    int state = word_.update([](int before) { return before + 1; }) + 1;
    const int signals = state / one_signal;
    held.unlock();
    bool in_time = true;
    while (in_time && state / one_signal == signals) {
      in_time = word_.wait(state, deadline);
      state = word_.load();
    }
    word_.update([](int before) { return before - 1; });
    held.lock();
    return in_time ? 0 : ETIMEDOUT;
  }

  int signal(int most) {
    if (word_.load() % one_signal == 0) return 0;
    word_.update([](int before) { return (before + one_signal) % (1 << 30); });
    word_.wake(most);
    return 0;
  }

 private:
  static constexpr int one_signal = 2 * arcline::model::max_cpus;

  futex_word word_;
};

}  // namespace

#define ON_MODEL(Lock, name, call, ...) \
  const trap model;                     \
  return model ? Lock(model, real, CALLER).call : REAL(name)(__VA_ARGS__)

STAND_IN(int, pthread_mutex_lock, pthread_mutex_t* real) {
  ON_MODEL(mutex, pthread_mutex_lock, lock(), real);
}
STAND_IN(int, pthread_mutex_trylock, pthread_mutex_t* real) {
  ON_MODEL(mutex, pthread_mutex_trylock, lock(0, EBUSY), real);
}
STAND_IN(int, pthread_mutex_timedlock, pthread_mutex_t* real, const timespec* end) {
  ON_MODEL(mutex, pthread_mutex_timedlock, lock(nanoseconds_of(*end)), real, end);
}
STAND_IN(int, pthread_mutex_clocklock, pthread_mutex_t* real, clockid_t clock,
         const timespec* end) {
  ON_MODEL(mutex, pthread_mutex_clocklock, lock(nanoseconds_of(*end)), real, clock, end);
}
STAND_IN(int, pthread_mutex_unlock, pthread_mutex_t* real) {
  ON_MODEL(mutex, pthread_mutex_unlock, unlock(), real);
}

STAND_IN(int, pthread_rwlock_rdlock, pthread_rwlock_t* real) {
  ON_MODEL(shared_mutex, pthread_rwlock_rdlock, lock(shared_mutex::reader, true), real);
}
STAND_IN(int, pthread_rwlock_tryrdlock, pthread_rwlock_t* real) {
  ON_MODEL(shared_mutex, pthread_rwlock_tryrdlock, lock(shared_mutex::reader, false), real);
}
STAND_IN(int, pthread_rwlock_wrlock, pthread_rwlock_t* real) {
  ON_MODEL(shared_mutex, pthread_rwlock_wrlock, lock(shared_mutex::writer, true), real);
}
STAND_IN(int, pthread_rwlock_trywrlock, pthread_rwlock_t* real) {
  ON_MODEL(shared_mutex, pthread_rwlock_trywrlock, lock(shared_mutex::writer, false), real);
}
STAND_IN(int, pthread_rwlock_unlock, pthread_rwlock_t* real) {
  ON_MODEL(shared_mutex, pthread_rwlock_unlock, unlock(), real);
}

STAND_IN(int, pthread_cond_wait, pthread_cond_t* real, pthread_mutex_t* held) {
  ON_MODEL(condition, pthread_cond_wait, wait({model, held, CALLER}, never), real, held);
}
STAND_IN(int, pthread_cond_timedwait, pthread_cond_t* real, pthread_mutex_t* held,
         const timespec* end) {
  ON_MODEL(condition, pthread_cond_timedwait, wait({model, held, CALLER}, nanoseconds_of(*end)),
           real, held, end);
}
STAND_IN(int, pthread_cond_clockwait, pthread_cond_t* real, pthread_mutex_t* held, clockid_t clock,
         const timespec* end) {
  ON_MODEL(condition, pthread_cond_clockwait, wait({model, held, CALLER}, nanoseconds_of(*end)),
           real, held, clock, end);
}
STAND_IN(int, pthread_cond_signal, pthread_cond_t* real) {
  ON_MODEL(condition, pthread_cond_signal, signal(1), real);
}
STAND_IN(int, pthread_cond_broadcast, pthread_cond_t* real) {
  ON_MODEL(condition, pthread_cond_broadcast, signal(INT_MAX), real);
}

// `initialise` is the workload's, so it runs outside a trap.
STAND_IN(int, pthread_once, pthread_once_t* real, void (*initialise)()) {
  constexpr int fresh = 0;
  constexpr int running = 1;
  constexpr int done = 2;  // As glibc has it, for callers outside the model.
  const void* const code = CALLER;
  if (const trap model; model) {
    futex_word word(model, real, code);
    while (word.load() != done &&
           word.update([](int state) { return state == fresh ? running : state; }) != fresh) {
      word.wait(running);
    }
    if (*real == done) return 0;
  } else {
    return REAL(pthread_once)(real, initialise);
  }
  int outcome = fresh;
  const arcline::detail::on_exit announce([&] {
    const trap model;
    futex_word word(model, real, code);
    word.exchange(outcome);
    word.wake(INT_MAX);
  });
  initialise();
  outcome = done;
  return 0;
}
