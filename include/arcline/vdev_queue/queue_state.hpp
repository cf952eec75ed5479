#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <system_error>
#include <utility>
#include <vector>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/dirty_budget.hpp>
#include <arcline/vdev_queue/options.hpp>
#include <arcline/vdev_queue/scheduler.hpp>
#include <arcline/vdev_queue/stats.hpp>
#include <arcline/vdev_queue/sync_ledger.hpp>
#include <arcline/vdev_queue/transfer.hpp>

namespace arcline::detail {

/// All that one thread at a time may touch: the scheduler, and what must move in step with it. An
/// intake decides which thread that is.
class queue_state {
 public:
  using finisher = void (*)(device_request&) noexcept;

  queue_state(const vdev_options& options, const write_throttle& throttle, void* owner,
              finisher on_finish)
      : scheduler(options),
        throttle_(&throttle),
        transfers_(most_in_flight(options)),
        room_(transfers_.size() * room_for_each(options)) {
    std::byte* place = room_.bytes().data();
    for (transfer& each : transfers_) {
      each.owner = owner;
      each.on_finish = on_finish;
      each.buffer_room = reinterpret_cast<iovec*>(place);
      each.gap_room = place + buffer_bytes;
      place += room_for_each(options);
      each.next = std::exchange(spare_, &each);
    }
  }

  /// Adds to `ready` all that may go to the device now.
  void issue(io_time now, transfer_chain& ready) noexcept {
    // A thread that schedules for others may have read the clock before they did.
    latest_ = now = std::max(now, latest_);
    const io_class_limits writes = scheduler.classes().limits(io_class::async_write);
    const std::size_t async_writes =
        syncs.has_barriers() ? writes.max_active
                             : throttle_->rules().writes_allowed(
                                   throttle_->dirty(), writes.min_active, writes.max_active);
    while (spare_ != nullptr && scheduler.issue(*spare_, now, async_writes)) {
      transfer& next = *std::exchange(spare_, spare_->next);
      if (direction_of(next.kind) == io_direction::write) begin_write(next);
      publish_active(next.kind);
      ready.push(next);
    }
  }

  void finish(transfer_chain& finished) noexcept {
    while (transfer* const each = finished.pop()) finish(*each);
  }

  /// Any thread may call this.
  void note_failure(device_file& file, std::error_code error) noexcept {
    file_access::failure(file).note(error);
    failure.note(error);
  }

  io_scheduler scheduler;
  sync_ledger syncs;
  per_class<tally> active;  ///< Anyone may read these two.
  first_error failure;      ///< Of any write or sync.

 private:
  /// The gaps that follow must be aligned for direct I/O, on a page of any size.
  static constexpr std::size_t buffer_bytes = std::size_t{64} << 10U;
  static_assert(transfer::max_buffers * sizeof(iovec) <= buffer_bytes);

  static std::size_t most_in_flight(const vdev_options& options) noexcept {
    std::size_t sum = 0;
    for (const io_class_limits& each : limits_by_class(options)) sum += each.max_active;
    return std::min(sum, options.max_active);
  }

  /// Address space only, until it is used.
  static std::size_t room_for_each(const vdev_options& options) noexcept {
    const std::size_t gaps = options.read_gap_limit == 0 ? 0 : options.merge_limit;
    return buffer_bytes + ((gaps + buffer_bytes - 1) / buffer_bytes * buffer_bytes);
  }

  void begin_write(transfer& write) noexcept {
    write.is_in_ledger = succeeds([&] { syncs.begin_write(*write.of_file); });
    // A write that no sync can be promised for counts as one that failed.
    if (!write.is_in_ledger) note_failure(*write.of_file, errno_code(ENOMEM));
    syncs.issued(write);
  }

  void finish(transfer& done) noexcept {
    if (direction_of(done.kind) == io_direction::write) {
      if (done.is_in_ledger) syncs.end_write(done.of_file);
      syncs.finished(done);
    }
    scheduler.finish(done);
    publish_active(done.kind);
    done.next = std::exchange(spare_, &done);
  }

  void publish_active(io_class kind) noexcept {
    active[kind].set(scheduler.classes().active(kind));
  }

  transfer* spare_ = nullptr;  ///< A stack, so that the one in the CPU's cache is used again.
  io_time latest_;
  const write_throttle* throttle_;
  std::vector<transfer> transfers_;
  page_mapping room_;
};

}  // namespace arcline::detail
