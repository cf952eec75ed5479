#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <arcline/file_cache/block_list.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/l2_manifests.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/stats.hpp>
#include <arcline/l2_store/store.hpp>
#include <arcline/platform/bytes.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/random.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// A block's key on L2. Its value is the whole block, with zeros after the end of the file.
struct l2_block_key {
  l2_format::u64 file;
  l2_format::u64 block;
};

/// The store, as one of files' blocks.
template <storage_device Device, complete_policy Policy, some_volume FileVolume>
class l2_tier : immovable {
 public:
  using store_type = l2_store<Device, Policy>;
  using volume_type = typename store_type::volume_type;

  l2_tier(const file_cache_options& options, Device* borrowed, std::size_t index_limit)
      : block_size_(options.block_size),
        index_limit_(index_limit),
        store({.path = options.l2_path,
               .size = options.l2_size,
               .write_rate = options.l2_write_rate,
               .caching = options.caching,
               .is_persistent = options.l2_persistent,
               .contents = "blocks of files, of " + std::to_string(block_size_) + " bytes",
               .usual_record_size = record_size(),
               .index_limit = index_limit},
              borrowed),
        manifests(store) {}

  [[nodiscard]] std::size_t record_size() const noexcept {
    return l2_format::record_size(sizeof(l2_block_key), block_size_);
  }

  /// The most blocks that it can hold and index.
  [[nodiscard]] std::uint64_t capacity() const noexcept {
    return std::min<std::uint64_t>(store.capacity_in(record_size()),
                                   index_limit_.load(relaxed) / l2_index<Policy>::bytes_per_entry);
  }

  void set_index_limit(std::size_t bytes) noexcept {
    if (index_limit_.exchange(bytes, relaxed) == bytes) return;
    typename store_type::writer(store)->set_index_limit(bytes);
  }

  /// For a file that is new to RAM. `recalled` is its manifest's number, if that has one.
  void introduce(shared_file<FileVolume>& opened, std::optional<std::uint64_t> recalled,
                 std::string manifest_key) noexcept {
    l2_file_state& state = opened.in_ram->on_l2;
    const std::uint64_t blocks = block_layout(block_size_).blocks_of(0, opened.size()).size();
    state.number = recalled ? *recalled : fresh_number();
    // Not 0 even for an empty file: L2 may have zeros from a gap that was never written back.
    state.blocks_sent = recalled ? std::min<std::uint64_t>(blocks, store.size()) + 1 : 0;
    if (store.is_persistent())
      manifests.introduce(state, std::move(manifest_key), opened.status.stamp);
  }

  [[nodiscard]] std::uint64_t hash_of(const l2_block_key& key) const noexcept {
    return store.key_of(bytes_of(key)).hash;
  }

  /// Even if it is being written.
  [[nodiscard]] bool has(const l2_file_state& state, std::uint64_t block) noexcept {
    const std::optional<l2_copy> found = store.find(hash_of({state.number.load(), block}));
    return found && found->slot.state() != l2_state::damaged;
  }

  /// For a read. Empty on a miss, which it counts.
  [[nodiscard]] std::optional<l2_copy> find(const l2_block_key& key) noexcept {
    const std::optional<l2_copy> found = store.use(hash_of(key));
    if (found && found->is_readable()) return found;
    store.count(l2_event::miss);
    return std::nullopt;
  }

  /// Copies the block out of a transfer that has ended. False if that has not brought it.
  [[nodiscard]] bool extract(const l2_block_key& key, const l2_copy& copy,
                             const typename store_type::reader_type::transfer& done,
                             const io_result& got, std::span<std::byte> into) noexcept {
    const auto value = store.reader().value_of(bytes_of(key), copy, done, got);
    const bool is_hit = value && value->size() == into.size();
    if (is_hit) copy_bytes(*value, into.data());
    store.count(is_hit ? l2_event::hit : l2_event::miss);
    return is_hit;
  }

  /// Call it after the blocks have left RAM, or the feed might put them back. The index cannot list
  /// a file's blocks, so for a range that is much longer than those the file gets another number,
  /// which loses them all.
  void forget(l2_file_state& state, block_range range) noexcept {
    constexpr std::uint64_t always_searched = 4096;
    const std::uint64_t sent = state.blocks_sent;
    const std::uint64_t number = state.number;
    if (sent == 0 || number == 0) return;
    if (range.size() > always_searched + (4 * sent)) {
      state.number = fresh_number();
      if (store.is_persistent()) manifests.withdraw(state);
      return;
    }
    for (; !range.empty(); ++range.first) store.erase(hash_of({number, range.first}));
  }

  /// Sets L2's fields. It counts blocks, without their keys and headers.
  void describe(file_cache_stats& stats) const noexcept {
    store.describe(stats);
    stats.l2_size = stats.l2_size / l2_slot(0, 0, record_size(), 0, {}).size() * block_size_;
    stats.l2_capacity = capacity() * block_size_;
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;  // These atomics order nothing.

  /// Never 0, and never one of an earlier run's.
  std::uint64_t fresh_number() noexcept { return mix(last_number_.fetch_add(1, relaxed)) | 1U; }

  std::size_t block_size_;
  std::atomic<std::size_t> index_limit_;
  std::atomic<std::uint64_t> last_number_{random_word()};

 public:
  store_type store;
  l2_manifests<store_type, FileVolume> manifests;  ///< Used only if the store is persistent.
};

template <class Tier>
concept some_l2_tier = some_l2_store<typename Tier::store_type>;

}  // namespace arcline::detail
