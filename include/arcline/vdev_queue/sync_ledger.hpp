#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <arcline/multilist/hook.hpp>
#include <arcline/vdev_queue/completion.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/job.hpp>
#include <arcline/vdev_queue/scheduler.hpp>

namespace arcline::detail {

/// A sync's wait for the writes that came before it.
struct write_barrier : multilist_hook<tailq> {
  [[nodiscard]] bool covers(const device_file* written, std::uint64_t arrival) const noexcept {
    return arrival < before && (file == nullptr || file == written);
  }

  const device_file* file = nullptr;  ///< Null for all.
  std::uint64_t before = 0;
  std::size_t pending = 0;  ///< The queued jobs, and the device requests, that it covers.
  completion passed;
};

struct unsynced_file {
  std::shared_ptr<device_file> file;  ///< Kept open, since the sync is still owed.
  std::uint64_t last_write = 0;
  std::size_t writes_in_flight = 0;
};

/// What `sync` must wait for, and then make durable. It is used only with the scheduler.
class sync_ledger {
 public:
  [[nodiscard]] bool has_barriers() noexcept { return barriers_.front() != nullptr; }

  void raise(write_barrier& barrier, const io_scheduler& scheduler) noexcept {
    barrier.before = scheduler.arrivals();
    barrier.pending = covered(barrier, scheduler.queued(io_class::sync_write)) +
                      covered(barrier, scheduler.queued(io_class::async_write));
    for (const merged_jobs& each : scheduler.in_flight()) barrier.pending += covered(barrier, each);
    barriers_.push_back(barrier);
    pass_if_clear(barrier);
  }

  void issued(const merged_jobs& write) noexcept {
    for (auto* each = barriers_.front(); each != nullptr; each = barriers_.next(*each)) {
      each->pending = each->pending + covered(*each, write) - covered(*each, write.members);
    }
  }

  /// Before its remaining members are queued again.
  void finished(const merged_jobs& write) noexcept {
    for (auto* next = barriers_.front(); next != nullptr;) {
      write_barrier& each = *std::exchange(next, barriers_.next(*next));
      each.pending = each.pending + covered(each, write.members) - covered(each, write);
      pass_if_clear(each);
    }
  }

  /// Throws if there is no memory to remember a new file. The reference is taken now: by the time
  /// that a completion gets here, its callback may have let go of the file.
  void begin_write(device_file& file) {
    auto found = files_.find(&file);
    if (found == files_.end()) {
      found = files_.emplace(&file, unsynced_file{file.shared_from_this()}).first;
    }
    ++found->second.writes_in_flight;
  }

  void end_write(const device_file* file) noexcept {
    unsynced_file& written = files_.find(file)->second;
    --written.writes_in_flight;
    written.last_write = ++writes_;
  }

  /// Of one file, or of all if that is null.
  [[nodiscard]] std::vector<unsynced_file> unsynced(const device_file* only) {
    auto [each, end] =
        only == nullptr ? std::pair(files_.begin(), files_.end()) : files_.equal_range(only);
    std::vector<unsynced_file> owed;
    for (; each != end; ++each) owed.push_back(each->second);
    return owed;
  }

  /// The file stays if it has been written again since `synced` was copied. The caller's own
  /// reference keeps these two from closing it, which can be slow.
  void note_synced(const unsynced_file& synced) noexcept {
    const auto found = files_.find(synced.file.get());
    if (found != files_.end() && found->second.last_write == synced.last_write)
      forget(*synced.file);
  }

  void forget(const device_file& file) noexcept {
    const auto found = files_.find(&file);
    if (found != files_.end() && found->second.writes_in_flight == 0) files_.erase(found);
  }

 private:
  static std::size_t covered(const write_barrier& barrier, const job_list& jobs) noexcept {
    return static_cast<std::size_t>(std::count_if(jobs.begin(), jobs.end(), [&](const io_job& job) {
      return barrier.covers(job.file, job.arrival);
    }));
  }

  static std::size_t covered(const write_barrier& barrier, const merged_jobs& merged) noexcept {
    const bool writes = direction_of(merged.kind) == io_direction::write;
    return writes && barrier.covers(merged.of_file, merged.first_arrival) ? 1 : 0;
  }

  void pass_if_clear(write_barrier& barrier) noexcept {
    if (barrier.pending != 0) return;
    barriers_.erase(barrier);
    barrier.passed.signal();
  }

  typed_list<write_barrier, tailq> barriers_;
  std::map<const device_file*, unsynced_file> files_;
  std::uint64_t writes_ = 0;
};

}  // namespace arcline::detail
