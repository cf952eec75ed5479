#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include <arcline/file_cache/block_list.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/dirty_blocks.hpp>
#include <arcline/file_cache/fetch_group.hpp>
#include <arcline/file_cache/stats.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// What a claim on a block is for.
enum class interest : std::uint8_t { later, read, read_and_cache };

/// What became of a fetch when a reader took it. After any but the first two, it has the bytes.
enum class delivery : std::uint8_t { stale, failed, lent, kept_prefetched, newly_cached };

/// The blocks that are being read, or have been read and are not in the cache. A block enters the
/// cache only when a reader takes it from here. So read-ahead is never seen by the replacement:
/// it counts as no use, leaves no ghost, and cannot be evicted just before its turn.
///
/// A block that no reader waits for is *prefetched*: it is read-ahead, or a reader who caches
/// nothing has read part of it. These blocks have a limit, and the oldest that is done goes first.
template <some_fetch_group Group>
class fetch_table : immovable {
  using store = typename Group::store_type;
  using lock_type = typename store::policy_type::lock;

 public:
  using fetch = typename Group::fetch;
  using fetch_pointer = std::shared_ptr<fetch>;

  /// Where a block is to be had. At most one of the first three is set.
  struct source {
    [[nodiscard]] bool is_at_hand() const noexcept { return cached || dirty.is_whole(); }

    typename store::handle cached;
    fetch_pointer fetched;
    dirty_view dirty{};
    bool is_new = false;
    bool is_revisit = false;  ///< It is a prefetched block that has been read from before.
  };

  fetch_table(store& blocks, file_counters& counters) noexcept
      : store_(&blocks), counters_(&counters) {}

  /// Finds the block, or else lists what `start` gives, which may be null. With `only_if_done`, a
  /// fetch that is under way is left alone.
  template <std::invocable Start>
  source claim(block_key key, interest why, Start start, bool only_if_done = false) {
    source found;
    shard& home = shard_of(key);
    const guard lock(home.lock, lock_name, number_of(home));
    if (const auto listed = home.fetches.find(key); listed != home.fetches.end()) {
      if (only_if_done && !listed->second->group->is_done()) return found;
      found.fetched = listed->second;
      found.is_revisit = found.fetched->is_prefetched && found.fetched->is_lent;
    } else {
      found.cached = store_->blocks.peek(key);
      if (!found.cached) found.fetched = start();
      if (!found.fetched) return found;
      home.fetches.emplace(key, found.fetched);
      found.is_new = true;
    }
    if (found.is_new || why != interest::later)
      set_prefetched(*found.fetched, why == interest::later);
    found.fetched->has_filler |= why == interest::read_and_cache;
    return found;
  }

  /// For a reader whose fetch is done, and who will read `part` of it.
  delivery take(fetch& done, const std::shared_ptr<block_list>& of_file, extent part, bool fill) {
    shard& home = shard_of(done.key);
    const guard lock(home.lock, lock_name, number_of(home));
    if (done.is_stale) return delivery::stale;
    if (!done.is_listed) return done.error ? delivery::failed : delivery::lent;
    // It stays for a reader who will cache it, or for this one, who may be back for the rest.
    const bool is_worth_keeping =
        part.end < done.bytes.size() && prefetched() <= store_->prefetch_limit();
    if (!fill && !done.error && (done.has_filler || is_worth_keeping)) {
      done.is_lent = true;
      set_prefetched(done, !done.has_filler);
      return done.is_prefetched ? delivery::kept_prefetched : delivery::lent;
    }
    unlist(home, done);
    if (done.error) return delivery::failed;
    if (!fill || done.is_short) return delivery::lent;
    install(done, of_file, part);
    return delivery::newly_cached;
  }

  /// None of these blocks that is listed now will be cached, or shown to a reader who waits.
  void cancel(file_number file, block_range range) noexcept {
    const auto any = [](const fetch& /*each*/) { return true; };
    if (range.size() > store_->layout.batch()) {
      cancel_between({file, range.first}, {file, range.end}, any);
      return;
    }
    for (std::uint64_t each = range.first; each < range.end; ++each) {
      cancel_if({file, each}, any);
    }
  }

  /// For a reader who will not take it after all.
  void abandon(const fetch& claimed) noexcept {
    cancel_if(claimed.key, [&](const fetch& listed) { return &listed == &claimed; });
  }

  void drop_prefetched() noexcept {
    cancel_between({}, {UINT64_MAX, no_block},
                   [](const fetch& each) { return each.is_prefetched; });
  }

