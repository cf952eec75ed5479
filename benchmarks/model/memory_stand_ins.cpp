// Allocation, which takes no time, and copies, which use each line as a load or a store would.

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "model/machine.hpp"
#include "model/stand_in.hpp"

using arcline::model::access_kind;
using arcline::model::heap;
using arcline::model::trap;

namespace {

/// Puts a return address on the running CPU's list of calls, for a scope.
class visible_call {
 public:
  explicit visible_call(const void* code) noexcept : self_(arcline::model::running_cpu) {
    if (self_ != nullptr) self_->enter(code);
  }
  ~visible_call() {
    if (self_ != nullptr) self_->leave();
  }
  visible_call(const visible_call&) = delete;
  visible_call& operator=(const visible_call&) = delete;

 private:
  arcline::model::cpu* self_;
};

void* allocate(const trap& model, std::size_t size, std::size_t alignment, const void* code) {
  return model->memory().allocate(model.self().number, size, alignment,
                                  model.self().chain_from(code));
}

[[gnu::always_inline]] inline void charge_copy(const void* to, access_kind kind, const void* from,
                                               std::size_t size, const void* code) {
  const trap model;
  if (!model) return;
  if (from != nullptr) model->access(model.self(), from, size, access_kind::read, code);
  model->access(model.self(), to, size, kind, code);
}

}  // namespace

STAND_IN(void*, malloc, std::size_t size) {
  const trap model;
  return model ? allocate(model, size, 1, CALLER) : REAL(malloc)(size);
}

STAND_IN(void*, aligned_alloc, std::size_t alignment, std::size_t size) {
  const trap model;
  return model ? allocate(model, size, alignment, CALLER) : REAL(aligned_alloc)(alignment, size);
}

STAND_IN(int, posix_memalign, void** memory, std::size_t alignment, std::size_t size) {
  const trap model;
  if (!model) return REAL(posix_memalign)(memory, alignment, size);
  *memory = allocate(model, size, alignment, CALLER);
  return *memory == nullptr ? ENOMEM : 0;
}

STAND_IN(void*, calloc, std::size_t count, std::size_t each) {
  const trap model;
  std::size_t size = 0;
  if (!model || __builtin_mul_overflow(count, each, &size)) return REAL(calloc)(count, each);
  void* const memory = allocate(model, size, 1, CALLER);
  return memory == nullptr ? nullptr : std::memset(memory, 0, size);
}

STAND_IN(void, free, void* memory) {
  const trap model;
  if (!heap::owns(memory)) {
    REAL(free)(memory);
  } else if (model) {
    model->deallocate(model.self(), memory);
  }
}

STAND_IN(void*, realloc, void* memory, std::size_t size) {
  if (memory != nullptr && !heap::owns(memory)) return REAL(realloc)(memory, size);
  void* const moved = __wrap_malloc(size);
  if (moved == nullptr || memory == nullptr) return moved;
  std::memcpy(moved, memory, std::min(size, heap::size_of(memory)));
  __wrap_free(memory);
  return moved;
}

// The forms of operator new. They are not instrumented, and so would hide their callers.
STAND_IN(void*, _Znwm, std::size_t size) {
  const visible_call call(CALLER);
  return REAL(_Znwm)(size);
}

STAND_IN(void*, _Znam, std::size_t size) {
  const visible_call call(CALLER);
  return REAL(_Znam)(size);
}

STAND_IN(void*, _ZnwmSt11align_val_t, std::size_t size, std::size_t alignment) {
  const visible_call call(CALLER);
  return REAL(_ZnwmSt11align_val_t)(size, alignment);
}

STAND_IN(void*, memmove, void* to, const void* from, std::size_t size) {
  charge_copy(to, access_kind::write, from, size, CALLER);
  return REAL(memmove)(to, from, size);
}

STAND_IN(void*, memcpy, void* to, const void* from, std::size_t size) {
  charge_copy(to, access_kind::write, from, size, CALLER);
  return REAL(memcpy)(to, from, size);
}

STAND_IN(void*, memset, void* to, int value, std::size_t size) {
  charge_copy(to, access_kind::write, nullptr, size, CALLER);
  return REAL(memset)(to, value, size);
}

STAND_IN(int, memcmp, const void* one, const void* other, std::size_t size) {
  charge_copy(one, access_kind::read, other, size, CALLER);
  return REAL(memcmp)(one, other, size);
}

// What clang calls in their place.
extern "C" {
[[gnu::alias("__wrap_memmove")]] void* __tsan_memmove(void*, const void*, std::size_t);
[[gnu::alias("__wrap_memcpy")]] void* __tsan_memcpy(void*, const void*, std::size_t);
[[gnu::alias("__wrap_memset")]] void* __tsan_memset(void*, int, std::size_t);
}
