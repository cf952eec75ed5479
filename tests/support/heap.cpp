#include "support/heap.hpp"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

thread_local std::uint64_t allocations = 0;
std::atomic<std::size_t> in_use{0};

#if defined(_WIN32)
// Windows cannot tell the size of an aligned block, so that is kept in front of it.
void* take(std::size_t size, std::size_t boundary) noexcept {
  void* const start = _aligned_offset_malloc(sizeof size + size, boundary, sizeof size);
  return start == nullptr ? nullptr : new (start) std::size_t(size) + 1;
}
std::size_t size_of(void* memory) noexcept { return static_cast<std::size_t*>(memory)[-1]; }
void give_back(void* memory) noexcept { _aligned_free(static_cast<std::size_t*>(memory) - 1); }
#else
void* take(std::size_t size, std::size_t boundary) noexcept {
  void* memory = nullptr;
  return posix_memalign(&memory, boundary, size) == 0 ? memory : nullptr;
}
std::size_t size_of(void* memory) noexcept { return malloc_usable_size(memory); }
void give_back(void* memory) noexcept { std::free(memory); }
#endif

void* try_allocate(std::size_t size, std::align_val_t alignment) noexcept {
  ++allocations;
  if (arcline::test::heap::shortage.strikes()) return nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), sizeof(void*));
  void* const memory = take(std::max<std::size_t>(size, 1), boundary);
  if (memory != nullptr) in_use.fetch_add(size_of(memory), std::memory_order_relaxed);
  return memory;
}

void* allocate(std::size_t size, std::align_val_t alignment) {
  void* const memory = try_allocate(size, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void release(void* memory) noexcept {
  if (memory == nullptr) return;
  in_use.fetch_sub(size_of(memory), std::memory_order_relaxed);
  give_back(memory);
}

constexpr std::align_val_t usual{alignof(std::max_align_t)};

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t size) { return allocate(size, usual); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, alignment);
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return try_allocate(size, usual);
}
void* operator new(std::size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return try_allocate(size, alignment);
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

namespace arcline::test::heap {

std::uint64_t allocations_by_this_thread() { return allocations; }
std::size_t bytes_in_use() { return in_use.load(std::memory_order_relaxed); }

}  // namespace arcline::test::heap
