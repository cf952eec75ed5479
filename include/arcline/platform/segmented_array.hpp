#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

#include <arcline/platform/memory.hpp>
#include <arcline/platform/scope.hpp>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

namespace arcline::detail {

/// A smaller table stays on small pages: a huge one that is only begun could double its size.
inline constexpr std::size_t least_huge_table = 2 * huge_page_size;

/// Memory for a table, or null. With small pages, faults are the slowest steps of filling a large
/// one. It is mapped, so that the request for huge pages ends with it and the heap is left alone.
inline void* try_allocate_table(std::size_t size, std::align_val_t alignment) noexcept {
#if defined(MADV_HUGEPAGE)
  if (size >= least_huge_table) {
    void* const start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    ask_for_huge_pages(start, size);
    return start;
  }
#endif
  return ::operator new(size, alignment, std::nothrow);
}

inline void free_table(void* start, [[maybe_unused]] std::size_t size,
                       std::align_val_t alignment) noexcept {
#if defined(MADV_HUGEPAGE)
  if (size >= least_huge_table) {
    if (start != nullptr) munmap(start, size);
    return;
  }
#endif
  ::operator delete(start, alignment);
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
      free_table(segments_[level], sizeof(T) << level, alignment);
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
      void* const memory = try_allocate_table(place * sizeof(T), alignment);
      if (memory == nullptr) return nullptr;
      segments_[level_of(place)] = static_cast<T*>(memory);
    }
    if ((size_ + first_segment) % stride == 0) ask_for_pages(&(*this)[size_], stride * sizeof(T));
    return std::construct_at(&(*this)[size_++]);
  }

 private:
  static constexpr std::size_t first_segment = 4;
  /// A power of two, so that it never crosses the end of a segment. It is 64 KiB of buckets.
  static constexpr std::size_t stride = 1024;
  static constexpr std::align_val_t alignment{alignof(T)};

  static unsigned level_of(std::size_t place) noexcept {
    return static_cast<unsigned>(std::bit_width(place | 1U)) - 1;
  }

  std::array<T*, std::bit_width(max_size)> segments_{};
  std::size_t size_ = 0;
};

}  // namespace arcline::detail
