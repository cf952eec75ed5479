#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set_hook.hpp>

#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>
#include <arcline/vdev_queue/admission.hpp>
#include <arcline/vdev_queue/callback.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/dirty_budget.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline::detail {

using unchecked_link = boost::intrusive::link_mode<boost::intrusive::normal_link>;

/// Where a job is counted while it is outstanding. It is false if the job was refused.
struct job_counts {
  explicit operator bool() const noexcept { return outstanding != nullptr; }
  bool operator==(const job_counts&) const = default;

  admission::count* outstanding = nullptr;
  write_throttle::count* dirty = nullptr;  ///< Only for an async write.
};

/// One caller's read or write. It belongs in turn to its submitter, the scheduler, and the thread
/// that finishes it. The list hook follows it all the way; the other is the scheduler's.
struct io_job
    : boost::intrusive::list_base_hook<unchecked_link>,
      boost::intrusive::set_base_hook<unchecked_link, boost::intrusive::optimize_size<true>> {
  [[nodiscard]] std::uint64_t end() const noexcept { return offset + bytes.size(); }

  /// For a job that is split: takes in the result of the piece that begins at byte `begin`. The job
  /// ends where the first of them fell short. True for the piece that ends last; after any other,
  /// the job may be gone.
  bool absorb(std::size_t begin, std::size_t size, const io_result& piece) noexcept {
    const guard lock(pieces_lock, "vdev.pieces");
    if (absorbed == 0) result = {bytes.size()};
    if (piece.bytes < size && begin + piece.bytes < result.bytes) {
      result = {begin + piece.bytes, piece.error};
    }
    absorbed += size;
    return absorbed == bytes.size();
  }

  device_file* file = nullptr;
  std::uint64_t offset = 0;
  std::span<std::byte> bytes;  ///< A write's are only read.
  io_time submitted;
  job_counts counts;
  io_class kind = io_class::sync_read;
  io_class admitted_as = io_class::sync_read;  ///< Promotion does not change this one.
  bool goes_alone = false;
  spinlock pieces_lock;      ///< For `absorb`.
  std::size_t sent = 0;      ///< The bytes of the pieces that have been issued.
  std::size_t absorbed = 0;  ///< And of those that have ended.
  std::uint64_t use = 0;     ///< Counts the submissions of this object.

  // Only the scheduler touches these two, so it may look at a job that is not its own.
  std::uint64_t queued_use = 0;  ///< 0 unless it is queued.
  std::uint64_t arrival = 0;

  io_result result;
  callback_slot callback;
};

using job_list = boost::intrusive::list<io_job, boost::intrusive::constant_time_size<false>>;

inline io_job* pop_front(job_list& jobs) noexcept {
  if (jobs.empty()) return nullptr;
  io_job& first = jobs.front();
  jobs.pop_front();
  return &first;
}

/// Neighbours that go to the device as one request, or else one piece of a job that is split.
struct merged_jobs : boost::intrusive::list_base_hook<unchecked_link> {
  /// By offset. When it is finished, only those that must be tried again. A job that is split stays
  /// queued, and is a member only of its last piece.
  job_list members;
  io_job* split_job = nullptr;
  std::size_t piece_begin = 0;  ///< Within that job.
  std::size_t size = 0;         ///< In bytes, gaps included.
  device_file* of_file = nullptr;
  io_class kind = io_class::sync_read;
  std::uint64_t first_arrival = 0;
  io_time issued;

  // For the latency window.
  std::uint64_t delivered_before = 0;   ///< Bytes of all classes that had been moved at its issue.
  std::uint64_t background_before = 0;  ///< Background bytes that had been issued by then.
  std::size_t moved = 0;
  io_time ended;
};

using request_list =
    boost::intrusive::list<merged_jobs, boost::intrusive::constant_time_size<false>>;

}  // namespace arcline::detail
