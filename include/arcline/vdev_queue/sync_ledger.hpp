#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <boost/intrusive/set.hpp>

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
struct write_barrier : boost::intrusive::set_base_hook<unchecked_link> {
  struct file_of {
    using type = const device_file*;
    type operator()(const write_barrier& barrier) const noexcept { return barrier.file.get(); }
  };

  [[nodiscard]] std::size_t covered(const job_list& jobs) const noexcept {
    return static_cast<std::size_t>(
        std::ranges::count_if(jobs, [&](const io_job& each) { return each.arrival < before; }));
  }

  [[nodiscard]] std::size_t covered(const merged_jobs& request) const noexcept {
    const bool is_own = file == nullptr || file.get() == request.of_file;
    const bool writes = direction_of(request.kind) == io_direction::write;
    return is_own && writes && request.first_arrival < before ? 1 : 0;
  }

  std::shared_ptr<device_file> file;  ///< Null for all.
  std::uint64_t before = 0;
  std::size_t pending = 0;      ///< The queued jobs, and the device requests, that it covers.
  std::vector<owed_sync> owed;  ///< As it was passed.
  bool is_owed_known = false;   ///< False if there was no memory for that.
  /// Called with the scheduler held. The ledger has then done with the barrier.
  void (*on_pass)(write_barrier&) noexcept = nullptr;
};

/// By file, and then in the order of insertion.
using barrier_set =
    boost::intrusive::multiset<write_barrier,
                               boost::intrusive::key_of_value<write_barrier::file_of>>;

/// The first in the set for exactly that file; null if there is none.
inline write_barrier* first_barrier(barrier_set& barriers, const device_file* file) noexcept {
  const auto found = barriers.lower_bound(file);
  return found != barriers.end() && found->file.get() == file ? &*found : nullptr;
}

/// What `sync` must wait for, and then make durable. It is used only with the scheduler, and knows
/// nothing of writes that bypass it: those must be adopted before a barrier is raised or a file
/// forgotten.
///
/// Only the first barrier of each file counts its writes, so that the cost does not grow with the
/// number of syncs. When it is passed, the next one counts for all that are waiting by then.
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

  [[nodiscard]] bool has_barriers() const noexcept { return !barriers_.empty(); }

  /// Whether a sync that is waiting will want the file.
  [[nodiscard]] bool is_awaited(const device_file& file) noexcept {
    return first_barrier(barriers_, &file) != nullptr ||
           first_barrier(barriers_, nullptr) != nullptr;
  }

  void raise(write_barrier& barrier, const io_scheduler& scheduler) noexcept {
    barrier.before = scheduler.arrivals();
    barriers_.insert(barrier);
    if (first_barrier(barriers_, barrier.file.get()) != &barrier) return;
    count_writes(barrier, scheduler);
    pass_cleared(barrier.file.get(), scheduler);
  }

  void issued(const merged_jobs& write) noexcept {
    for_each_counting(write, [&](write_barrier& each) {
      each.pending = each.pending + each.covered(write) - each.covered(write.members);
    });
  }

  /// Tells the scheduler too, which queues any remaining members again.
  void finish(merged_jobs& write, io_scheduler& scheduler) noexcept {
    for_each_counting(write, [&](write_barrier& each) {
      each.pending = each.pending + each.covered(write.members) - each.covered(write);
    });
    scheduler.finish(write);
    for_each_counting(write,
                      [&](write_barrier& each) { pass_cleared(each.file.get(), scheduler); });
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

  void for_each_counting(const merged_jobs& write,
                         std::invocable<write_barrier&> auto visit) noexcept {
    if (!has_barriers()) return;
    if (write_barrier* const own = first_barrier(barriers_, write.of_file)) visit(*own);
    if (write_barrier* const of_all = first_barrier(barriers_, nullptr)) visit(*of_all);
  }

  static void count_writes(write_barrier& barrier, const io_scheduler& scheduler) noexcept {
    barrier.pending = 0;
    for (const io_class kind : {io_class::sync_write, io_class::async_write}) {
      barrier.pending += scheduler.queued(kind).count_before(barrier.before, barrier.file.get());
    }
    for (const merged_jobs& each : scheduler.in_flight()) barrier.pending += barrier.covered(each);
  }

  void pass_cleared(const device_file* file, const io_scheduler& scheduler) noexcept {
    write_barrier* next = first_barrier(barriers_, file);
    while (next != nullptr && next->pending == 0) {
      for (const std::uint64_t cleared = next->before; next != nullptr && next->before <= cleared;
           next = first_barrier(barriers_, file)) {
        barriers_.erase(barriers_.iterator_to(*next));
        next->is_owed_known = succeeds([&] { next->owed = owed(file); });
        next->on_pass(*next);
      }
      if (next == nullptr) return;
      next->before = std::prev(barriers_.upper_bound(file))->before;
      count_writes(*next, scheduler);
    }
  }

  barrier_set barriers_;
  std::map<const device_file*, unsynced_file> files_;
};

}  // namespace arcline::detail
