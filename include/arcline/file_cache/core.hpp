#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <system_error>

#include <arcline/file_cache/block_store.hpp>
#include <arcline/file_cache/compaction.hpp>
#include <arcline/file_cache/fetch_group.hpp>
#include <arcline/file_cache/fetch_table.hpp>
#include <arcline/file_cache/file_table.hpp>
#include <arcline/file_cache/l2_feed.hpp>
#include <arcline/file_cache/l2_tier.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/stats.hpp>
#include <arcline/file_cache/write_back.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/task_threads.hpp>

namespace arcline::detail {

/// The parts of one file cache. `file_reader` and `file_writer` are the paths through them.
///
/// A block may be in three places besides its file: being fetched, in RAM, and on L2. It moves only
/// in that order, and whoever changes the file clears the three in that order, so no old version
/// can slip behind the sweep. That thread holds the blocks' range meanwhile. No fetch starts in a
/// held range, except the holder's own; a reader who misses there, or whose fetch was cancelled,
/// takes the range itself, and so waits its turn. A hit waits for none of this, and sees each block
/// either wholly before a write or wholly after. No block lies past the end of its file.
///
/// With write-back there is a fourth place. A block that is dirty is in none of the other three: a
/// writer clears them as before, and no fetch of it starts. Once the file has it, it moves to RAM,
/// under the lock of the file's dirty blocks and with no range held.
///
/// Locking, outermost first. Only the first three are held during I/O, and a user's `sync_log` is
/// called under the first two.
///   1. a change of capacity, and then a flusher's pass; or a file's turn to open or close, and
///      then the file table;
///   2. a file's turn to write back;
///   3. one range of one file, or a file's sync; and then those of `l2_manifests` and `l2_store`;
///   4. one shard of fetches, or the feed's pins;
///   5. a file's dirty blocks;
///   6. the budget, or a flusher's list;
///   7. the list of prefetched blocks, a range lock's own mutex, L2's index, the newest blocks, a
///      file's streams or list of blocks, a fetch group, or the cache's and the arena's own locks.
template <complete_policy Policy, replacement_for<Policy> Replacement, storage_device Device,
          storage_device L2Device>
struct file_cache_core : immovable {
  using store_type = block_store<Policy, Replacement>;
  using volume_type = volume<Device, Policy>;
  using tier = l2_tier<L2Device, Policy, volume_type>;
  using file = shared_file<volume_type>;
  using group = fetch_group<store_type, volume_type, tier>;

  file_cache_core(const file_cache_options& options, Device* primary, L2Device* second)
      : store(options),
        read_ahead(options.read_ahead / options.block_size),
        fetches(store, counters),
        writes(options.writes),
        on_lost_writes(options.on_lost_writes),
        compacted_capacity(options.capacity),
        files(options, primary,
              {.block_size = options.block_size,
               .max_age = options.max_dirty_age,
               .dirty_limit = [this] { return store.dirty_limit(); },
               .write_back =
                   [this](file& due) { write_back(*this, due).run(io_class::async_write); }}) {
    require(second == nullptr || options.l2_size != 0, "l2_size is 0, but there is an L2 device");
    if (options.l2_size == 0) return;
    l2 = std::make_unique<tier>(options, second, store.index_limit());
    files.attach(*l2);
    feed = std::make_unique<l2_feed<store_type, tier>>(store, *l2, options);
  }

  ~file_cache_core() {
    if (!keeps_l2()) return;
    feed->stop();
    static_cast<void>(succeeds([&] { std::ignore = feed->sync(); }));
  }

  [[nodiscard]] bool keeps_l2() const noexcept { return l2 && l2->store.is_persistent(); }

  /// The result must last while the file itself is changed, and until L2 has heard of that.
  [[nodiscard]] auto begin_change(file& changed) noexcept {
    if (keeps_l2()) l2->manifests.begin_change(changed);
    return on_exit([this, &changed] {
      if (!keeps_l2()) return;
      l2->manifests.end_change(changed);
      feed->note_change();
    });
  }

  void note_arrival(block_key key) const noexcept {
    if (feed) feed->note_arrival(key);
  }

  /// Hold the range.
  void forget(const file& changed, block_range range) noexcept {
    fetches.cancel(changed.number, range);
    store.erase(changed.number, *changed.in_ram, range);
    forget_on_l2(changed, range);
  }

  void forget_on_l2(const file& changed, block_range range) const noexcept {
    if (l2) l2->forget(changed.in_ram->on_l2, range);
  }

  /// For a caller who waits. Gives the first error.
  std::error_code flush(file& dirtied) noexcept {
    return dirtied.dirty.empty() ? std::error_code()
                                 : write_back(*this, dirtied).run(io_class::sync_write);
  }

