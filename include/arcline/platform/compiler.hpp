#pragma once

// What compilers spell differently. The attributes go inside [[ ]], which may be left empty.

#if !defined(__GNUC__)
#include <intrin.h>
#endif

#if defined(__GNUC__) || defined(__clang__)
#define ARCLINE_ALWAYS_INLINE gnu::always_inline
#define ARCLINE_NOINLINE gnu::noinline
#define ARCLINE_FLATTEN gnu::flatten
#define ARCLINE_COLD gnu::cold
#define ARCLINE_UNROLL _Pragma("GCC unroll 8")
#else
#define ARCLINE_ALWAYS_INLINE msvc::forceinline
#define ARCLINE_NOINLINE msvc::noinline
#define ARCLINE_FLATTEN
#define ARCLINE_COLD
#define ARCLINE_UNROLL
#endif

#if defined(_MSC_VER)
#define ARCLINE_NO_UNIQUE_ADDRESS msvc::no_unique_address
#else
#define ARCLINE_NO_UNIQUE_ADDRESS no_unique_address
#endif

// For a function whose static object all shared libraries must share. Each DLL has its own.
#if defined(_WIN32)
#define ARCLINE_VISIBLE
#else
#define ARCLINE_VISIBLE gnu::visibility("default")
#endif

namespace arcline::detail {

/// Tells the optimiser what it cannot work out, so that it leaves out the tests for null.
template <class T>
[[ARCLINE_ALWAYS_INLINE]] inline T* not_null(T* pointer) noexcept {
#if defined(__GNUC__)
  if (pointer == nullptr) __builtin_unreachable();
#else
  __assume(pointer != nullptr);
#endif
  return pointer;
}

/// For each turn of a loop that waits for another CPU.
inline void pause_cpu() noexcept {
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
  __builtin_ia32_pause();
#elif defined(__GNUC__) && defined(__aarch64__)
  __asm__ volatile("isb");
#elif defined(_M_ARM64)
  __yield();
#elif defined(_M_X64) || defined(_M_IX86)
  _mm_pause();
#endif
}

/// These two start to fetch a line. The address need not be valid.
[[ARCLINE_ALWAYS_INLINE]] inline void prefetch_to_read(
    [[maybe_unused]] const void* address) noexcept {
#if defined(__GNUC__)
  __builtin_prefetch(address, 0);
#elif defined(_M_ARM64)
  __prefetch(const_cast<void*>(address));
#elif defined(_M_X64) || defined(_M_IX86)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#endif
}

[[ARCLINE_ALWAYS_INLINE]] inline void prefetch_to_write(const void* address) noexcept {
#if defined(__GNUC__) && defined(__x86_64__)
  // Unless the build names a CPU, the builtin only fetches for reading, and the write still waits.
  __asm__ volatile("prefetchw (%0)" : : "r"(address));
#elif defined(__GNUC__)
  __builtin_prefetch(address, 1);
#else
  prefetch_to_read(address);
#endif
}

}  // namespace arcline::detail
