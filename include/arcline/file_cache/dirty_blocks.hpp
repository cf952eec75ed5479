#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <system_error>
#include <utility>

#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/cached_block.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline::detail {

/// Whether anybody else has it. Dropping a reference acquires what the others did before they
/// dropped theirs, which reading the count does not.
template <class T>
bool is_shared(const std::shared_ptr<T>& own) noexcept {
  return std::shared_ptr<T>(own).use_count() > 2;
}

/// A block that has bytes which its file lacks.
template <std::movable Buffer>
struct dirty_block {
  using image_pointer = std::shared_ptr<Buffer>;

  dirty_block(extent first, extent used) noexcept : changed(first), use(used) {}

  /// It is changed in place only while no pin or write-back has it. So the same pointer means the
  /// same bytes to whoever has kept a copy.
  image_pointer image;
  extent changed;
  /// The image has all of the block, and zeros after the file's end. Otherwise it has only what is
  /// `changed`, which is then whole sectors.
  bool is_whole = false;
  bool is_kept = false;  ///< It is to be cached once it is written.
  footprint use;
  unsigned reuses = 0;  ///< For the replacement, once it is cached again.
  std::uint64_t log_position = 0;
};

/// What a reader finds of a block among the dirty ones.
struct dirty_view {
  [[nodiscard]] bool is_whole() const noexcept { return image && !only; }
  [[nodiscard]] bool has(extent part) const noexcept {
    return image && (!only || (only->begin <= part.begin && part.end <= only->end));
  }

  std::shared_ptr<const void> image;  ///< Null if it is not dirty.
  std::span<const std::byte> bytes;
  std::optional<extent> only;  ///< The part that is known, unless it all is.
};

/// A file's dirty blocks. They are not in the cache, which therefore cannot evict them.
template <std::movable Buffer>
struct dirty_blocks {
  using block = dirty_block<Buffer>;

  [[nodiscard]] guard<std::mutex> lock() noexcept { return {mutex, "files.dirty"}; }

  /// Needs no lock. Acquire: if the last has been written, the file has it.
  [[nodiscard]] bool empty() const noexcept { return count.load(std::memory_order_acquire) == 0; }

  /// Takes the lock.
  [[nodiscard]] bool has_failed() noexcept {
    const guard locked = lock();
    return static_cast<bool>(failure);
  }

  [[nodiscard]] block* find(std::uint64_t number) noexcept {
    const auto found = blocks.find(number);
    return found == blocks.end() ? nullptr : &found->second;
  }

  /// It guards the rest, and the file's size while it has dirty blocks.
  std::mutex mutex;
  std::map<std::uint64_t, block> blocks;
  std::atomic<std::size_t> count{0};  ///< Of `blocks`, stored with release.
  std::size_t in_queue = 0;           ///< Those that are async writes, which the queue counts.
  std::size_t in_budget = 0;          ///< Those that the flusher counts.
  std::error_code failure;            ///< Of the last write-back.
  io_time due;                        ///< When their age has them written.
};

}  // namespace arcline::detail
