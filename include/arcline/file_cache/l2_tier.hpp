#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <mutex>
#include <optional>
#include <span>
#include <system_error>

#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/l2_file.hpp>
#include <arcline/file_cache/l2_ring.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/stats.hpp>
#include <arcline/platform/checksum.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// The second level: its file, its ring behind one mutex, and the judging of what the device says.
/// Nothing that is read from it is trusted, and losing any of it loses nothing.
template <storage_device Device, complete_policy Policy>
class l2_tier : immovable {
 public:
  using device_type = Device;
  using volume_type = typename l2_file<Device, Policy>::volume_type;

  /// Reads and batches that may fail in a row before the device is dropped.
  static constexpr std::size_t max_failures = 32;

  l2_tier(const file_cache_options& options, Device* borrowed)
      : block_size_(options.block_size), scratch(options, borrowed) {}

  /// Uses no more slots than this many bytes can index.
  void set_index_limit(std::size_t bytes) noexcept {
    const guard lock(mutex_, lock_name);
    if (counts_.l2_dropped) return;
    ring_.set_limit(static_cast<std::size_t>(
        std::min<std::uint64_t>({scratch.slots(), bytes / l2_ring::record_weight,
                                 std::numeric_limits<std::uint32_t>::max()})));
  }

  // Reading

  [[nodiscard]] std::optional<l2_copy> find(block_key key) noexcept {
    const guard lock(mutex_, lock_name);
    std::optional<l2_copy> found = ring_.find(key);
    if (!found) ++counts_.l2_misses;
    return found;
  }

  /// Whether a read of the copy gave the block.
  [[nodiscard]] bool verify(const l2_copy& copy, const io_result& got,
                            std::span<const std::byte> bytes) noexcept {
    const bool is_read = !got.error && got.bytes == bytes.size();
    const bool is_intact = is_read && checksum(bytes) == copy.checksum;
    const guard lock(mutex_, lock_name);
    const bool is_overtaken = ring_.has_overtaken(copy);
    if (!is_read) {
      ++counts_.l2_io_error;
    } else if (is_overtaken) {
      ++counts_.l2_evict_reading;
    } else if (!is_intact) {
      ++counts_.l2_cksum_bad;
    }
    if (!is_intact && !is_overtaken) ring_.forget(copy);
    counts_.l2_read_bytes += got.bytes;
    note_health(is_read);
    const bool is_hit = is_intact && !is_overtaken;
    ++(is_hit ? counts_.l2_hits : counts_.l2_misses);
    return is_hit;
  }

  /// Call it after the blocks have left RAM, or the feed might put them back.
  void forget(file_number file, block_range range) noexcept {
    constexpr std::size_t blocks_per_hold = 1024;
    for (bool done = false; !done;) {
      const guard lock(mutex_, lock_name);
      done = ring_.forget(file, range, blocks_per_hold);
    }
  }

  // Writing, for one feed at a time

  /// Runs `work` on the ring, under its lock.
  decltype(auto) with_ring(std::invocable<l2_ring&> auto work) {
    const guard lock(mutex_, lock_name);
    return work(ring_);
  }

  void count_feed() noexcept {
    const guard lock(mutex_, lock_name);
    ++counts_.l2_feeds;
  }

  /// Writes the slots of the open batch, waits, and ends it.
  void write_batch(std::span<const write_order> orders) noexcept {
    if (orders.empty()) return with_ring([](l2_ring& ring) { ring.end_batch(true); });
    with_ring([&](l2_ring& /*ring*/) { ++counts_.l2_writes_sent; });
    scratch.format_if_cut();
    const std::error_code error =
        scratch.disk.write_all(scratch.file, orders, io_class::async_write);
    scratch.format_if_cut();
    const guard lock(mutex_, lock_name);
    ring_.end_batch(!error);
    ++counts_.l2_writes_done;
    if (error) {
      ++counts_.l2_writes_error;
    } else {
      counts_.l2_write_bytes += orders.size() * block_size_;
    }
    note_health(!error);
  }

  /// Statistics with nothing but L2's fields.
  [[nodiscard]] file_cache_stats stats() noexcept {
    const guard lock(mutex_, lock_name);
    file_cache_stats all = counts_;
    all.l2_size = std::uint64_t{ring_.blocks()} * block_size_;
    all.l2_capacity = std::uint64_t{ring_.limit()} * block_size_;
    all.l2_hdr_size = ring_.weight();
    return all;
  }

 private:
  static constexpr const char* lock_name = "files.l2";

  void note_health(bool has_worked) noexcept {
    failures_ = has_worked ? 0 : failures_ + 1;
    if (failures_ < max_failures) return;
    counts_.l2_dropped = true;
    ring_.set_limit(0);
  }

  std::size_t block_size_;
  std::mutex mutex_;
  l2_ring ring_;
  std::size_t failures_ = 0;
  file_cache_stats counts_;

 public:
  l2_file<Device, Policy> scratch;  ///< Last, since the callbacks of its queue use all the rest.
};

template <class Tier>
concept some_l2_tier =
    storage_device<typename Tier::device_type> && some_volume<typename Tier::volume_type>;

}  // namespace arcline::detail
