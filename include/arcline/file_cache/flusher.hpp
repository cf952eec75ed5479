#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include <arcline/file_cache/shared_file.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/volume.hpp>

namespace arcline::detail {

/// What a flusher needs of its cache.
template <some_volume Volume>
struct flusher_setup {
  std::size_t block_size;
  std::chrono::nanoseconds max_age;
  std::function<std::size_t()> dirty_limit;  ///< Of the whole cache, in blocks.
  std::function<void(shared_file<Volume>&)> write_back;
};

/// Decides when the dirty blocks of one disk's files are written, and paces their writers. It has a
/// thread for that; on a device that is stepped, the writers do its work.
///
/// Blocks that could not be written are not counted here or in the queue's budget. Nobody may wait
/// for them, since they may never go.
///
/// Locking: one mutex for a whole pass over the files. Another is for their list, and is taken
/// after a file's dirty blocks.
template <some_volume Volume>
class flusher : immovable {
 public:
  using file = shared_file<Volume>;

  flusher(Volume& disk, flusher_setup<Volume> setup) : disk_(&disk), setup_(std::move(setup)) {
    if constexpr (!Volume::is_stepped) {
      thread_.start("arcline-flush", [this] { write_what_is_due(); });
    }
  }

  [[nodiscard]] const Volume* disk() const noexcept { return disk_; }

  /// Call it with the file's dirty blocks locked, whenever their number or their failure changes.
  void recount(file& changed) noexcept {
    auto& dirty = changed.dirty;
    const std::size_t count = dirty.blocks.size();
    const bool is_new = dirty.empty() && count != 0;
    dirty.count.store(count, std::memory_order_release);
    if (count == 0) dirty.failure.clear();
    if (is_new) dirty.due = next_due(changed, disk_->now());
    if (is_new && !changed.is_with_flusher) enlist(changed);

    const std::size_t counted = dirty.failure ? 0 : count - std::min(count, dirty.in_queue);
    const std::size_t before = std::exchange(dirty.in_budget, counted);
    if (counted > before) {
      waiting_.fetch_add(counted - before, relaxed);
      disk_->throttle().reserve((counted - before) * setup_.block_size);
    } else if (counted < before) {
      waiting_.fetch_sub(before - counted, relaxed);
      disk_->throttle().release((before - counted) * setup_.block_size);
    }
  }

  /// For blocks that are dirty from that time on.
  [[nodiscard]] io_time next_due(const file& changed, io_time since) const noexcept {
    if (changed.dirty.failure) return since + std::min(setup_.max_age, retry_delay);
    return changed.is_temporary ? io_time::max() : since + setup_.max_age;
  }

  /// For a writer who holds no lock. False if it was not delayed.
  bool pace_writer([[maybe_unused]] bool has_added_blocks) noexcept {
    // What is dirty may be waiting for this very write.
    if (file_in_sync_log() != nullptr) return false;
    if constexpr (Volume::is_stepped) {
      write_what_is_due();
      return false;
    } else {
      if (!has_added_blocks) return false;
      const std::uint64_t dirty = level();
      const dirty_rules& rules = disk_->throttle().rules();
      if (dirty >= rules.share(start_percent)) thread_.ring(urgency::urgent);
      // At the limit, the writer has been made to write back its own.
      return dirty < rules.limit() && disk_->delay_writer(rules.delay(dirty));
    }
  }

  /// A failure has brought a file's time forward.
  void reset_alarm() noexcept { thread_.ring(urgency::routine); }

  /// On the calling thread, and whatever their age.
  void write_everything() noexcept {
    for_each_file([&](file& each) { setup_.write_back(each); });
  }

  /// For a file's last close. It returns once the thread has let go of the file.
  void remove(file& closed) noexcept {
    const guard lock(mutex_, lock_name);
    served_.wait(mutex_, [&] { return serving_ != &closed; });
    if (closed.is_with_flusher) unlist(closed);
  }

 private:
  static constexpr const char* lock_name = "files.flusher";
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr std::chrono::nanoseconds retry_delay = std::chrono::seconds(1);

  /// Of the limit. Writing begins well before writers are delayed, and goes on until half is gone.
  static constexpr unsigned start_percent = 40;

  /// The dirty bytes of the queue's budget or, if the cache's own limit is nearer, as many as would
  /// be equally near the budget's.
  [[nodiscard]] std::uint64_t level() const noexcept {
    const write_throttle& throttle = disk_->throttle();
    const double share = static_cast<double>(waiting_.load(relaxed)) /
                         static_cast<double>(std::max<std::size_t>(setup_.dirty_limit(), 1));
    const double scaled = std::min(share, 1.0) * static_cast<double>(throttle.rules().limit());
    return std::max(throttle.level(), static_cast<std::uint64_t>(scaled));
  }

  void enlist(file& changed) noexcept {
    const guard lock(mutex_, lock_name);
    files_.push_back(changed);
    changed.is_with_flusher = true;
    // With others on the list, the thread has an alarm that is no later than this one needs.
    if (++listed_ == 1) thread_.ring(urgency::routine);
  }

  void unlist(file& clean) noexcept {
    files_.erase(clean);
    clean.is_with_flusher = false;
    --listed_;
  }

  /// Lets go of the last, and moves the next to the back. Null once `left` have been served.
  file* serve_next(std::size_t& left) noexcept {
    const guard lock(mutex_, lock_name);
    left = std::min(left, listed_);
    serving_ = left-- == 0 ? nullptr : files_.pop_front();
    if (serving_ != nullptr) files_.push_back(*serving_);
    served_.notify_all();
    return serving_;
  }

  /// One that is clean stays on the list until it would have been due. So a file that its writer
  /// flushes again and again does not wake the thread each time.
  void for_each_file(std::invocable<file&> auto visit) noexcept {
    const guard turn(pass_mutex_, "files.flusher_pass");
    std::size_t left = SIZE_MAX;
    while (file* const each = serve_next(left)) {
      visit(*each);
      const guard locked = each->dirty.lock();
      const guard lock(mutex_, lock_name);
      if (each->dirty.empty() && each->dirty.due <= disk_->now()) unlist(*each);
    }
  }

  void write_what_is_due() noexcept {
    const dirty_rules& rules = disk_->throttle().rules();
    bool is_too_much = level() >= rules.share(start_percent);
    const io_time start = disk_->now();
    io_time alarm = start + setup_.max_age;
    for_each_file([&](file& each) {
      is_too_much = is_too_much && level() >= rules.share(start_percent / 2);
      if (is_due(each, is_too_much)) setup_.write_back(each);
      const guard lock = each.dirty.lock();
      if (!each.dirty.empty() || each.dirty.due > start) alarm = std::min(alarm, each.dirty.due);
    });
    const guard lock(mutex_, lock_name);
    if (listed_ != 0) thread_.set_alarm(alarm);
  }

  [[nodiscard]] bool is_due(file& each, bool is_too_much) const noexcept {
    const guard lock = each.dirty.lock();
    return !each.dirty.empty() &&
           (each.dirty.due <= disk_->now() || (is_too_much && !each.dirty.failure));
  }

  Volume* disk_;
  flusher_setup<Volume> setup_;
  std::atomic<std::size_t> waiting_{0};  ///< In blocks. Relaxed: it only steers.
  std::mutex pass_mutex_;
  std::mutex mutex_;
  condition served_;
  typed_list<file, tailq> files_;  ///< Those that are dirty, or lately were.
  std::size_t listed_ = 0;
  file* serving_ = nullptr;
  worker thread_;  ///< Last, since it uses all the rest.
};

}  // namespace arcline::detail
