#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <mutex>
#include <numeric>
#include <span>

#include <arcline/block_arena/options.hpp>
#include <arcline/block_arena/runs.hpp>
#include <arcline/block_arena/slab.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// An arena's mappings, and those of their blocks that take no memory: the ones that were never
/// used, and the ones that were given back. Blocks enter and leave in whole groups.
///
/// Locking: one mutex, taken with no sublist held.
template <list_policy List>
class block_depot {
 public:
  using header = block_header<List>;
  using queue = typed_list<header, List>;

  explicit block_depot(std::size_t block_size) : shape_(shape_for(block_stride(block_size))) {}

  [[nodiscard]] const block_geometry& shape() const noexcept { return shape_; }

  /// Adds a few blocks to `batch`, and at least one. If mapping fails, nothing has changed.
  void withdraw(queue& batch) {
    const guard lock(mutex_, lock_name);
    if (cold_.front() == nullptr) add_slab();
    for (std::size_t left = blocks_in(batch_bytes); left > 0 && cold_.front() != nullptr; --left) {
      batch.push_back(*cold_.pop_front());
      ++lent_;
    }
  }

  /// Takes back a run of blocks whose pages have been discarded.
  void deposit(std::span<header* const> run) noexcept {
    const guard lock(mutex_, lock_name);
    for (header* const each : run) cold_.push_back(*each);
    lent_ -= run.size();
    counts_.released_bytes += run.size() * shape_.stride;
  }

  void count_release_calls(std::size_t calls) noexcept {
    const guard lock(mutex_, lock_name);
    counts_.release_calls += calls;
  }

  /// Given how many of the blocks that it has lent are free.
  [[nodiscard]] arena_stats stats(std::size_t free) const noexcept {
    const guard lock(mutex_, lock_name);
    arena_stats all = counts_;
    all.blocks_free = std::min(free, lent_);
    all.blocks_in_use = lent_ - all.blocks_free;
    all.resident_bytes = lent_ * shape_.stride;
    return all;
  }

 private:
  static constexpr const char* lock_name = "arena.depot";
  static constexpr std::size_t batch_bytes = std::size_t{128} << 10U;
  static constexpr std::size_t slab_bytes = std::size_t{64} << 20U;
  static constexpr std::size_t max_slab_blocks = 16'384;  // Their headers are made at once.

  static block_geometry shape_for(std::size_t stride) noexcept {
    const std::size_t page = page_size();
    return {stride, page / std::gcd(stride, page), page};
  }

  /// In whole groups, and at least one.
  [[nodiscard]] std::size_t blocks_in(std::size_t bytes) const noexcept {
    const std::size_t blocks = std::min(bytes / shape_.stride, max_slab_blocks);
    return std::max<std::size_t>(1, blocks / shape_.group) * shape_.group;
  }

  void add_slab() {
    slab<List>& added = slabs_.emplace_back(blocks_in(slab_bytes), shape_.stride);
    for (header& each : added.headers()) cold_.push_back(each);
    counts_.mapped_bytes += added.bytes().size();
    ++counts_.map_calls;
  }

  block_geometry shape_;
  mutable std::mutex mutex_;
  std::deque<slab<List>> slabs_;
  queue cold_;
  std::size_t lent_ = 0;
  arena_stats counts_;
};

}  // namespace arcline::detail
