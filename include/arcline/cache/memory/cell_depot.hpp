#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/memory.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// Whether a thread may still read a cell after it has been freed.
enum class late_readers : bool { none, allowed };

/// Chunks of equal cells, with a bitmap of the free ones. Cells cannot move, so to give memory back
/// it keeps the used ones together: it hands out the lowest addresses first, and the pages above
/// those empty as their old cells are freed. With late readers a chunk keeps its addresses, and
/// only its pages go.
///
/// Locking: one lock, which is not held while pages are given back.
class cell_depot : immovable {
 public:
  static constexpr std::size_t max_batch = 64;

  /// `cell_size` is a multiple of `alignment`.
  cell_depot(std::size_t cell_size, std::size_t alignment, late_readers readers) noexcept
      : cell_size_(cell_size), alignment_{std::max(alignment, fetch_size)}, readers_(readers) {}

  ~cell_depot() {
    for (const chunk& owned : chunks_) free(owned);
  }

  [[nodiscard]] std::size_t cell_size() const noexcept { return cell_size_; }
  [[nodiscard]] late_readers readers() const noexcept { return readers_; }

  /// How many cells to trade at a time. It follows the depot's size, which bounds what threads
  /// leave behind in their stripes. Relaxed: it only steers.
  [[nodiscard]] std::size_t batch() const noexcept {
    return batch_.load(std::memory_order_relaxed);
  }

  /// The highest address that has been taken since the last trim. Reusing a cell above it would
  /// keep a page that is nearly empty. Relaxed: it only steers.
  [[nodiscard]] std::uintptr_t highest_taken() const noexcept {
    return highest_taken_.load(std::memory_order_relaxed);
  }

  /// Fills the start of `cells`, and returns how many that is: at least one, or it throws.
  std::size_t take(std::span<void*> cells) {
    const guard lock(lock_, lock_name);
    while (first_free_ < chunks_.size() && chunks_[first_free_].is_full()) ++first_free_;
    if (first_free_ == chunks_.size()) add_chunk();
    chunk& lowest = chunks_[first_free_];
    const std::size_t count = std::min(cells.size(), lowest.cells - lowest.used);
    for (void*& cell : cells.first(count)) {
      while (lowest.free[lowest.first_word] == 0) ++lowest.first_word;
      std::uint64_t& word = lowest.free[lowest.first_word];
      const auto bit = static_cast<std::size_t>(std::countr_zero(word));
      cell = lowest.start + (((64 * lowest.first_word) + bit) * cell_size_);
      word &= word - 1;
    }
    lowest.used += count;
    lowest.most_used = std::max(lowest.most_used, lowest.used);
    const std::uintptr_t last = address_of(cells[count - 1]);
    if (last > highest_taken()) highest_taken_.store(last, std::memory_order_relaxed);
    return count;
  }

  /// It also trims one chunk above `highest_taken` that has lost half of its cells.
  [[ARCLINE_NOINLINE]] void give_back(std::span<void* const> cells) noexcept {
    const std::byte* emptying = nullptr;
    {
      const guard lock(lock_, lock_name);
      std::size_t number = 0;
      for (void* const cell : cells) {
        std::size_t offset = address_of(cell) - address_of(chunks_[number].start);
        if (offset >= chunks_[number].cells * cell_size_) {
          number = chunks_up_to(cell) - 1;
          offset = address_of(cell) - address_of(chunks_[number].start);
        }
        const std::size_t place = offset / cell_size_;
        mark_free(number, place / 64, std::uint64_t{1} << (place % 64));
        const chunk& owner = chunks_[number];
        if (--chunks_[number].used <= owner.most_used / 2 &&
            address_of(owner.start) > highest_taken()) {
          emptying = owner.start;
        }
      }
    }
    if (emptying != nullptr) trim_next_chunk(emptying);
  }

  /// Gives back the free pages of each chunk that has lost an eighth of its cells.
  [[ARCLINE_COLD]] void trim() noexcept {
    for (const std::byte* from = nullptr; (from = trim_next_chunk(from)) != nullptr;) {
      highest_taken_.store(0, std::memory_order_relaxed);
    }
  }

  /// Of the chunks, whether or not their pages are in memory.
  [[nodiscard]] std::size_t bytes_held() noexcept {
    const guard lock(lock_, lock_name);
    return cells_ * cell_size_;
  }

 private:
  static constexpr const char* lock_name = "cache.memory";
  static constexpr std::size_t batch_bytes = std::size_t{16} << 10U;
  static constexpr std::size_t least_chunk_bytes = 1024;
  static constexpr std::size_t most_chunk_bytes = std::size_t{1} << 20U;
  static constexpr std::size_t most_chunk_words = 256;

  struct chunk {
    [[nodiscard]] std::size_t words() const noexcept { return (cells + 63) / 64; }
    [[nodiscard]] bool is_full() const noexcept { return used == cells; }

    std::byte* start = nullptr;
    std::size_t cells = 0;
    std::size_t used = 0;
    std::size_t most_used = 0;      ///< Since it was last trimmed.
    std::size_t first_word = 0;     ///< No earlier word has a free cell.
    std::uint64_t* free = nullptr;  ///< A bit for each cell. They follow the cells.
  };

