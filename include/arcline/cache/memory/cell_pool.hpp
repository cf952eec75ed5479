#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include <arcline/platform/memory.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// Memory for entries: cells of one size, with none of malloc's headers between them. Each stripe
/// keeps a few free cells, and trades batches with a shared depot.
///
/// Locking: a stripe's lock, then the depot's.
class cell_pool : immovable {
 public:
  /// `cell_size` is a multiple of `alignment`, and both are at least a pointer's.
  cell_pool(std::size_t cell_size, std::size_t alignment)
      : cell_size_(cell_size),
        alignment_(std::max(alignment, fetch_size)),
        batch_(std::clamp<std::size_t>(batch_bytes / cell_size, 1, max_batch)) {}

  ~cell_pool() {
    for (const chunk& owned : depot_.chunks) release(owned);
  }

  [[nodiscard]] void* allocate() {
    stripe& local = stripes_.local();
    const guard lock(local.lock, lock_name);
    if (local.free.size == 0) refill(local.free);
    void* const cell = local.free.pop();
    unpoison(cell, cell_size_);
    return cell;
  }

  void deallocate(void* cell) noexcept { deallocate_all({&cell, 1}); }

  void deallocate_all(std::span<void* const> cells) noexcept {
    stripe& local = stripes_.local();
    const guard lock(local.lock, lock_name);
    for (void* const cell : cells) {
      poison(static_cast<std::byte*>(cell) + sizeof(free_cell), cell_size_ - sizeof(free_cell));
      local.free.push(cell);
    }
    if (local.free.size > 3 * batch_) {
      const guard depot_lock(depot_.lock, lock_name);
      local.free.move_to(depot_.free, local.free.size - (2 * batch_));
    }
  }

  /// Gives back the chunks whose cells are all free, once enough are free to be worth the search.
  void trim() noexcept {
    stripes_.for_each([&](stripe& each) {
      const guard lock(each.lock, lock_name);
      const guard depot_lock(depot_.lock, lock_name);
      each.free.move_to(depot_.free, each.free.size);
    });
    const guard lock(depot_.lock, lock_name);
    depot_.free_after_trim = std::min(depot_.free_after_trim, depot_.free.size);
    if (depot_.free.size == depot_.cells ||
        depot_.free.size - depot_.free_after_trim > depot_.cells / 8) {
      release_free_chunks();
    }
  }

  [[nodiscard]] std::size_t bytes_held() noexcept {
    const guard lock(depot_.lock, lock_name);
    return depot_.cells * cell_size_;
  }

 private:
  static constexpr const char* lock_name = "cache.memory";
  static constexpr std::size_t max_batch = 64;
  static constexpr std::size_t batch_bytes = std::size_t{16} << 10U;
  static constexpr std::size_t max_chunk_bytes = std::size_t{256} << 10U;

  struct free_cell {
    free_cell* next;
  };

  struct free_stack {
    void push(void* cell) noexcept {
      top = ::new (cell) free_cell{top};
      ++size;
    }
    void* pop() noexcept {
      --size;
      return std::exchange(top, top->next);
    }
    void move_to(free_stack& other, std::size_t count) noexcept {
      for (; count > 0 && size > 0; --count) other.push(pop());
    }

    free_cell* top = nullptr;
    std::size_t size = 0;
  };

  struct stripe {
    spinlock lock;
    free_stack free;
  };

  struct chunk {
    std::byte* start = nullptr;
    std::size_t cells = 0;
    std::size_t free_cells = 0;  ///< Meaningful only during a trim.
  };

  struct alignas(cache_line_size) depot {
    spinlock lock;
    free_stack free;
    std::vector<chunk> chunks;
    std::size_t cells = 0;
    std::size_t free_after_trim = 0;
  };

  [[gnu::noinline]] void refill(free_stack& empty) {
    const guard lock(depot_.lock, lock_name);
    if (depot_.free.size == 0) add_chunk();
    depot_.free.move_to(empty, batch_);
  }

  /// Chunks grow with the pool, so that a small cache stays small.
  void add_chunk() {
    const std::size_t most = std::max<std::size_t>(1, max_chunk_bytes / cell_size_);
    const std::size_t cells = std::min(most, std::max(batch_, depot_.cells / 8));
    chunk& added = depot_.chunks.emplace_back();
    rollback forget([&] { depot_.chunks.pop_back(); });
    added.start =
        static_cast<std::byte*>(::operator new(cells * cell_size_, std::align_val_t{alignment_}));
    forget.keep();
    added.cells = cells;
    depot_.cells += cells;
    for (std::size_t cell = 0; cell < cells; ++cell) {
      depot_.free.push(added.start + (cell * cell_size_));
    }
  }

  void release_free_chunks() noexcept {
    std::vector<chunk>& chunks = depot_.chunks;
    const auto is_free = [](const chunk& each) { return each.free_cells == each.cells; };
    const auto chunk_of = [&](void* cell) -> chunk& {
      return *std::prev(std::ranges::upper_bound(chunks, static_cast<std::byte*>(cell),
                                                 std::less<>{}, &chunk::start));
    };

    std::ranges::sort(chunks, std::less<>{}, &chunk::start);
    for (chunk& each : chunks) each.free_cells = 0;
    for (free_cell* cell = depot_.free.top; cell != nullptr; cell = cell->next) {
      ++chunk_of(cell).free_cells;
    }
    for (free_stack all = std::exchange(depot_.free, {}); all.size > 0;) {
      if (void* const cell = all.pop(); !is_free(chunk_of(cell))) depot_.free.push(cell);
    }
    for (const chunk& each : chunks) {
      if (!is_free(each)) continue;
      depot_.cells -= each.cells;
      release(each);
    }
    std::erase_if(chunks, is_free);
    depot_.free_after_trim = depot_.free.size;
  }

  void release(const chunk& owned) const noexcept {
    unpoison(owned.start, owned.cells * cell_size_);
    ::operator delete(owned.start, std::align_val_t{alignment_});
  }

  std::size_t cell_size_;
  std::size_t alignment_;
  std::size_t batch_;
  striped<stripe> stripes_;
  depot depot_;
};

}  // namespace arcline::detail
