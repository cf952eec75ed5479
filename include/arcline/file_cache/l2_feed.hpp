#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <arcline/file_cache/block_store.hpp>
#include <arcline/file_cache/l2_tier.hpp>
#include <arcline/file_cache/write_allowance.hpp>
#include <arcline/platform/checksum.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Copies blocks to L2 before RAM evicts them. It pins a block only while it copies it to a buffer
/// of its own, so eviction never waits for the device, and the write does not disturb the lists.
template <some_block_store Store, some_l2_tier Tier>
class l2_feed : immovable {
  using handle = typename Store::handle;

 public:
  l2_feed(Store& store, Tier& tier, const file_cache_options& options)
      : store_(&store),
        tier_(&tier),
        max_depth_(std::max(min_depth, max_depth_bytes / options.block_size)),
        allowance_(options.l2_write_rate, options.block_size, std::chrono::steady_clock::now()) {
    if (options.l2_feed_thread) thread_.emplace("arcline-l2feed", [this] { follow_arrivals(); });
  }

  /// A block has entered RAM. With no such news the thread sleeps.
  void note_arrival(block_key key) noexcept {
    if (store_->blocks.size() < store_->blocks.capacity()) {
      const guard lock(newest_mutex_, newest_lock_name);
      static_cast<void>(succeeds([&] { newest_.push_front(key); }));
      if (newest_.size() > max_depth_) newest_.pop_back();
    }
    if (!thread_) return;
    arrivals_.fetch_add(1, std::memory_order_relaxed);
    thread_->ring(urgency::routine);
  }

  /// One pass, as deep as any. Gives the number of blocks sent.
  std::size_t run() { return pass(max_depth_); }

  /// The feed pins blocks only under this lock, so a flush that holds it skips none.
  [[nodiscard]] guard<std::mutex> lock_pins() { return {pins_mutex_, "files.feed_pins"}; }

 private:
  static constexpr const char* newest_lock_name = "files.newest";
  static constexpr std::size_t min_depth = 64;
  static constexpr std::size_t max_depth_bytes = std::size_t{32} << 20U;

  /// It looks as far as the next eight passes will evict. A pass that finds no memory is skipped.
  void follow_arrivals() noexcept {
    const std::size_t arrivals = arrivals_.exchange(0, std::memory_order_relaxed);
    static_cast<void>(succeeds([&] { pass(std::clamp(8 * arrivals, min_depth, max_depth_)); }));
  }

  std::size_t pass(std::size_t depth) {
    const guard lock(pass_mutex_, "files.feed");
    const on_exit at_last([&] { store_->charge_index(tier_->with_ring(&weight_of)); });
    tier_->count_feed();
    // With more, a pass would overwrite the copies that the last one made.
    const std::size_t half = tier_->with_ring([](l2_ring& ring) { return (ring.limit() + 1) / 2; });
    const std::size_t most = std::min(half, allowance_.available(std::chrono::steady_clock::now()));
    if (most == 0) return 0;

    std::vector<block_key> chosen;
    choose_coldest(std::min(depth, (half + 1) / 2), most, chosen);
    choose_newest(most, chosen);
    std::size_t sent = 0;
    for (std::span<const block_key> rest = chosen; !rest.empty();) sent += send_batch(rest);
    return sent;
  }

  static std::size_t weight_of(l2_ring& ring) noexcept { return ring.weight(); }

  void choose_coldest(std::size_t depth, std::size_t most, std::vector<block_key>& chosen) {
    const std::size_t capacity = store_->blocks.capacity();
    if (store_->blocks.size() + std::min(depth, capacity / 8) < capacity) return;
    const std::uint32_t epoch = tier_->with_ring([](l2_ring& ring) { return ring.epoch(); });
    const guard pinning = lock_pins();
    store_->blocks.for_each_near_eviction(depth, [&](block_key key, const auto& cold) {
      if (chosen.size() == most || cold.on_l2_in_epoch == epoch) return;
      if (tier_->with_ring([&](l2_ring& ring) { return ring.has(key); })) {
        cold.on_l2_in_epoch = epoch;
      } else {
        chosen.push_back(key);
      }
    });
  }

  /// While RAM is filling, nothing is near eviction, and L2 would stay cold.
  void choose_newest(std::size_t most, std::vector<block_key>& chosen) {
    const guard lock(newest_mutex_, newest_lock_name);
    for (; chosen.size() < most && !newest_.empty(); newest_.pop_front()) {
      chosen.push_back(newest_.front());
    }
  }

  /// Takes keys from the front of `rest`.
  std::size_t send_batch(std::span<const block_key>& rest) {
    std::vector<typename Store::buffer> copies;
    std::vector<write_order> orders;
    copies.reserve(store_->layout.batch());
    orders.reserve(store_->layout.batch());

    const std::size_t room = std::min(
        store_->layout.batch(), tier_->with_ring([](l2_ring& ring) { return ring.begin_batch(); }));
    const on_exit at_last([&] {
      allowance_.spend(orders.size());
      tier_->write_batch(orders);
    });
    if (room == 0) rest = {};
    for (; !rest.empty() && orders.size() < room; rest = rest.subspan(1)) {
      typename Store::buffer copy = store_->arena.allocate();
      if (const std::optional<std::size_t> slot = stage(rest.front(), copy.bytes())) {
        orders.push_back({tier_->scratch.offset_of(*slot), copy.bytes()});
        copies.push_back(std::move(copy));
      }
    }
    return orders.size();
  }

  /// Copies a block, and gives its slot. A writer takes the old version out of RAM before it tells
  /// the ring, so either this finds it gone, or the writer finds the record.
  std::optional<std::size_t> stage(block_key key, std::span<std::byte> copy) {
    const guard pinning = lock_pins();
    const handle block = store_->blocks.peek(key);
    if (!block) return std::nullopt;
    copy_bytes(block->bytes(), copy.data());
    std::ranges::fill(copy.subspan(block->bytes().size()), std::byte{});
    const std::uint64_t sum = checksum(copy);
    return tier_->with_ring(
        [&](l2_ring& ring) { return block.cached() ? ring.claim(key, sum) : std::nullopt; });
  }

  Store* store_;
  Tier* tier_;
  std::size_t max_depth_;
  std::mutex pass_mutex_;
  write_allowance allowance_;
  std::mutex pins_mutex_;
  std::mutex newest_mutex_;
  std::deque<block_key> newest_;
  /// Relaxed: it only sets the depth, and an arrival that one pass misses counts for the next.
  std::atomic<std::size_t> arrivals_{0};
  std::optional<worker> thread_;  ///< Last, since it uses all the rest.
};

}  // namespace arcline::detail
