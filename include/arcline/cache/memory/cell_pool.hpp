#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include <arcline/cache/memory/cell_depot.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/memory.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// A striped free list of equal cells, with none of malloc's headers between them. Each stripe
/// keeps a few, and trades batches with the depot. A free cell is left as it is, but for its first
/// word; or else it becomes all zeros.
///
/// Locking: a stripe's lock, then the depot's.
class cell_pool {
 public:
  static constexpr std::size_t max_batch = cell_depot::max_batch;

  /// `cell_size` is a multiple of `alignment`, and both are at least a pointer's.
  cell_pool(std::size_t cell_size, std::size_t alignment,
            late_readers readers = late_readers::none) noexcept
      : depot_(cell_size, alignment, readers) {}

  [[nodiscard, ARCLINE_NOINLINE]] void* allocate() {
    stripes_.build();
    stripe& local = stripes_.local();
    const guard lock(local.lock, lock_name);
    if (local.top == nullptr) {
      std::array<void*, max_batch> cells;
      for (std::size_t count = depot_.take(std::span(cells).first(depot_.batch())); count > 0;
           --count) {
        local.push(cells[count - 1]);
      }
    }
    return take(local);
  }

  /// The usual case of `allocate`, which calls nothing. Else null.
  [[nodiscard]] void* try_allocate() noexcept {
    if (!stripes_.is_built()) return nullptr;
    stripe& local = stripes_.of(unchecked_thread_hints());
    const guard lock(std::try_to_lock, local.lock, lock_name);
    return lock && local.top != nullptr ? take(local) : nullptr;
  }

  void deallocate(void* cell) noexcept { deallocate_all({&cell, 1}); }

  /// It overwrites the elements of `cells`, of which there are at most `max_batch`.
  void deallocate_all(std::span<void*> cells) noexcept {
    std::size_t surplus = 0;
    {
      stripe& local = stripes_.local();
      const guard lock(local.lock, lock_name);
      const std::uintptr_t limit = local.size < 2 * depot_.batch() ? depot_.highest_taken() : 0;
      for (void* const cell : cells) {
        if (depot_.readers() == late_readers::none) {
          poison(static_cast<link*>(cell) + 1, depot_.cell_size() - sizeof(link));
        }
        if (reinterpret_cast<std::uintptr_t>(cell) <= limit) [[likely]] {
          local.push(cell);
        } else {
          cells[surplus++] = cell;
        }
      }
    }
    if (surplus != 0) depot_.give_back(cells.first(surplus));
  }

  /// Gives free memory back to the system.
  [[ARCLINE_NOINLINE, ARCLINE_COLD]] void trim() noexcept {
    stripes_.for_each([&](stripe& each) {
      std::array<void*, 3 * max_batch> cells;
      std::size_t count = 0;
      for (const guard lock(each.lock, lock_name); each.size > 0;) cells[count++] = each.pop();
      if (count != 0) depot_.give_back(std::span(cells).first(count));
    });
    depot_.trim();
  }

  [[nodiscard]] std::size_t bytes_held() noexcept { return depot_.bytes_held(); }

 private:
  static constexpr const char* lock_name = "cache.memory";

  /// Atomic for late readers. Release: one who sees a link sees why the cell was freed.
  using link = std::atomic<void*>;

  struct stripe {
    void push(void* cell) noexcept {
      static_cast<link*>(cell)->store(top, std::memory_order_release);
      top = cell;
      ++size;
    }

    /// Relaxed: the lock orders it.
    void* pop() noexcept {
      void* const cell = top;
      top = static_cast<link*>(cell)->load(std::memory_order_relaxed);
      --size;
      return cell;
    }

    spinlock lock;
    void* top = nullptr;
    std::size_t size = 0;
  };

  void* take(stripe& locked) const noexcept {
    void* const cell = locked.pop();
    unpoison(cell, depot_.cell_size());
    return cell;
  }

  striped<stripe> stripes_{built_later};
  cell_depot depot_;
};

}  // namespace arcline::detail