  /// Drops old prefetched blocks until `count` more fit, and gives how many do. One that is still
  /// being read would free nothing, and is passed over, up to two batches of them.
  std::size_t make_room(std::size_t count) noexcept {
    const std::size_t limit = store_->prefetch_limit();
    count = std::min(count, limit);
    for (std::size_t patience = 2 * store_->layout.batch();
         prefetched() + count > limit && patience > 0;) {
      if (const std::optional<block_key> oldest = oldest_prefetched_if_done()) {
        cancel_if(*oldest, [](const fetch& each) { return each.is_prefetched; });
      } else {
        --patience;
      }
    }
    const std::size_t held = std::min(prefetched(), limit);
    count = std::min(count, limit - held);
    store_->charge_prefetched(held + count);
    return count;
  }

  /// Counts one that is not listed among the prefetched blocks, for as long as it lasts.
  void charge(fetch& unlisted) noexcept {
    prefetched_count_.fetch_add(1, std::memory_order_relaxed);
    unlisted.charge.reset(&prefetched_count_);
  }

  [[nodiscard]] std::size_t prefetched() const noexcept {
    return prefetched_count_.load(std::memory_order_relaxed);
  }

 private:
  static constexpr const char* lock_name = "files.fetches";
  static constexpr const char* prefetched_lock_name = "files.spares";

  struct alignas(cache_line_size) shard {
    lock_type lock;
    std::map<block_key, fetch_pointer> fetches;  ///< In order, so that a file's lie together.
  };

  shard& shard_of(block_key key) noexcept {
    return shards_[mix(block_key_hash{}(key)) % shards_.size()];
  }
  std::size_t number_of(const shard& one) const noexcept {
    return static_cast<std::size_t>(&one - shards_.data());
  }

  /// If this throws, the buffer may be gone. So it is given away only if nobody has seen it, and
  /// those who have yet to are told to start again.
  void install(fetch& done, const std::shared_ptr<block_list>& of_file, extent part) {
    rollback spoil([&] { done.is_stale = true; });
    typename store::buffer given = done.is_lent ? store_->arena.allocate() : std::move(done.buffer);
    if (done.is_lent) copy_bytes(done.bytes, given.data());
    done.cached = store_->put(done.key, of_file, std::move(given),
                              static_cast<std::uint32_t>(done.bytes.size()), part);
    spoil.keep();
  }

  void set_prefetched(fetch& listed, bool is_prefetched) noexcept {
    if (std::exchange(listed.is_prefetched, is_prefetched) == is_prefetched) return;
    if (is_prefetched) prefetched_count_.fetch_add(1, std::memory_order_relaxed);
    listed.charge.reset(is_prefetched ? &prefetched_count_ : nullptr);
    const guard lock(prefetched_lock_, prefetched_lock_name);
    if (is_prefetched) {
      prefetched_.push_back(listed);
    } else {
      prefetched_.erase(listed);
    }
  }

  /// If it is not, it goes to the back.
  std::optional<block_key> oldest_prefetched_if_done() noexcept {
    const guard lock(prefetched_lock_, prefetched_lock_name);
    fetch* const oldest = prefetched_.front();
    if (oldest == nullptr) return std::nullopt;
    if (oldest->group->is_done()) return oldest->key;
    prefetched_.erase(*oldest);
    prefetched_.push_back(*oldest);
    return std::nullopt;
  }

  /// This may be the end of it.
  void unlist(shard& locked, fetch& listed) noexcept {
    set_prefetched(listed, false);
    listed.is_listed = false;
    locked.fetches.erase(block_key(listed.key));
  }

  void cancel(shard& locked, fetch& listed) noexcept {
    if (listed.is_prefetched && !listed.is_lent) counters_->add(file_event::prefetch_wasted);
    listed.is_stale = true;
    auto charge = std::move(listed.charge);  // Its read may go on, and keep the buffer.
    set_prefetched(listed, false);
    listed.charge = std::move(charge);
    unlist(locked, listed);
  }

  void cancel_if(block_key key, std::predicate<const fetch&> auto doomed) noexcept {
    shard& home = shard_of(key);
    const guard lock(home.lock, lock_name, number_of(home));
    const auto listed = home.fetches.find(key);
    if (listed != home.fetches.end() && doomed(*listed->second)) cancel(home, *listed->second);
  }

  void cancel_between(block_key first, block_key end,
                      std::predicate<const fetch&> auto doomed) noexcept {
    for (shard& each : shards_) {
      const guard lock(each.lock, lock_name, number_of(each));
      for (auto next = each.fetches.lower_bound(first);
           next != each.fetches.end() && next->first < end;) {
        if (fetch& listed = *(next++)->second; doomed(listed)) cancel(each, listed);
      }
    }
  }

  store* store_;
  file_counters* counters_;
  std::atomic<std::size_t> prefetched_count_{0};  ///< Relaxed: it only steers.
  std::array<shard, 64> shards_;
  lock_type prefetched_lock_;
  typed_list<fetch, tailq> prefetched_;
};

}  // namespace arcline::detail