  /// Gives the error for which writes were lost, if any were.
  std::error_code close(file& shared) noexcept {
    std::function<void(std::uint64_t)> sync_log;  // It may own a file, so it goes after the turn.
    const guard turn = files.take_turn(shared.status.identity);
    const auto [closed, keeps_blocks] = files.close(shared);
    if (!closed) return {};
    const std::error_code loss = closed->flushing != nullptr ? abandon(*closed) : std::error_code();
    sync_log.swap(closed->sync_log);
    for (const auto& written : {closed->writing.main, closed->writing.tail}) {
      if (written) closed->disk->queue.forget(written);
    }
    const block_range all = store.layout.blocks_of(0, closed->size());
    if (keeps_blocks) {
      fetches.cancel(closed->number, all);
    } else {
      forget(*closed, all);
    }
    if constexpr (path_device<Device>) await_read_ahead(*closed);
    const std::error_code unsynced = std::exchange(closed->in_ram->on_l2.sync_failure, {});
    return loss ? loss : unsynced;
  }

  /// Gives the cause, if that loses anything.
  std::error_code abandon(file& closed) noexcept {
    closed.flushing->remove(closed);
    const guard lock = closed.dirty.lock();
    const std::error_code cause = closed.dirty.failure;
    const std::size_t count = drop_dirty(closed);
    if (closed.is_temporary) return {};
    counters.add(file_event::dirty_dropped, count);
    return cause;
  }

  /// Hold their lock. Gives how many there were.
  std::size_t drop_dirty(file& dirtied) noexcept {
    const std::size_t count = std::exchange(dirtied.dirty.blocks, {}).size();
    dirtied.flushing->recount(dirtied);
    store.uncharge_dirty(count);
    return count;
  }

  void report_loss(const std::filesystem::path& path, std::error_code cause) const noexcept {
    const auto print = [&] {
      static_cast<void>(std::fprintf(stderr,
                                     "arcline: writes to \"%s\" were lost as it closed: %s\n",
                                     path.c_str(), cause.message().c_str()));
    };
    static_cast<void>(succeeds([&] { on_lost_writes ? on_lost_writes(path, cause) : print(); }));
  }

  void write_everything_back() noexcept {
    files.for_each_flusher([](flusher<volume_type>& each) { each.write_everything(); });
  }

  /// Or it would close the descriptor later, and drop the locks that the program has taken since.
  void await_read_ahead(const file& closed) noexcept {
    step_until([&] { return closed.reading.use_count() == 1; },
               [&] { return (l2 && l2->store.disk().step()) || closed.disk->step(); });
  }

  void flush() noexcept {
    write_everything_back();
    fetches.drop_prefetched();
    if (!feed) return store.blocks.flush();
    const guard no_pins = feed->lock_pins();
    store.blocks.flush();
  }

  void set_capacity(std::size_t bytes) noexcept {
    const guard lock(capacity_mutex, "files.capacity");
    store.set_capacity(bytes);
    fetches.make_room(0);
    if (l2) l2->set_index_limit(store.index_limit());
    if (feed) feed->charge_index();
    if (store.dirty() > store.dirty_limit()) write_everything_back();
    compacted_capacity = std::max(compacted_capacity, bytes);
    if (store.layout.block_size() >= page_size() || bytes >= compacted_capacity / 5 * 4) return;
    compacted_capacity = bytes;
    static_cast<void>(succeeds([&] { compact(store); }));
    store.blocks.reclaim();
    store.arena.trim();  // Now, or new blocks would be scattered over those pages again.
  }

  [[nodiscard]] file_cache_stats stats() noexcept {
    file_cache_stats all;
    if (l2) l2->describe(all);
    store.describe(all);
    describe(counters, all);
    all.open_files = files.open_files();
    all.prefetch_size = fetches.prefetched() * store.block_weight();
    all.weight += all.prefetch_size + all.l2_hdr_size + all.dirty_size;
    return all;
  }

  // They are destroyed from the last: each drains its queues, or joins its thread, while the parts
  // that those use are still here.
  store_type store;
  std::size_t read_ahead;  ///< In blocks.
  file_counters counters;
  std::mutex capacity_mutex;
  fetch_table<group> fetches;
  write_mode writes;
  std::function<void(const std::filesystem::path&, std::error_code)> on_lost_writes;
  std::size_t compacted_capacity;  ///< The most since the last compaction. Under the mutex.
  file_table<Device, Policy, tier> files;
  std::unique_ptr<tier> l2;  ///< These two are null without L2.
  std::unique_ptr<l2_feed<store_type, tier>> feed;
  task_threads readers;
};

template <class Core>
concept some_file_cache_core =
    some_fetch_group<typename Core::group> && some_volume<typename Core::volume_type>;

}  // namespace arcline::detail
