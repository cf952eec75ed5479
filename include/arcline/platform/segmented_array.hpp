#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>

#include <arcline/platform/compiler.hpp>
#include <arcline/platform/memory.hpp>
#include <arcline/platform/scope.hpp>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

namespace arcline::detail {

/// A smaller table stays on small pages: a huge one that is only begun could double its size.
inline constexpr std::size_t least_huge_table = 2 * huge_page_size;

/// A huge page makes every access quicker, but the first takes up to milliseconds.
enum class table_pages : bool { base, huge };

/// Memory for a table, or null. A large one is mapped, so that the request for huge pages ends with
/// it and the heap is left alone.
inline void* try_allocate_table(std::size_t size, std::align_val_t alignment,
                                [[maybe_unused]] table_pages pages) noexcept {
#if defined(MADV_HUGEPAGE)
  if (size >= least_huge_table) {
    void* const start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    madvise(start, size, pages == table_pages::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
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
/// last, and is touched only as it fills. One thread resizes it at a time, and tells readers of the
/// new size with a release store of its own.
///
/// Shrinking gives pages back but keeps their addresses, for a reader who knows an older size. A
/// removed element may thus turn to zeros, which must be a valid `T`.
template <class T, table_pages Pages = table_pages::huge>
  requires std::is_trivially_destructible_v<T>
class segmented_array : immovable {
 public:
  static constexpr std::size_t max_size = std::size_t{1} << 30U;

  segmented_array() = default;

  ~segmented_array() {
    for (std::size_t first = 0; first < built_; first += length_from(first)) {
      free_table(&(*this)[first], length_from(first) * sizeof(T), alignment);
    }
  }

  [[ARCLINE_ALWAYS_INLINE]] T& operator[](std::size_t index) const noexcept {
    return around((index * sizeof(T)) + (sizeof(T) / 2), leading_zeros(index | first_mask));
  }

  /// The element whose middle is so many bytes into the array, for a caller who knows how many
  /// leading zeros its index has as a number of 32 bits.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] T& around(std::size_t bytes,
                                                 std::size_t zeros) const noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an origin lies outside its segment
    return *not_null(reinterpret_cast<T*>(origins_[zeros] + bytes));
  }

  /// For the resizing thread only.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Adds an element, or returns null when there is no memory for it. It is value-initialised, or
  /// else as `shrink_to` left it.
  T* try_append() noexcept {
    if (size_ == built_ && (size_ == 0 || (size_ > first_mask && std::has_single_bit(size_)))) {
      const std::size_t bytes = length_from(size_) * sizeof(T);
      void* const memory =
          size_ == max_size ? nullptr : try_allocate_table(bytes, alignment, Pages);
      if (memory == nullptr) return nullptr;
      const std::uintptr_t origin =
          reinterpret_cast<std::uintptr_t>(memory) - (size_ * sizeof(T)) - (sizeof(T) / 2);
      for (std::size_t at = leading_zeros(size_ | first_mask); at <= leading_zeros(size_); ++at) {
        origins_[at] = origin;
      }
    }
    T* const added = &(*this)[size_];
    if (size_ != 0 && size_ % stride == 0) ask_for_pages(added, stride * sizeof(T));
    if (size_++ < built_) return added;
    ++built_;
    return std::construct_at(added);
  }

  void shrink_to(std::size_t size) noexcept {
    const std::size_t next_stride = std::max(stride, (size + stride - 1) / stride * stride);
    for (std::size_t first = next_stride; first < size_; first += length_from(first)) {
      discard_pages_within(&(*this)[first], length_from(first) * sizeof(T));
    }
    size_ = size;
  }

 private:
  /// The first segment has four elements, and each later one begins at a power of two.
  static constexpr std::size_t first_mask = 3;
  /// A power of two, so that it never crosses the end of a segment. It is 64 KiB of buckets.
  static constexpr std::size_t stride = 1024;
  static constexpr std::align_val_t alignment{alignof(T)};

  [[ARCLINE_ALWAYS_INLINE]] static std::size_t leading_zeros(std::size_t index) noexcept {
    return static_cast<unsigned>(std::countl_zero(static_cast<std::uint32_t>(index)));
  }

  /// To the end of the segment.
  static std::size_t length_from(std::size_t index) noexcept {
    return std::bit_ceil((index | first_mask) + 1) - index;
  }

  /// Half an element before where element 0 would be, if each segment reached back that far. It
  /// saves a step in each access.
  std::array<std::uintptr_t, 33> origins_{};
  std::size_t size_ = 0;
  std::size_t built_ = 0;  ///< The greatest size so far.
};

}  // namespace arcline::detail
