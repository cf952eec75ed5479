#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>
#include <vector>

#include <arcline/block_arena/options.hpp>
#include <arcline/block_arena/runs.hpp>
#include <arcline/block_arena/slab.hpp>
#include <arcline/block_arena/stats.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// An arena's mappings, and those of their blocks that take no memory: the ones that were never
/// used, and the ones that were given back. Blocks enter and leave in whole groups.
///
/// Locking: one mutex, taken with no sublist held, and not held while pages are given back.
template <list_policy List>
class block_depot {
 public:
  using header = block_header<List>;
  using queue = typed_list<header, List>;

  explicit block_depot(const arena_options& options)
      : shape_(shape_for(block_stride(options.block_size))),
        wants_huge_pages_(options.huge_pages),
        inherit_(options.inherit) {}

  [[nodiscard]] std::size_t stride() const noexcept { return shape_.stride; }

  /// Adds a few blocks to `batch`, and at least one. If mapping fails, nothing has changed.
  void withdraw(queue& batch) {
    const guard lock(mutex_, lock_name);
    if (cold_.front() == nullptr) add_slab();
    for (std::size_t left = blocks_in(batch_bytes); left > 0 && cold_.front() != nullptr; --left) {
      batch.push_back(*cold_.pop_front());
      ++lent_;
    }
  }

  /// Gives back the pages of about `most` of these blocks, and takes those blocks. Leaves null in
  /// their places, and returns their number.
  std::size_t discard_longest_runs(std::vector<header*>& blocks, std::size_t most,
                                   std::size_t max_calls) {
    std::ranges::sort(blocks, std::less<>{}, &header::start);
    std::vector<std::size_t> addresses(blocks.size());
    std::ranges::transform(blocks, addresses.begin(), [](const header* each) {
      return reinterpret_cast<std::uintptr_t>(each->start);
    });
    const std::vector<block_run> runs = longest_runs(addresses, shape_, most);
    std::vector<page_range> ranges(runs.size());
    std::ranges::transform(runs, ranges.begin(), [&](block_run run) {
      return std::span(blocks[run.first]->start, run.count * shape_.stride);
    });

    if (wants_huge_pages_) split_huge_pages(ranges);
    const std::size_t calls = discard_pages(ranges, max_calls);
    std::size_t moved = 0;
    for (std::size_t number = 0; number < runs.size(); ++number) {
      if (!ranges[number].empty()) continue;
      const block_run run = runs[number];
      const std::span<header*> members = std::span(blocks).subspan(run.first, run.count);
      deposit(members);
      std::ranges::fill(members, nullptr);
      moved += run.count;
    }
    const guard lock(mutex_, lock_name);
    counts_.release_calls += calls;
    return moved;
  }

  /// Free blocks that a release has taken off the sublists, to choose among.
  void set_in_hand(std::size_t blocks) noexcept {
    const guard lock(mutex_, lock_name);
    in_hand_ = blocks;
  }

  /// Given how many blocks are on the sublists.
  [[nodiscard]] arena_stats stats(std::size_t free) const noexcept {
    const guard lock(mutex_, lock_name);
    arena_stats all = counts_;
    all.blocks_free = std::min(free + in_hand_, lent_);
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

  void deposit(std::span<header* const> run) noexcept {
    const guard lock(mutex_, lock_name);
    for (header* const each : run) cold_.push_back(*each);
    lent_ -= run.size();
    in_hand_ -= run.size();
    counts_.released_bytes += run.size() * shape_.stride;
  }

  /// Of each mapping that these lie in. Only one release runs at a time, and slabs never move.
  void split_huge_pages(std::vector<page_range> ranges) noexcept {
    const auto end_of = [](page_range range) { return std::to_address(range.end()); };
    std::ranges::sort(ranges, std::less{}, end_of);
    for (std::size_t number = 0; page_mapping* const pages = mapping(number); ++number) {
      const page_range whole = pages->bytes();
      const auto next = std::ranges::upper_bound(ranges, whole.data(), std::less{}, end_of);
      const bool overlaps = next != ranges.end() && std::less{}(next->data(), end_of(whole));
      if (overlaps && pages->has_huge_pages()) pages->use_small_pages();
    }
  }

  page_mapping* mapping(std::size_t number) noexcept {
    const guard lock(mutex_, lock_name);
    return number < slabs_.size() ? &slabs_[number].pages() : nullptr;
  }

  void add_slab() {
    slab<List>& added = slabs_.emplace_back(blocks_in(slab_bytes), shape_.stride, inherit_);
    if (wants_huge_pages_) added.pages().use_huge_pages();
    for (header& each : added.headers()) cold_.push_back(each);
    counts_.mapped_bytes += added.bytes().size();
    ++counts_.map_calls;
  }

  block_geometry shape_;
  bool wants_huge_pages_;
  inheritance inherit_;
  mutable std::mutex mutex_;
  std::deque<slab<List>> slabs_;
  queue cold_;
  std::size_t lent_ = 0;
  std::size_t in_hand_ = 0;
  arena_stats counts_;
};

}  // namespace arcline::detail
