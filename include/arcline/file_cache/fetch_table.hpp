#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include <arcline/file_cache/blocks.hpp>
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
enum class delivery : std::uint8_t { stale, failed, lent, kept_spare, newly_cached };

/// The blocks that are being read, or have been read and are not in the cache. A block enters the
/// cache only when a reader takes it from here. So read-ahead is never seen by the replacement:
/// it counts as no use, leaves no ghost, and cannot be evicted just before its turn.
///
/// A block that no reader waits for is *spare*. The spares have a limit, and the oldest goes first.
template <some_fetch_group Group>
class fetch_table : immovable {
  using store = typename Group::store_type;
  using lock_type = typename store::policy_type::lock;

 public:
  using fetch = typename Group::fetch;
  using fetch_pointer = std::shared_ptr<fetch>;

  /// Where a block is to be had. At most one of the two is set.
  struct source {
    typename store::handle cached;
    fetch_pointer fetched;
    bool is_new = false;
  };

  fetch_table(store& blocks, file_counters& counters) noexcept
      : store_(&blocks), counters_(&counters) {}

  /// Finds the block, or else lists what `start` gives, which may be null.
  template <std::invocable Start>
  source claim(block_key key, interest why, Start start) {
    source found{store_->blocks.peek(key), nullptr};
    if (found.cached) return found;
    shard& home = shard_of(key);
    const guard lock(home.lock, lock_name, number_of(home));
    if (const auto listed = home.fetches.find(key); listed != home.fetches.end()) {
      found.fetched = listed->second;
    } else {
      found.cached = store_->blocks.peek(key);
      if (!found.cached) found.fetched = start();
      if (!found.fetched) return found;
      home.fetches.emplace(key, found.fetched);
      found.is_new = true;
    }
    if (found.is_new || why != interest::later) set_spare(*found.fetched, why == interest::later);
    found.fetched->has_filler |= why == interest::read_and_cache;
    return found;
  }

  /// For a reader whose fetch is done, and who will read `part` of it.
  delivery take(fetch& done, extent part, bool fill) {
    shard& home = shard_of(done.key);
    const guard lock(home.lock, lock_name, number_of(home));
    if (done.is_stale) return delivery::stale;
    if (!done.is_listed) return done.error ? delivery::failed : delivery::lent;
    // It stays for a reader who will cache it, or for this one, who may be back for the rest.
    if (!fill && !done.error && (done.has_filler || part.end < done.bytes.size())) {
      done.is_lent = true;
      set_spare(done, !done.has_filler);
      return done.is_spare ? delivery::kept_spare : delivery::lent;
    }
    unlist(home, done);
    if (done.error) return delivery::failed;
    if (!fill || done.bytes.empty()) return delivery::lent;
    install(done, part);
    return delivery::newly_cached;
  }

  /// None of these blocks that is listed now will be cached, or shown to a reader who waits.
  void cancel(file_number file, block_range range) noexcept {
    if (range.size() > store_->layout.batch()) {
      cancel_if(
          [&](const fetch& each) { return each.key.file == file && range.has(each.key.block); });
      return;
    }
    for (std::uint64_t each = range.first; each < range.end; ++each) {
      cancel_if({file, each}, [](const fetch& /*any*/) { return true; });
    }
  }

  /// For a reader who will not take it after all.
  void abandon(const fetch& claimed) noexcept {
    cancel_if(claimed.key, [&](const fetch& listed) { return &listed == &claimed; });
  }

  void drop_spares() noexcept {
    cancel_if([](const fetch& each) { return each.is_spare; });
  }

  /// Drops old spares until `count` more fit, and gives how many do. One that is still being read
  /// would free nothing, and shows that the device is behind: so that is where it stops.
  std::size_t make_room(std::size_t count) noexcept {
    const std::size_t limit = store_->spare_limit();
    count = std::min(count, limit);
    while (spares() + count > limit) {
      const std::optional<block_key> oldest = oldest_done_spare();
      if (!oldest) break;
      cancel_if(*oldest, [](const fetch& each) { return each.is_spare; });
    }
    const std::size_t held = std::min(spares(), limit);
    count = std::min(count, limit - held);
    store_->charge_spares(held + count);
    return count;
  }

  [[nodiscard]] std::size_t spares() const noexcept {
    return spare_count_.load(std::memory_order_relaxed);
  }

 private:
  static constexpr const char* lock_name = "files.fetches";
  static constexpr const char* spares_lock_name = "files.spares";

  struct alignas(cache_line_size) shard {
    lock_type lock;
    std::unordered_map<block_key, fetch_pointer, block_key_hash> fetches;
  };

  shard& shard_of(block_key key) noexcept {
    return shards_[mix(block_key_hash{}(key)) % shards_.size()];
  }
  std::size_t number_of(const shard& one) const noexcept {
    return static_cast<std::size_t>(&one - shards_.data());
  }

  /// If this throws, the buffer may be gone. So it is given away only if nobody has seen it, and
  /// those who have yet to are told to start again.
  void install(fetch& done, extent part) {
    rollback spoil([&] { done.is_stale = true; });
    typename store::buffer given = done.is_lent ? store_->arena.allocate() : std::move(done.buffer);
    if (done.is_lent) std::ranges::copy(done.bytes, given.data());
    done.cached = store_->put(done.key, std::move(given),
                              static_cast<std::uint32_t>(done.bytes.size()), part);
    spoil.keep();
  }

  void set_spare(fetch& listed, bool is_spare) noexcept {
    if (std::exchange(listed.is_spare, is_spare) == is_spare) return;
    const guard lock(spares_lock_, spares_lock_name);
    if (is_spare) {
      spares_.push_back(listed);
    } else {
      spares_.erase(listed);
    }
    spare_count_.store(is_spare ? spares() + 1 : spares() - 1, std::memory_order_relaxed);
  }

  std::optional<block_key> oldest_done_spare() noexcept {
    const guard lock(spares_lock_, spares_lock_name);
    const fetch* const oldest = spares_.front();
    return oldest != nullptr && oldest->group->is_done() ? std::optional(oldest->key)
                                                         : std::nullopt;
  }

  /// This may be the end of it.
  void unlist(shard& locked, fetch& listed) noexcept {
    set_spare(listed, false);
    listed.is_listed = false;
    locked.fetches.erase(block_key(listed.key));
  }

  void cancel(shard& locked, fetch& listed) noexcept {
    if (listed.is_spare && !listed.is_lent) counters_->add(file_event::prefetch_wasted);
    listed.is_stale = true;
    unlist(locked, listed);
  }

  void cancel_if(block_key key, std::predicate<const fetch&> auto doomed) noexcept {
    shard& home = shard_of(key);
    const guard lock(home.lock, lock_name, number_of(home));
    const auto listed = home.fetches.find(key);
    if (listed != home.fetches.end() && doomed(*listed->second)) cancel(home, *listed->second);
  }

  void cancel_if(std::predicate<const fetch&> auto doomed) noexcept {
    for (shard& each : shards_) {
      const guard lock(each.lock, lock_name, number_of(each));
      for (auto next = each.fetches.begin(); next != each.fetches.end();) {
        if (fetch& listed = *(next++)->second; doomed(listed)) cancel(each, listed);
      }
    }
  }

  store* store_;
  file_counters* counters_;
  std::array<shard, 64> shards_;
  lock_type spares_lock_;
  typed_list<fetch, tailq> spares_;
  std::atomic<std::size_t> spare_count_{0};  ///< Written under that lock. Relaxed: it only steers.
};

}  // namespace arcline::detail
