#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/job.hpp>
#include <arcline/vdev_queue/scheduler.hpp>

namespace arcline::detail {

/// A file, and the number of the sync that it needs.
struct owed_sync {
  std::shared_ptr<device_file> file;
  std::uint64_t number;
};

/// A sync's wait for the writes that came before it.
struct write_barrier : multilist_hook<tailq, write_barrier> {
  [[nodiscard]] bool covers(const device_file* written, std::uint64_t arrival) const noexcept {
    return arrival < before && (file == nullptr || file.get() == written);
  }

  std::shared_ptr<device_file> file;  ///< Null for all.
  std::uint64_t before = 0;
  std::size_t pending = 0;      ///< The queued jobs, and the device requests, that it covers.
  std::vector<owed_sync> owed;  ///< As it was passed.
  bool is_owed_known = false;   ///< False if there was no memory for that.
  /// Called with the scheduler held. The ledger has then done with the barrier.
  void (*on_pass)(write_barrier&) noexcept = nullptr;
};

/// What `sync` must wait for, and then make durable. It is used only with the scheduler, and knows
/// nothing of writes that bypass it: those must be adopted before a barrier is raised or a file
/// forgotten.
class sync_ledger : immovable {
 public:
  sync_ledger() = default;
  ~sync_ledger() {
    for (const auto& [file, written] : files_) unmark(*written.file);
  }

  /// For any thread. It may be false of a file that another queue's ledger lists too. Relaxed: the
  /// permit of whoever asks orders it.
  [[nodiscard]] bool lists(device_file& file) const noexcept {
    return file_access::ledger(file).load(std::memory_order_relaxed) == this;
  }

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
    mark(*found->second.file);
  }

  void end_write(const device_file* file) noexcept { --files_.find(file)->second.writes_in_flight; }

  /// It stays if it has writes in flight. The caller's own reference keeps this from closing it,
  /// which can be slow.
  void forget(device_file& file) noexcept {
    const auto found = files_.find(&file);
    if (found == files_.end() || found->second.writes_in_flight != 0) return;
    unmark(file);
    files_.erase(found);
  }

 private:
  struct unsynced_file {
    std::shared_ptr<device_file> file;  ///< Kept open, since the sync is still owed.
    std::size_t writes_in_flight = 0;
  };

  // These two are relaxed, as `lists` is.

  void mark(device_file& file) const noexcept {
    const sync_ledger* marked = file_access::ledger(file).load(std::memory_order_relaxed);
    if (marked != nullptr) return;
    file_access::ledger(file).compare_exchange_strong(marked, this, std::memory_order_relaxed);
  }

  void unmark(device_file& file) const noexcept {
    if (lists(file)) file_access::ledger(file).store(nullptr, std::memory_order_relaxed);
  }

  /// Of one file, or of all if that is null.
  [[nodiscard]] std::vector<owed_sync> owed(const device_file* only) const {
    auto [each, end] =
        only == nullptr ? std::pair(files_.begin(), files_.end()) : files_.equal_range(only);
    std::vector<owed_sync> syncs;
    for (; each != end; ++each) {
      const std::shared_ptr<device_file>& file = each->second.file;
      syncs.push_back({file, file_access::commits(*file).needed()});
    }
    return syncs;
  }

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
    barrier.is_owed_known = succeeds([&] { barrier.owed = owed(barrier.file.get()); });
    barrier.on_pass(barrier);
  }

  typed_list<write_barrier, tailq, write_barrier> barriers_;
  std::map<const device_file*, unsynced_file> files_;
};

}  // namespace arcline::detail
