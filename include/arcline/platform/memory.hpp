#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

#include <arcline/platform/scope.hpp>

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
    for (T* segment : segments_) ::operator delete(segment, std::align_val_t{alignof(T)});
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
      void* memory = ::operator new(place * sizeof(T), std::align_val_t{alignof(T)}, std::nothrow);
      if (memory == nullptr) return nullptr;
      segments_[level_of(place)] = static_cast<T*>(memory);
    }
    return std::construct_at(&(*this)[size_++]);
  }

 private:
  static constexpr std::size_t first_segment = 4;

  static unsigned level_of(std::size_t place) noexcept {
    return static_cast<unsigned>(std::bit_width(place | 1U)) - 1;
  }

  std::array<T*, std::bit_width(max_size)> segments_{};
  std::size_t size_ = 0;
};

}  // namespace arcline::detail

#undef ARCLINE_ASAN
