#pragma once

// Memory straight from the kernel.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <span>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/platform/memory.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline {

/// What a child of `fork` gets of some buffers.
enum class inheritance : std::uint8_t {
  zero,  ///< Memory at the same addresses, filled with zeros.
  copy,  ///< A copy. The parent must not fork while direct I/O is using any of the buffers.
  none,  ///< Nothing: it faults if it touches them.
};

}  // namespace arcline

namespace arcline::detail {

inline void check(inheritance inherit) {
  require(inherit <= inheritance::none, "inherit is not an inheritance");
}

/// Private pages, which take no memory until they are touched.
class page_mapping : immovable {
 public:
  explicit page_mapping(std::size_t size, inheritance inherit = inheritance::zero) : size_(size) {
    void* const start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) raise(std::bad_alloc());
    start_ = static_cast<std::byte*>(start);
    use_small_pages();
    if (inherit != inheritance::copy) keep_from_children(inherit);
  }

  ~page_mapping() {
    // A child that did not inherit these addresses may have put something else there.
    if (sole_process_ && *sole_process_ != this_process()) return;
    unpoison(start_, size_);
    munmap(start_, size_);
  }

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return {start_, size_}; }

  /// Where the system allows it. Call `use_small_pages` before any part is given back.
  void use_huge_pages() noexcept { is_huge_ = ask_for_huge_pages(start_, size_); }

  /// A huge page that is partly given back stays in memory until the system runs short, and the
  /// kernel may fill it in again. Calling a part of one cold makes the kernel split it now.
  void use_small_pages() noexcept {
#if defined(MADV_NOHUGEPAGE)
    madvise(start_, size_, MADV_NOHUGEPAGE);
#endif
#if defined(MADV_COLD)
    for (std::size_t at = 0; is_huge_ && at < size_; at += huge_page_size) {
      madvise(start_ + at, page_size(), MADV_COLD);
    }
#endif
    is_huge_ = false;
  }

  [[nodiscard]] bool has_huge_pages() const noexcept { return is_huge_; }

 private:
  /// A page that a child shares is copied at the parent's next write to any part of it. A direct
  /// read that is in flight then fills the old page, and the parent never sees those bytes.
  void keep_from_children([[maybe_unused]] inheritance inherit) noexcept {
#if defined(MADV_WIPEONFORK)
    if (inherit == inheritance::zero && madvise(start_, size_, MADV_WIPEONFORK) == 0) return;
#endif
    if (madvise(start_, size_, MADV_DONTFORK) == 0) sole_process_ = this_process();
  }

  std::byte* start_ = nullptr;
  std::size_t size_;
  bool is_huge_ = false;
  std::optional<int> sole_process_;  ///< Empty if children have the addresses too.
};

using page_range = std::span<std::byte>;

/// Linux 6.15 and later take this. Others refuse it, and change nothing.
inline std::size_t discard_many([[maybe_unused]] std::span<const page_range> ranges) noexcept {
  std::size_t count = 0;
#if defined(SYS_process_madvise)
  constexpr int pidfd_self = -10000;
  std::array<iovec, 1024> vector{};
  ranges = ranges.first(std::min(ranges.size(), vector.size()));
  std::ranges::transform(ranges, vector.begin(),
                         [](page_range each) { return iovec{each.data(), each.size()}; });
  // It may do only some of the ranges, and says so in bytes.
  long bytes =
      syscall(SYS_process_madvise, pidfd_self, vector.data(), ranges.size(), MADV_DONTNEED, 0U);
  while (count < ranges.size() && (bytes -= std::ssize(ranges[count])) >= 0) ++count;
#endif
  return count;
}

/// Gives pages back to the kernel, and keeps their addresses. Each system call interrupts every
/// CPU that runs one of our threads, so it passes many ranges at once where it can.
///
/// Empties each range that it has discarded, and returns how many calls that took. The ranges are
/// whole pages. One that is refused, as locked memory is, is left as it was.
inline std::size_t discard_pages(std::span<page_range> ranges, std::size_t max_calls,
                                 bool try_vectors = true) noexcept {
  std::size_t calls = 0;
  for (; !ranges.empty() && calls < max_calls; ++calls) {
    const std::size_t count = try_vectors ? discard_many(ranges) : 0;
    if (count != 0) {
      std::ranges::fill(ranges.first(count), page_range());
    } else if (madvise(ranges.front().data(), ranges.front().size(), MADV_DONTNEED) == 0) {
      ranges.front() = {};
      try_vectors = false;
    }
    ranges = ranges.subspan(std::max<std::size_t>(count, 1));
  }
  return calls;
}

}  // namespace arcline::detail
