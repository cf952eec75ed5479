#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set_hook.hpp>

#include <arcline/vdev_queue/callback.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline::detail {

using unchecked_link = boost::intrusive::link_mode<boost::intrusive::normal_link>;

/// One caller's read or write. It belongs in turn to its submitter, the scheduler, and the thread
/// that finishes it. The list hook follows it all the way; the other is the scheduler's.
struct io_job
    : boost::intrusive::list_base_hook<unchecked_link>,
      boost::intrusive::set_base_hook<unchecked_link, boost::intrusive::optimize_size<true>> {
  [[nodiscard]] std::uint64_t end() const noexcept { return offset + bytes.size(); }

  device_file* file = nullptr;
  std::uint64_t offset = 0;
  std::span<std::byte> bytes;  ///< A write's are only read.
  io_time submitted;
  io_class kind = io_class::sync_read;
  io_class admitted_as = io_class::sync_read;  ///< Promotion does not change this one.
  bool goes_alone = false;
  std::uint64_t use = 0;  ///< Counts the submissions of this object.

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

/// Neighbours that go to the device as one request.
struct merged_jobs : boost::intrusive::list_base_hook<unchecked_link> {
  job_list members;  ///< By offset. When it is finished, only those that must be tried again.
  device_file* of_file = nullptr;
  io_class kind = io_class::sync_read;
  std::uint64_t first_arrival = 0;
  io_time issued;
};

}  // namespace arcline::detail
