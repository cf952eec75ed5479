#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include <arcline/file_cache/block_store.hpp>
#include <arcline/file_cache/l2_tier.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Copies blocks to L2 before RAM evicts them. If L2 is persistent, it also copies them as they
/// arrive, since the hottest are never evicted, and would all be lost in a crash.
///
/// It pins a block only while it copies it to L2's
/// batch, so eviction never waits for the device, and the write does not disturb the lists.
template <some_block_store Store, some_l2_tier Tier>
class l2_feed : immovable {
  using writer = typename Tier::store_type::writer;
  using clock = std::chrono::steady_clock;

 public:
  l2_feed(Store& store, Tier& tier, const file_cache_options& options)
      : store_(&store),
        tier_(&tier),
        max_depth_(std::max(min_depth, max_depth_bytes / options.block_size)) {
    charge_index();
    if (options.l2_feed_thread) thread_.start("arcline-l2feed", [this] { take_turn(); });
  }

  /// A block has entered RAM. With no such news, and none of a change, the thread sleeps.
  void note_arrival(block_key key) noexcept {
    const std::size_t capacity = store_->blocks.capacity();
    const bool is_persistent = tier_->store.is_persistent();
    if (is_persistent || store_->blocks.size() < capacity) {
      const guard lock(newest_mutex_, newest_lock_name);
      static_cast<void>(succeeds([&] { newest_.push_front(key); }));
      while (newest_.size() > (is_persistent ? capacity : max_depth_)) newest_.pop_back();
    }
    arrivals_.fetch_add(1, std::memory_order_relaxed);
    thread_.ring(urgency::routine);
  }

  /// A file will need a checkpoint.
  void note_change() noexcept {
    if (!has_changes_.load() && !has_changes_.exchange(true)) thread_.ring(urgency::routine);
  }

  /// One pass, as deep as any. Gives the number of blocks sent.
  std::size_t run() {
    const std::size_t sent = pass(max_depth_);
    tier_->manifests.checkpoint_open_files(false);
    return sent;
  }

  /// Writes all that RAM holds, at any rate, and makes it durable.
  std::error_code sync() {
    tier_->manifests.checkpoint_open_files(false);
    std::vector<block_key> keys;
    {
      const guard pinning = lock_pins();
      store_->blocks.for_each([&](block_key key, const auto& each) {
        // What L2 has already must not make way for the rest.
        tier_->store.use(tier_->hash_of({each.on_l2().number.load(), key.block}));
        keys.push_back(key);
      });
    }
    std::ranges::sort(keys);  // A scan can then read neighbours together.
    const writer log(tier_->store);
    const on_exit at_last([&] { charge_index(); });
    for (const block_key key : keys) send(key, log);
    const std::error_code unwritten = log->flush();
    const std::error_code unsynced = tier_->store.sync();
    return unwritten ? unwritten : unsynced;
  }

  /// Lets a pass that is under way end.
  void stop() noexcept { thread_.stop(); }

  /// The feed pins blocks only under this lock, so a flush that holds it skips none.
  [[nodiscard]] guard<std::mutex> lock_pins() { return {pins_mutex_, "files.feed_pins"}; }

  void charge_index() noexcept { store_->charge_index(tier_->store.index_memory()); }

 private:
  static constexpr const char* newest_lock_name = "files.newest";
  static constexpr std::size_t min_depth = 64;
  static constexpr std::size_t max_depth_bytes = std::size_t{32} << 20U;
  /// A file gets a checkpoint once it has been left alone for this long, or at most twice that.
  static constexpr std::chrono::seconds idle_time{1};
  static constexpr std::chrono::milliseconds backlog_delay{100};

  /// A pass looks as far as the next eight will evict. One that finds no memory is skipped.
  void take_turn() noexcept {
    const std::size_t arrivals = arrivals_.exchange(0, std::memory_order_relaxed);
    if (arrivals != 0 || has_backlog()) {
      static_cast<void>(succeeds([&] { pass(std::clamp(8 * arrivals, min_depth, max_depth_)); }));
    }
    if (has_changes_.load() && clock::now() >= next_checkpoint_) {
      has_changes_.store(false);
      if (!tier_->manifests.checkpoint_open_files(true)) has_changes_.store(true);
      next_checkpoint_ = clock::now() + idle_time;
    }
    deadline next = has_changes_.load() ? deadline(next_checkpoint_) : std::nullopt;
    if (has_backlog()) next = clock::now() + backlog_delay;
    thread_.set_alarm(next);
  }

  /// The write rate has held back some of the newest blocks.
  [[nodiscard]] bool has_backlog() noexcept {
    if (!tier_->store.is_persistent() || tier_->capacity() == 0) return false;
    const guard lock(newest_mutex_, newest_lock_name);
    return !newest_.empty();
  }

