#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/vdev_queue/bypass.hpp>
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
  /// `address` makes a transfer one that comes back to this queue.
  queue_state(const vdev_options& options, const write_throttle& throttle, bool has_bypass,
              std::invocable<transfer&> auto address)
      : scheduler(options),
        permits(has_bypass ? most_permits() : per_class<std::size_t>{}, address),
        has_bypass_(has_bypass),
        throttle_(&throttle),
        transfers_(most_in_flight(options)),
        room_(transfers_.size() * room_for_each(options)) {
    window_bytes.set(scheduler.window().size());
    std::byte* place = room_.bytes().data();
    for (transfer& each : transfers_) {
      address(each);
      each.buffer_room = reinterpret_cast<iovec*>(place);
      each.gap_room = place + buffer_bytes;
      place += room_for_each(options);
      each.next = std::exchange(spare_, &each);
    }
  }

  /// Adds to `ready` all that may go to the device now. While the bypass is open, each takes the
  /// place of a permit.
  void issue(io_time now, transfer_chain& ready) noexcept {
    // A thread that schedules for others may have read the clock before they did.
    latest_ = now = std::max(now, latest_);
    // Only the scheduler can tell whether the device is passing over a request.
    if (permits.is_open() && !permits.is_open_at(now)) recall_permits();
    const std::size_t async_writes = async_writes_allowed();
    while (const std::optional<io_class> kind = scheduler.next_class(now, async_writes)) {
      if (permits.is_open() && !permits.withdraw(*kind)) {
        close_bypass();
        continue;
      }
      transfer& next = *std::exchange(spare_, spare_->next);
      scheduler.issue(*kind, next, now);
      count_in_flight(next);
      if (direction_of(*kind) == io_direction::write) syncs.issued(next);
      ready.push(next);
    }
    if (!has_bypass_) return;
    if (scheduler.has_queued() || scheduler.classes().active(io_class::scrub) != 0) {
      close_bypass();
    } else if (calm_completions_ >= completions_before_bypass) {
      lend_permits(now);
    }
  }

  void finish(transfer_chain& finished) noexcept {
    while (transfer* const each = finished.pop()) finish(*each);
  }

  void raise(write_barrier& barrier) noexcept {
    close_bypass();
    syncs.raise(barrier, scheduler);
  }

  /// No sync of the file is owed any more, unless it is being written or one has been asked for.
  void forget(device_file& file) noexcept {
    close_bypass();
    if (!syncs.is_awaited(file)) syncs.forget(file);
  }

  /// It is forgotten unless it has been written since its last sync began.
  void forget_if_synced(device_file& file) noexcept {
    close_bypass();
    if (file_access::commits(file).is_synced()) syncs.forget(file);
  }

  /// Any thread may call this.
  void note_failure(device_file& file, std::error_code error) noexcept {
    file_access::failure(file).note(error);
    failure.note(error);
  }

  io_scheduler scheduler;
  sync_ledger syncs;
  bypass permits;
  per_class<tally> active;  ///< Anyone may read these three.
  tally window_bytes;
  first_error failure;  ///< Of any write or sync.

 private:
  /// The gaps that follow must be aligned for direct I/O, on a page of any size.
  static constexpr std::size_t buffer_bytes = std::size_t{64} << 10U;
  static_assert(transfer::max_buffers * sizeof(iovec) <= buffer_bytes);

  /// Opening and closing the bypass visits every permit, so a queue that often has a backlog
  /// leaves it closed.
  static constexpr std::size_t completions_before_bypass = 32;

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

  [[nodiscard]] std::size_t async_writes_allowed() noexcept {
    const io_class_limits limits = scheduler.classes().limits(io_class::async_write);
    if (syncs.has_barriers()) return limits.max_active;
    return throttle_->rules().writes_allowed(throttle_->level(), limits.min_active,
                                             limits.max_active);
  }

  /// As many as the scheduler would always issue at once when nothing is queued, with `max_active`
  /// dealt out in turn. Scrub depends on what other classes do, and the latency window on what it
  /// has seen, so those get none.
  [[nodiscard]] per_class<std::size_t> most_permits() const noexcept {
    per_class<std::size_t> most{};
    std::size_t room = scheduler.classes().room();
    for (std::size_t round = 0; round < bypass::max_permits; ++round) {
      for (const io_class kind : io_classes) {
        if (kind == io_class::scrub || scheduler.window().governs(kind)) continue;
        const io_class_limits limits = scheduler.classes().limits(kind);
        const bool has_ramp = kind == io_class::async_write;
        if (room == 0 || round >= (has_ramp ? limits.min_active : limits.max_active)) continue;
        ++most[kind];
        --room;
      }
    }
    return most;
  }

  void lend_permits(io_time now) noexcept {
    if (!permits.is_open()) {
      const io_time until = scheduler.first_overdue(now);
      if (until <= now) return;
      permits.open(until);
    }
    const class_picker& classes = scheduler.classes();
    for (const io_class kind : io_classes) {
      const std::size_t taken = classes.active(kind) + permits.lent(kind);
      if (taken >= permits.size(kind)) continue;
      permits.lend(kind, std::min(permits.size(kind) - taken, classes.room() - permits.lent()));
    }
  }

  void recall_permits() noexcept {
    permits.recall([&](transfer& in_flight) {
      scheduler.adopt(in_flight);
      count_in_flight(in_flight);
    });
  }

  void close_bypass() noexcept {
    calm_completions_ = 0;
    if (permits.is_open()) recall_permits();
  }

  void count_in_flight(transfer& request) noexcept {
    publish_active(request.kind);
    if (direction_of(request.kind) != io_direction::write) return;
    request.is_in_ledger = succeeds([&] { syncs.begin_write(*request.of_file); });
    // A write that no sync can be promised for counts as one that failed.
    if (!request.is_in_ledger) note_failure(*request.of_file, errno_code(ENOMEM));
  }

  void finish(transfer& done) noexcept {
    if (direction_of(done.kind) == io_direction::write) {
      if (done.is_in_ledger) syncs.end_write(done.of_file);
      syncs.finish(done, scheduler);
    } else {
      scheduler.finish(done);
    }
    publish_active(done.kind);
    if (scheduler.window().governs(done.kind)) window_bytes.set(scheduler.window().size());
    ++calm_completions_;
    if (done.is_permit) {
      bypass::bring_home(done);
    } else {
      done.next = std::exchange(spare_, &done);
    }
  }

  void publish_active(io_class kind) noexcept {
    active[kind].set(scheduler.classes().active(kind));
  }

  bool has_bypass_;
  std::uint64_t calm_completions_ = completions_before_bypass;  ///< Since anybody had to wait.
  /// A stack, so that the one in the CPU's cache is used again. The limits keep it from running
  /// out.
  transfer* spare_ = nullptr;
  io_time latest_;
  const write_throttle* throttle_;
  std::vector<transfer> transfers_;
  page_mapping room_;
};

}  // namespace arcline::detail
