#pragma once

// Memory straight from the kernel.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <new>
#include <span>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/memory.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

inline std::size_t page_size() noexcept { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

/// Private pages, which take no memory until they are touched.
class page_mapping : immovable {
 public:
  explicit page_mapping(std::size_t size) : size_(size) {
    void* const start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) raise(std::bad_alloc());
    start_ = static_cast<std::byte*>(start);
#if defined(MADV_NOHUGEPAGE)
    // A huge page that is partly given back stays resident, and the kernel may fill it in again.
    madvise(start, size, MADV_NOHUGEPAGE);
#endif
  }

  ~page_mapping() {
    unpoison(start_, size_);
    munmap(start_, size_);
  }

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return {start_, size_}; }

 private:
  std::byte* start_ = nullptr;
  std::size_t size_;
};

/// Gives pages back to the kernel, and keeps their addresses. Each system call interrupts every
/// CPU that runs one of our threads, so it passes many ranges at once where it can.
class page_discarder {
 public:
  using range = std::span<std::byte>;

  struct outcome {
    std::size_t ranges = 0;  ///< From the front of those given.
    std::size_t calls = 0;
  };

  explicit page_discarder(bool try_vectors = true) noexcept : takes_vectors_(try_vectors) {}

  /// The ranges are whole pages. It stops at one that is refused, as locked memory is.
  outcome discard(std::span<const range> ranges, std::size_t max_calls) noexcept {
    outcome done;
    for (; done.ranges < ranges.size() && done.calls < max_calls; ++done.calls) {
      const std::span<const range> rest = ranges.subspan(done.ranges);
      std::size_t count = takes_vectors_ ? discard_many(rest) : 0;
      if (count == 0) {
        if (madvise(rest.front().data(), rest.front().size(), MADV_DONTNEED) != 0) break;
        takes_vectors_ = false;
        count = 1;
      }
      done.ranges += count;
    }
    return done;
  }

 private:
  /// Linux 6.15 and later take this. Others refuse it, and change nothing.
  static std::size_t discard_many([[maybe_unused]] std::span<const range> ranges) noexcept {
    std::size_t count = 0;
#if defined(SYS_process_madvise)
    constexpr int pidfd_self = -10000;
    std::array<iovec, 1024> vector;
    ranges = ranges.first(std::min(ranges.size(), vector.size()));
    std::ranges::transform(ranges, vector.begin(),
                           [](range each) { return iovec{each.data(), each.size()}; });
    // It may do only some of the ranges, and says so in bytes.
    long bytes =
        syscall(SYS_process_madvise, pidfd_self, vector.data(), ranges.size(), MADV_DONTNEED, 0U);
    while (count < ranges.size() && (bytes -= std::ssize(ranges[count])) >= 0) ++count;
#endif
    return count;
  }

  bool takes_vectors_;
};

}  // namespace arcline::detail
