#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include <arcline/block_arena.hpp>
#include <arcline/cache/block_cache.hpp>
#include <arcline/file_cache/address_hints.hpp>
#include <arcline/file_cache/block_list.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/cached_block.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/stats.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/memory.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// What a block costs beyond its bytes: its entry, its places in the index and among the ghosts,
/// its hint, and its header in the arena.
inline constexpr std::size_t block_overhead = 256;

/// The blocks in RAM, and the budget that they share with dirty blocks, read-ahead and L2's index.
/// So that the blocks' share does not swing, the first are charged in steps, and the others the
/// most that they have needed.
template <complete_policy Policy, replacement_for<Policy> Replacement>
class block_store : immovable {
 public:
  using policy_type = Policy;
  using buffer = typename block_arena<Policy>::block;
  using block = cached_block<buffer>;
  using block_cache = detail::block_cache<block_key, block, Policy, Replacement, block_key_hash>;
  using handle = typename block_cache::handle;

  explicit block_store(const file_cache_options& options)
      : layout(options.block_size),
        arena({.block_size = options.block_size,
               .sublists = options.sublists,
               .huge_pages = options.huge_pages && options.capacity >= least_for_huge_pages(),
               // Zeros would pass for a file's bytes.
               .inherit = inheritance::none}),
        blocks({.capacity = options.capacity / block_weight(),
                .sublists = options.sublists,
                .hash_seed = options.hash_seed}),
        hints_(blocks.capacity()),
        capacity_(options.capacity) {
    set_capacity(options.capacity);
  }

  /// For a reader of `part`. Empty on a miss.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] handle get(block_key key, extent part, bool may_be_use) {
    hints_.prefetch(key, part);
    handle found = blocks.peek(key);
    if (found) count_hit(found, part, may_be_use);
    return found;
  }

  /// For a block that `blocks.peek` gave.
  [[ARCLINE_ALWAYS_INLINE]] static void count_hit(handle& found, extent part,
                                                  bool may_be_use) noexcept {
    block_cache::count_hit(found, may_be_use && found->use.revisits(part));
  }

  handle put(block_key key, const std::shared_ptr<block_list>& of_file, buffer&& filled,
             std::uint32_t length, extent used) {
    hints_.note(key, filled.data());
    return blocks.emplace(key, std::move(filled), length, used, of_file, key.block);
  }

  /// For a block that was used again while it was dirty. That was no hit.
  void count_use(block_key key) noexcept {
    if (blocks.get(key)) uses_.fetch_add(1, relaxed);
  }

  /// Copies a block to another buffer, if it is cached.
  void move(block_key key, buffer to) {
    const handle old = blocks.peek(key);
    if (!old) return;
    copy_bytes(old->bytes(), to.data());
    hints_.note(key, to.data());
    blocks.replace(old, typename block::relocation{&*old, &to});
  }

  /// The caller keeps others from caching these blocks meanwhile. For more than a batch of them, it
  /// holds the whole file.
  void erase(file_number file, block_list& of_file, block_range range) noexcept {
    if (range.size() > layout.batch() && range.size() > of_file.size()) {
      of_file.for_each([&](std::uint64_t each) {
        if (range.has(each)) blocks.erase({file, each});
      });
      return;
    }
    for (std::uint64_t each = range.first; each < range.end; ++each) blocks.erase({file, each});
  }

  [[nodiscard]] std::size_t block_weight() const noexcept {
    return layout.block_size() + block_overhead;
  }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_.load(relaxed); }

  /// These two are the most that read-ahead, in blocks, and L2's index, in bytes, may take.
  [[nodiscard]] std::size_t prefetch_limit() const noexcept {
    return capacity() / 16 / block_weight();
  }
  [[nodiscard]] std::size_t index_limit() const noexcept { return capacity() / 4; }

  /// These two are in blocks.
  [[nodiscard]] std::size_t dirty() const noexcept { return dirty_.load(relaxed); }
  [[nodiscard]] std::size_t dirty_limit() const noexcept { return capacity() / 2 / block_weight(); }

  void set_capacity(std::size_t bytes) noexcept { rebalance(capacity_, bytes); }

  void charge_dirty(std::size_t count) noexcept {
    fit_dirty(dirty_.fetch_add(count, relaxed) + count);
  }
  void uncharge_dirty(std::size_t count) noexcept {
    fit_dirty(dirty_.fetch_sub(count, relaxed) - count);
  }

  void charge_prefetched(std::size_t count) noexcept {
    if (count > prefetched_.load(relaxed)) rebalance(prefetched_, count + (count / 4));
  }
  void charge_index(std::size_t bytes) noexcept {
    if (bytes != index_bytes_.load(relaxed)) rebalance(index_bytes_, bytes);
  }

  void describe(file_cache_stats& stats) const noexcept {
    static_cast<cache_stats&>(stats) = blocks.stats();
    for (std::size_t* const count :
         {&stats.weight, &stats.target, &stats.recent.weight, &stats.frequent.weight}) {
      *count *= block_weight();
    }
    stats.capacity = capacity();
    stats.hits -= std::min(stats.hits, uses_.load(relaxed));
    stats.dirty_size = dirty() * block_weight();
  }

  const block_layout layout;
  block_arena<Policy> arena;
  block_cache blocks;  ///< Each weighs 1.

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  /// Below this, one partly used huge page would be a large part of the capacity. A huge page
  /// spans what one page of page-table entries maps: 2 MiB with pages of 4 KiB, but 32 MiB with 16.
  static std::size_t least_for_huge_pages() noexcept {
    const std::size_t page = page_size();
    return 16 * page * (page / sizeof(std::uint64_t));
  }

  void fit_dirty(std::size_t count) noexcept {
    const std::size_t step = dirty_limit() / 64;
    const std::size_t charged = dirty_charged_.load(relaxed);
    if (count > charged || count + (2 * step) < charged) rebalance(dirty_charged_, count + step);
  }

  void rebalance(std::atomic<std::size_t>& changed, std::size_t value) noexcept {
    const guard lock(mutex_, "files.budget");
    changed.store(value, relaxed);
    const std::size_t index = std::min(index_bytes_.load(relaxed), index_limit());
    const std::size_t prefetched = std::min(prefetched_.load(relaxed), prefetch_limit());
    const std::size_t dirty = std::min(dirty_charged_.load(relaxed), dirty_limit());
    const std::size_t count = ((capacity() - index) / block_weight()) - prefetched - dirty;
    if (count != blocks.capacity()) blocks.set_capacity(count);
    arena.set_floor((count + prefetched + dirty) * layout.block_size());
  }

  address_hints hints_;
  std::mutex mutex_;
  // Written under the mutex. Relaxed: a reader without it only needs a recent value.
  std::atomic<std::size_t> capacity_;
  std::atomic<std::size_t> prefetched_{0};
  std::atomic<std::size_t> index_bytes_{0};
  std::atomic<std::size_t> dirty_charged_{0};
  // Relaxed: these two order nothing.
  alignas(cache_line_size) std::atomic<std::size_t> dirty_{0};
  std::atomic<std::uint64_t> uses_{0};
};

template <class Store>
concept some_block_store = complete_policy<typename Store::policy_type> &&
                           std::same_as<typename Store::block_cache::key_type, block_key>;

}  // namespace arcline::detail
