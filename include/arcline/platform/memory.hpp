#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

#include <arcline/platform/scope.hpp>

#if defined(__linux__)
#include <sys/mman.h>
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

/// An array that grows without moving, so that readers need no lock. Each segment is twice the
/// last, and is touched only as it fills. One thread appends at a time, and tells readers of the
/// new size with a release store of its own.
template <class T>
  requires std::is_trivially_destructible_v<T>
class segmented_array : immovable {
 public:
  static constexpr std::size_t max_size = std::size_t{1} << 30U;

  segmented_array() = default;
  ~segmented_array() {
    for (unsigned level = 0; level < segments_.size(); ++level) {
      ::operator delete(segments_[level], alignment_for(sizeof(T) << level));
    }
  }

  T& operator[](std::size_t index) const noexcept {
    const std::size_t place = index + first_segment;
    const unsigned level = level_of(place);
    return segments_[level][place ^ (std::size_t{1} << level)];
  }

  /// For the appending thread only.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Adds a value-initialised element, or returns null when there is no memory for it.
  T* try_append() noexcept {
    if (size_ == max_size) return nullptr;
    if (const std::size_t place = size_ + first_segment; std::has_single_bit(place)) {
      const std::size_t bytes = place * sizeof(T);
      void* const memory = ::operator new(bytes, alignment_for(bytes), std::nothrow);
      if (memory == nullptr) return nullptr;
      if (bytes >= huge_segment) ask_for_huge_pages(memory, bytes);
      segments_[level_of(place)] = static_cast<T*>(memory);
    }
    return std::construct_at(&(*this)[size_++]);
  }

 private:
  static constexpr std::size_t first_segment = 4;

  /// With small pages, a fault is the slowest step of many an append. From this size on, a huge
  /// page that is only begun adds at most half to the array.
  static constexpr std::size_t huge_segment = 2 * huge_page_size;

  static std::align_val_t alignment_for(std::size_t bytes) noexcept {
    return std::align_val_t{bytes >= huge_segment ? huge_page_size : alignof(T)};
  }

  static unsigned level_of(std::size_t place) noexcept {
    return static_cast<unsigned>(std::bit_width(place | 1U)) - 1;
  }

  std::array<T*, std::bit_width(max_size)> segments_{};
  std::size_t size_ = 0;
};

}  // namespace arcline::detail

#undef ARCLINE_ASAN
