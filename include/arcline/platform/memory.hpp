#pragma once

// What the system and AddressSanitizer can be told about memory.

#include <cstddef>
#include <cstdint>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#include <unistd.h>
#endif

#if defined(__SANITIZE_ADDRESS__)
#define ARCLINE_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ARCLINE_ASAN
#endif
#endif

#if defined(ARCLINE_ASAN)
#include <sanitizer/asan_interface.h>
#endif

namespace arcline::detail {

/// Lets AddressSanitizer report the use of pooled memory that is free.
inline void poison([[maybe_unused]] const void* start, [[maybe_unused]] std::size_t size) noexcept {
#if defined(ARCLINE_ASAN)
  __asan_poison_memory_region(start, size);
#endif
}

inline void unpoison([[maybe_unused]] const void* start,
                     [[maybe_unused]] std::size_t size) noexcept {
#if defined(ARCLINE_ASAN)
  __asan_unpoison_memory_region(start, size);
#endif
}

#if defined(_SC_PAGESIZE)
inline std::size_t page_size() noexcept { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
#endif

inline constexpr std::size_t huge_page_size = std::size_t{2} << 20U;  // The least that is usual.

/// Asks for huge pages, and says whether the system takes such a request.
inline bool ask_for_huge_pages([[maybe_unused]] void* start,
                               [[maybe_unused]] std::size_t size) noexcept {
#if defined(MADV_HUGEPAGE)
  return madvise(start, size, MADV_HUGEPAGE) == 0;
#else
  return false;
#endif
}

/// Asks for the pages of some memory that is about to be written: one call costs less than a fault
/// for each. Where the system refuses, they are faulted in as usual.
inline void ask_for_pages([[maybe_unused]] void* start,
                          [[maybe_unused]] std::size_t size) noexcept {
#if defined(MADV_POPULATE_WRITE)
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(start) % page_size();
  madvise(static_cast<std::byte*>(start) - into_page, into_page + size, MADV_POPULATE_WRITE);
#endif
}

/// Gives the system the pages that lie wholly within some memory of ours, where it takes such a
/// request. Their addresses stay valid, and each byte is afterwards either 0 or as it was.
inline void discard_pages_within([[maybe_unused]] void* start,
                                 [[maybe_unused]] std::size_t size) noexcept {
#if defined(__linux__)
  if (size < 4096) return;
  const std::size_t page = page_size();
  const std::size_t lead = (0 - reinterpret_cast<std::uintptr_t>(start)) % page;
  if (size < lead + page) return;
  madvise(static_cast<std::byte*>(start) + lead, (size - lead) / page * page, MADV_DONTNEED);
#endif
}

}  // namespace arcline::detail

#undef ARCLINE_ASAN