  static std::uintptr_t address_of(const void* cell) noexcept {
    return reinterpret_cast<std::uintptr_t>(cell);
  }

  /// How many chunks begin at or below the address.
  [[nodiscard]] std::size_t chunks_up_to(const void* address) const noexcept {
    const auto is_below = [&](const chunk& each) {
      return address_of(each.start) <= address_of(address);
    };
    return static_cast<std::size_t>(std::ranges::partition_point(chunks_, is_below) -
                                    chunks_.begin());
  }

  void mark_free(std::size_t number, std::size_t word, std::uint64_t bits) noexcept {
    chunks_[number].free[word] |= bits;
    chunks_[number].first_word = std::min(chunks_[number].first_word, word);
    first_free_ = std::min(first_free_, number);
  }

  void resize(std::size_t cells) noexcept {
    cells_ = cells;
    const std::size_t share = std::min(cells / 32, batch_bytes / cell_size_);
    batch_.store(static_cast<std::uint8_t>(std::clamp<std::size_t>(share, 1, max_batch)),
                 std::memory_order_relaxed);
  }

  /// Chunks grow with the depot, so that a small cache stays small.
  [[ARCLINE_COLD]] void add_chunk() {
    const auto bytes = std::clamp(cells_ * cell_size_ / 16, least_chunk_bytes, most_chunk_bytes);
    chunk added{.cells = std::clamp<std::size_t>(bytes / cell_size_, 1, 64 * most_chunk_words)};
    chunks_.reserve(std::bit_ceil(chunks_.size() + 1));
    const std::size_t cell_bytes = added.cells * cell_size_;
    added.start =
        static_cast<std::byte*>(::operator new(cell_bytes + (8 * added.words()), alignment_));
    added.free = reinterpret_cast<std::uint64_t*>(added.start + cell_bytes);
    std::fill_n(added.free, added.words(), ~std::uint64_t{0});
    added.free[added.words() - 1] >>= (0 - added.cells) % 64;
    resize(cells_ + added.cells);
    first_free_ = chunks_up_to(added.start);
    chunks_.insert(chunks_.begin() + static_cast<std::ptrdiff_t>(first_free_), added);
  }

  /// Trims the first chunk from this address on that is worth it. Returns its end, or null.
  [[ARCLINE_COLD]] const std::byte* trim_next_chunk(const std::byte* from) noexcept {
    // The free cells count as used meanwhile, so that nobody takes them or frees their chunk.
    std::array<std::uint64_t, most_chunk_words> taken{};
    chunk trimmed;
    {
      const guard lock(lock_, lock_name);
      const auto found = std::ranges::find_if(chunks_, [&](const chunk& each) {
        return address_of(each.start) >= address_of(from) && 8 * each.used < 7 * each.most_used;
      });
      if (found == chunks_.end()) return nullptr;
      trimmed = {.start = found->start, .cells = found->cells, .used = found->used};
      std::swap_ranges(found->free, found->free + found->words(), taken.begin());
      found->most_used = std::exchange(found->used, found->cells);
      if (is_to_be_freed(trimmed)) {
        resize(cells_ - trimmed.cells);
        chunks_.erase(found);
        first_free_ = 0;
      }
    }
    const std::byte* const end = trimmed.start + (trimmed.cells * cell_size_);
    discard_free_pages(trimmed, taken);  // Even if it is freed, since the heap may keep them.
    if (is_to_be_freed(trimmed)) {
      free(trimmed);
      return end;
    }
    const guard lock(lock_, lock_name);
    const std::size_t number = chunks_up_to(trimmed.start) - 1;
    for (std::size_t word = 0; word < trimmed.words(); ++word) {
      mark_free(number, word, taken[word]);
    }
    chunks_[number].used -= trimmed.cells - trimmed.used;
    return end;
  }

  [[nodiscard]] bool is_to_be_freed(const chunk& trimmed) const noexcept {
    return trimmed.used == 0 && readers_ == late_readers::none;
  }

  void discard_free_pages(const chunk& trimmed, std::span<std::uint64_t> free) const noexcept {
    for (std::size_t first = 0, end = 0; end <= trimmed.cells; ++end) {
      if (end < trimmed.cells && ((free[end / 64] >> (end % 64)) & 1U) != 0) continue;
      discard_pages_within(trimmed.start + (first * cell_size_), (end - first) * cell_size_);
      first = end + 1;
    }
  }

  void free(const chunk& owned) const noexcept {
    unpoison(owned.start, owned.cells * cell_size_);
    ::operator delete(owned.start, alignment_);
  }

  std::size_t cell_size_;
  std::align_val_t alignment_;
  std::atomic<std::uintptr_t> highest_taken_{0};
  std::atomic<std::uint8_t> batch_{1};
  late_readers readers_;
  spinlock lock_;
  std::vector<chunk> chunks_;   ///< In order of address.
  std::size_t first_free_ = 0;  ///< No earlier chunk has a free cell.
  std::size_t cells_ = 0;
};

}  // namespace arcline::detail
