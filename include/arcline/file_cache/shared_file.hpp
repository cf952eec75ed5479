#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include <arcline/block_arena.hpp>
#include <arcline/file_cache/block_list.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/dirty_blocks.hpp>
#include <arcline/file_cache/range_lock.hpp>
#include <arcline/file_cache/streams.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/file_status.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/locks.hpp>
#include <arcline/vdev_queue/group_commit.hpp>
#include <arcline/vdev_queue/volume.hpp>

namespace arcline::detail {

/// What one call of `open` has opened.
template <some_volume Volume>
struct descriptors {
  typename Volume::file_pointer main;  ///< Null if there is none.
  /// Buffered, for the end of a direct file, if that is not the end of a sector. To write the whole
  /// sector and then truncate would leave the file too long if the process died between the two.
  typename Volume::file_pointer tail;
};

template <some_volume Volume>
class flusher;

/// The file whose `sync_log` this thread is in; null for none.
[[ARCLINE_VISIBLE]] inline const void*& file_in_sync_log() noexcept {
  thread_local constinit const void* file = nullptr;
  return file;
}

inline file_stamp stamp_of_size(std::uint64_t size) noexcept {
  return {.size = static_cast<std::int64_t>(size)};
}

/// One file, however many times and by whatever paths it is open.
template <some_volume Volume>
class shared_file : immovable, public multilist_hook<tailq> {
 public:
  using file_pointer = typename Volume::file_pointer;

  shared_file(file_number own_number, std::shared_ptr<block_list> own_blocks,
              const file_status& found, Volume& own_disk, const file_pointer& first)
      : number(own_number),
        in_ram(std::move(own_blocks)),
        status(found),
        disk(&own_disk),
        reading(std::make_shared<file_pointer>(first), first.get()),
        size_(own_disk.device.size(*reading)),
        stored_size_(size()) {}

  /// Acquire and release: a size is published after the blocks that it uncovers.
  [[nodiscard]] std::uint64_t size() const noexcept {
    return size_.load(std::memory_order_acquire);
  }

  /// The file itself is at least this long. Past it, what is not dirty is zeros. Acquire and
  /// release: it rises after the write that lengthens the file.
  [[nodiscard]] std::uint64_t stored_size() const noexcept {
    return stored_size_.load(std::memory_order_acquire);
  }

  /// For these two, hold the range from the last block onwards.
  void set_size(std::uint64_t size, std::uint64_t stored) noexcept {
    stored_size_.store(stored, std::memory_order_release);
    size_.store(size, std::memory_order_release);
  }
  void extend_to(std::uint64_t end) noexcept {
    if (end > size()) size_.store(end, std::memory_order_release);
  }

  /// Hold the turn to write back.
  void note_stored(std::uint64_t end) noexcept {
    if (end > stored_size()) stored_size_.store(end, std::memory_order_release);
  }

  /// As the file itself is now. One without a path has no times, so it has a stamp only if it was
  /// given a version.
  [[nodiscard]] std::optional<file_stamp> current_stamp() const noexcept {
    if constexpr (path_device<typename Volume::device_type>) {
      return stamp_of(reading->descriptor());
    } else {
      return status.stamp ? std::optional(stamp_of_size(stored_size())) : std::nullopt;
    }
  }

  /// For a writer. It is 1 unless the file is direct.
  [[nodiscard]] std::uint32_t sector_size() const noexcept {
    return static_cast<std::uint32_t>(writing.main->traits().offset_alignment);
  }

  /// Gives what the user's function throws. Hold the turn to write back.
  std::error_code sync_log_to(std::uint64_t position) noexcept {
    const void* const outer = std::exchange(file_in_sync_log(), this);
    const std::error_code error =
        position == 0 ? std::error_code() : error_of([&] { sync_log(position); });
    file_in_sync_log() = outer;
    has_log_failed_.store(static_cast<bool>(error), std::memory_order_relaxed);
    return error;
  }

  /// Relaxed: it only chooses the words.
  [[nodiscard]] std::string_view write_failure() const noexcept {
    return has_log_failed_.load(std::memory_order_relaxed) ? "cannot sync the log of"
                                                           : "cannot write";
  }

  /// What has been written has reached the file by now, so the queue has nothing to wait for.
  /// Callers share syncs, and an error never clears. None is skipped, since the file may have been
  /// changed from outside.
  std::error_code sync(bool may_write) noexcept {
    if (may_write) has_writer_.store(true);
    commits_.note_write();
    commits_.await(commits_.needed(), [&] {
      sync_failure_.note(disk->device.sync(has_writer_.load() ? *writing.main : *reading));
    });
    return sync_failure_.get();
  }

  const file_number number;
  const std::shared_ptr<block_list> in_ram;
  const file_status status;  ///< As it was when it was first opened.
  Volume* const disk;
  /// It has a count of its own, which only the fetches that are under way add to.
  const file_pointer reading;
  bool has_sole_writer = false;  ///< These two are set before the first `open` returns.
  bool is_temporary = false;

  // These three are set once, before the first writable `open` returns.
  descriptors<Volume> writing;
  flusher<Volume>* flushing = nullptr;  ///< Null if it writes through.
  std::function<void(std::uint64_t)> sync_log;

  std::list<file_pointer>
      kept_open;  ///< All its descriptors, in use or not. Under the table's lock.

  alignas(cache_line_size) range_lock ranges;
  spinlock streams_lock;
  stream_table streams;

  dirty_blocks<typename block_arena<typename Volume::policy_type>::block> dirty;
  std::mutex write_back_turn;
  bool is_with_flusher = false;  ///< Changed under both the flusher's lock and that of `dirty`.

 private:
  std::atomic<bool> has_log_failed_{false};
  group_commit commits_;
  /// Seq_cst, so that whoever syncs for a writer knows of it, and sees `writing`.
  std::atomic<bool> has_writer_{false};
  first_error sync_failure_;
  alignas(cache_line_size) std::atomic<std::uint64_t> size_;  ///< Every hit reads it.
  std::atomic<std::uint64_t> stored_size_;
};

}  // namespace arcline::detail
