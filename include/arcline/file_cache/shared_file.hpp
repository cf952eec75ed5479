#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <system_error>
#include <utility>

#include <arcline/file_cache/block_list.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/range_lock.hpp>
#include <arcline/file_cache/streams.hpp>
#include <arcline/file_cache/volume.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/file_status.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/locks.hpp>
#include <arcline/vdev_queue/group_commit.hpp>

namespace arcline::detail {

/// What one call of `open` has opened.
template <some_volume Volume>
struct descriptors {
  typename Volume::file_pointer main;  ///< Null if there is none.
  /// Buffered, for the end of a direct file, if that is not the end of a sector. To write the whole
  /// sector and then truncate would leave the file too long if the process died between the two.
  typename Volume::file_pointer tail;
};

/// One file, however many times and by whatever paths it is open.
template <some_volume Volume>
class shared_file : immovable {
 public:
  using file_pointer = typename Volume::file_pointer;

  shared_file(file_number own_number, std::shared_ptr<block_list> own_blocks,
              const file_status& found, Volume& own_disk, const file_pointer& first)
      : number(own_number),
        in_ram(std::move(own_blocks)),
        status(found),
        disk(&own_disk),
        reading(std::make_shared<file_pointer>(first), first.get()),
        size_(own_disk.device.size(*reading)) {}

  /// Acquire and release: a size is published after the blocks that it uncovers.
  [[nodiscard]] std::uint64_t size() const noexcept {
    return size_.load(std::memory_order_acquire);
  }

  /// Hold the range from the last block onwards.
  void set_size(std::uint64_t size) noexcept { size_.store(size, std::memory_order_release); }

  /// Every write has reached the file before it returned, so the queue has nothing to wait for.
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
  descriptors<Volume> writing;  ///< Set once, before the first writable `open` returns.
  std::list<file_pointer>
      kept_open;  ///< All its descriptors, in use or not. Under the table's lock.

  alignas(cache_line_size) range_lock ranges;
  spinlock streams_lock;
  stream_table streams;

 private:
  group_commit commits_;
  /// Seq_cst, so that whoever syncs for a writer knows of it, and sees `writing`.
  std::atomic<bool> has_writer_{false};
  first_error sync_failure_;
  alignas(cache_line_size) std::atomic<std::uint64_t> size_;  ///< Every hit reads it.
};

}  // namespace arcline::detail
