// The calls that -fsanitize=thread puts before every load and store, and in place of every atomic.
// One real thread runs all the CPUs, so once the model has charged for it, a plain access will do.

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "model/machine.hpp"
#include "model/stand_in.hpp"

namespace {

using arcline::model::access_kind;
using arcline::model::trap;

[[gnu::always_inline]] inline void charge(const volatile void* address, std::size_t size,
                                          access_kind kind, const void* code) {
  if (const trap model; model) model->access(model.self(), address, size, kind, code);
}

template <std::unsigned_integral Word>
void store(volatile Word* word, Word value) {
  if constexpr (sizeof(Word) == sizeof(void*)) {
    if (const trap model; model) model->check_published(model.self(), value);
  }
  *word = value;
}

/// Returns the value before.
template <std::unsigned_integral Word>
Word update(volatile Word* word, const void* code, std::invocable<Word> auto next) {
  charge(word, sizeof(Word), access_kind::locked, code);
  const Word before = *word;
  store(word, static_cast<Word>(next(before)));
  return before;
}

/// Even one that fails takes the line for writing.
template <std::unsigned_integral Word>
Word compare_exchange(volatile Word* word, Word expected, Word desired, const void* code) {
  return update(word, code, [&](Word before) { return before == expected ? desired : before; });
}

template <std::unsigned_integral Word>
int compare_exchange(volatile Word* word, Word* expected, Word desired, const void* code) {
  const Word hoped = *expected;
  *expected = compare_exchange(word, hoped, desired, code);
  return *expected == hoped ? 1 : 0;
}

}  // namespace

#define PLAIN_ACCESS(prefix, bytes)                                                    \
  void prefix##read##bytes(void* at) { charge(at, bytes, access_kind::read, CALLER); } \
  void prefix##write##bytes(void* at) { charge(at, bytes, access_kind::write, CALLER); }
#define PLAIN_ACCESSES(bytes) PLAIN_ACCESS(__tsan_, bytes) PLAIN_ACCESS(__tsan_unaligned_, bytes)

#define UPDATE(bits, name, result)                                                          \
  word##bits __tsan_atomic##bits##_##name(volatile word##bits* at, word##bits value, int) { \
    return update(at, CALLER, [&]([[maybe_unused]] word##bits before) { return result; });  \
  }

#define COMPARE_EXCHANGE(bits, name, Result, Expected)                                          \
  Result __tsan_atomic##bits##_compare_exchange_##name(volatile word##bits* at, Expected hoped, \
                                                       word##bits value, int, int) {            \
    return compare_exchange(at, hoped, value, CALLER);                                          \
  }

#define ATOMICS(bits)                                                                            \
  using word##bits = std::uint##bits##_t;                                                        \
  word##bits __tsan_atomic##bits##_load(const volatile word##bits* at, int) {                    \
    charge(at, sizeof *at, access_kind::atomic_read, CALLER);                                    \
    return *at;                                                                                  \
  }                                                                                              \
  void __tsan_atomic##bits##_store(volatile word##bits* at, word##bits value, int order) {       \
    charge(at, sizeof *at,                                                                       \
           order == __ATOMIC_SEQ_CST ? access_kind::locked : access_kind::atomic_write, CALLER); \
    store(at, value);                                                                            \
  }                                                                                              \
  UPDATE(bits, exchange, value)                                                                  \
  UPDATE(bits, fetch_add, before + value)                                                        \
  UPDATE(bits, fetch_sub, before - value)                                                        \
  UPDATE(bits, fetch_and, (before & value))                                                      \
  UPDATE(bits, fetch_or, before | value)                                                         \
  UPDATE(bits, fetch_xor, before ^ value)                                                        \
  UPDATE(bits, fetch_nand, ~(before & value))                                                    \
  COMPARE_EXCHANGE(bits, val, word##bits, word##bits)                                            \
  COMPARE_EXCHANGE(bits, strong, int, word##bits*)                                               \
  COMPARE_EXCHANGE(bits, weak, int, word##bits*)

extern "C" {

void __tsan_init() {}

void __tsan_func_entry(void* return_address) {
  if (auto* const self = arcline::model::running_cpu) self->enter(return_address);
}
void __tsan_func_exit() {
  if (auto* const self = arcline::model::running_cpu) self->leave();
}

void __tsan_read_range(void* at, std::size_t size) { charge(at, size, access_kind::read, CALLER); }
void __tsan_write_range(void* at, std::size_t size) {
  charge(at, size, access_kind::write, CALLER);
}
void __tsan_vptr_read(void* at) { charge(at, sizeof at, access_kind::read, CALLER); }
void __tsan_vptr_update(void* at, void*) { charge(at, sizeof at, access_kind::write, CALLER); }

void __tsan_atomic_signal_fence(int) {}
void __tsan_atomic_thread_fence(int order) {
  const trap model;
  if (model && order == __ATOMIC_SEQ_CST) model->spend(model.self(), model->chosen().cost.atomic);
}

PLAIN_ACCESSES(1)
PLAIN_ACCESSES(2)
PLAIN_ACCESSES(4)
PLAIN_ACCESSES(8)
PLAIN_ACCESSES(16)
ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

}  // extern "C"