  std::size_t pass(std::size_t depth) {
    const on_exit at_last([&] { charge_index(); });
    const writer log(tier_->store);
    tier_->store.count(l2_event::feed);
    // With more, a pass would overwrite the copies that the last one made.
    const auto half = static_cast<std::size_t>((tier_->capacity() + 1) / 2);
    const std::uint64_t allowed =
        (log->allowance() + tier_->record_size() - 1) / tier_->record_size();
    const auto most = static_cast<std::size_t>(std::min<std::uint64_t>(half, allowed));
    if (most == 0) return 0;

    std::vector<block_key> chosen;
    const auto epoch = static_cast<std::uint32_t>(log->epoch() << 1U) | 1U;
    choose_coldest(std::min(depth, (half + 1) / 2), most, epoch, chosen);
    choose_newest(most, chosen);
    std::ranges::sort(chosen);
    std::size_t sent = 0;
    for (const block_key key : chosen) sent += send(key, log) ? 1U : 0U;
    return sent;
  }

  /// L2 drops blocks only as `epoch` changes.
  void choose_coldest(std::size_t depth, std::size_t most, std::uint32_t epoch,
                      std::vector<block_key>& chosen) {
    const std::size_t capacity = store_->blocks.capacity();
    if (store_->blocks.size() + std::min(depth, capacity / 8) < capacity) return;
    const guard pinning = lock_pins();
    store_->blocks.for_each_near_eviction(depth, [&](block_key key, const auto& cold) {
      if (chosen.size() == most || cold.on_l2_in_epoch == epoch) return;
      if (is_wanted(cold, key)) {
        chosen.push_back(key);
      } else {
        cold.on_l2_in_epoch = epoch;
      }
    });
  }

  /// While RAM is filling, nothing is near eviction, and L2 would stay cold.
  void choose_newest(std::size_t most, std::vector<block_key>& chosen) {
    // It must end even while readers bring blocks as fast as it looks at them.
    for (std::size_t looks = 0; looks < most + max_depth_ && chosen.size() < most; ++looks) {
      const std::optional<block_key> key = take_newest();
      if (!key) return;
      const guard pinning = lock_pins();
      if (const auto block = store_->blocks.peek(*key); block && is_wanted(*block, *key))
        chosen.push_back(*key);
    }
  }

  std::optional<block_key> take_newest() noexcept {
    const guard lock(newest_mutex_, newest_lock_name);
    if (newest_.empty()) return std::nullopt;
    const block_key key = newest_.front();
    newest_.pop_front();
    return key;
  }

  [[nodiscard]] bool is_wanted(const typename Store::block& cached, block_key key) const noexcept {
    return cached.on_l2().number != 0 && !tier_->has(cached.on_l2(), key.block);
  }

  bool send(block_key key, const writer& log) {
    std::shared_ptr<block_list> of_file;
    bool is_sent = false;
    {
      const guard pinning = lock_pins();
      const auto block = store_->blocks.peek(key);
      if (!block) return false;
      of_file = block->of_file();
      is_sent = is_wanted(*block, key);
    }
    is_sent = is_sent && log->make_room(sizeof(l2_block_key), store_->layout.block_size()) &&
              append(key, log);
    if (of_file->on_l2.blocks_sent != 0) tier_->manifests.keep_or_write(of_file->on_l2, log);
    return is_sent;
  }

  /// A writer takes the old version out of RAM before it tells L2, so either this finds it gone, or
  /// the writer finds the record.
  bool append(block_key key, const writer& log) {
    const guard pinning = lock_pins();
    const auto block = store_->blocks.peek(key);
    if (!block) return false;
    l2_file_state& state = block->on_l2();
    const l2_block_key own{state.number.load(), key.block};
    const l2_key hashed = tier_->store.key_of(bytes_of(own));
    ++state.blocks_sent;
    if (!log->append(hashed, block->bytes(), store_->layout.block_size() - block->bytes().size())) {
      return false;
    }
    if (block.cached() && own.file != 0 && own.file == state.number) return true;
    tier_->store.erase(hashed.hash);
    return false;
  }

  Store* store_;
  Tier* tier_;
  std::size_t max_depth_;
  std::mutex pins_mutex_;
  std::mutex newest_mutex_;
  std::deque<block_key> newest_;
  /// Relaxed: it sets the depth, and the ring that follows each arrival orders it.
  std::atomic<std::size_t> arrivals_{0};
  std::atomic<bool> has_changes_{false};  ///< Seq_cst, as `worker::ring` needs.
  clock::time_point next_checkpoint_;
  worker thread_;  ///< Last, since it uses all the rest.
};

}  // namespace arcline::detail
