#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <system_error>
#include <utility>

#include <arcline/platform/cache_line.hpp>
#include <arcline/vdev_queue/class_queue.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/job.hpp>
#include <arcline/vdev_queue/stats.hpp>

namespace arcline::detail {

/// Merged jobs as the device sees them, and the sharing out of its result.
struct alignas(cache_line_size) transfer : merged_jobs, device_request {
  static constexpr std::size_t max_buffers = (2 * max_merged_jobs) - 1;

  void describe_to_device() noexcept {
    direction = direction_of(kind);
    file = of_file;
    result = {};
    if (split_job != nullptr) {
      offset = split_job->offset + piece_begin;
      buffer_room[0] = {&split_job->bytes[piece_begin], size};
      buffers = {buffer_room, 1};
      return;
    }
    offset = members.front().offset;
    std::size_t count = 0;
    std::uint64_t reached = offset;
    std::byte* filler = gap_room;
    for (const io_job& each : members) {
      if (const auto gap = static_cast<std::size_t>(each.offset - reached); gap != 0) {
        buffer_room[count++] = {filler, gap};
        filler += gap;
      }
      buffer_room[count++] = {each.bytes.data(), each.bytes.size()};
      reached = each.end();
    }
    buffers = {buffer_room, count};
  }

  /// Notes the device's answer. Gives its error if that is final: in a merged request it may belong
  /// to any one member or to a gap.
  std::error_code end(io_time now, io_counters::row& counts) noexcept {
    if (direction == io_direction::write && !result.error && result.bytes < size) {
      result.error = errno_code(EIO);  // The device broke its contract.
    }
    moved = result.bytes;
    ended = now;
    counts.service.add(ended - issued);
    if (is_permit) counts.bypassed.fetch_add(1, relaxed);
    return is_merged() ? std::error_code() : result.error;
  }

  /// Not for a piece. Moves each member whose result is final to `done`. Those that an error cut
  /// short stay, if it was not final, to be tried alone.
  void share_out(job_list& done, io_counters::row& counts) noexcept {
    const std::uint64_t reached = members.front().offset + result.bytes;
    const bool may_retry = is_merged();
    std::size_t finished = 0;
    std::size_t callers_bytes = 0;
    for (; !members.empty(); ++finished) {
      io_job& each = members.front();
      const bool failed = result.error && reached < each.end();
      if (failed && may_retry) break;
      const std::uint64_t own = std::clamp(reached, each.offset, each.end()) - each.offset;
      each.result = {static_cast<std::size_t>(own), failed ? result.error : std::error_code()};
      callers_bytes += each.result.bytes;
      if (failed) counts.errors.fetch_add(1, relaxed);
      counts.wait.add(issued - each.submitted);
      done.splice(done.end(), members, members.begin());
    }
    for (io_job& each : members) each.goes_alone = true;
    if (finished > 1) counts.merged.fetch_add(finished - 1, relaxed);
    counts.bytes.fetch_add(callers_bytes, relaxed);
  }

  [[nodiscard]] bool runs_between(const io_job* first, const io_job* last) const noexcept {
    return split_job == nullptr && &members.front() == first && &members.back() == last;
  }

  bool is_permit = false;
  bool is_in_ledger = false;
  void* owner = nullptr;
  transfer* next = nullptr;  ///< In whichever chain it is on, while it is not the device's.
  iovec* buffer_room = nullptr;
  /// Each gap has bytes of its own, since a file system may checksum what it has read in place.
  std::byte* gap_room = nullptr;

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;  // See `io_counters`.

  [[nodiscard]] bool is_merged() const noexcept {
    return split_job == nullptr && &members.front() != &members.back();
  }
};

/// First in, first out.
class transfer_chain {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }

  void push(transfer& added) noexcept {
    added.next = nullptr;
    (empty() ? first_ : last_->next) = &added;
    last_ = &added;
  }

  transfer* pop() noexcept { return empty() ? nullptr : std::exchange(first_, first_->next); }

 private:
  transfer* first_ = nullptr;
  transfer* last_ = nullptr;
};

}  // namespace arcline::detail
