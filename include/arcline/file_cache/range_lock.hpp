#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include <arcline/file_cache/blocks.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Gives ranges of one file's blocks to one thread each, in the order of asking. Its own mutex is
/// held only inside these calls.
class range_lock : immovable {
 public:
  class hold : immovable, public multilist_hook<tailq> {
   public:
    hold(range_lock& lock, block_range range) noexcept : lock_(&lock), range_(range) {
      lock.acquire(*this);
    }
    ~hold() { lock_->release(*this); }

    [[nodiscard]] block_range range() const noexcept { return range_; }

   private:
    friend range_lock;

    range_lock* lock_;
    block_range range_;
    std::size_t ahead_ = 0;  ///< Earlier holds that overlap it.
    condition turn_;
  };

  /// Whether anyone holds the block, or waits for it.
  [[nodiscard]] bool is_wanted(std::uint64_t block) noexcept {
    // Acquire: whoever finds the lock idle sees all that its last holder did.
    if (!is_busy_.load(std::memory_order_acquire)) return false;
    const guard lock(mutex_, lock_name);
    for (hold* each = holds_.front(); each != nullptr; each = holds_.next(*each)) {
      if (each->range_.has(block)) return true;
    }
    return false;
  }

 private:
  static constexpr const char* lock_name = "files.ranges";

  void acquire(hold& mine) noexcept {
    const guard lock(mutex_, lock_name);
    for (hold* each = holds_.front(); each != nullptr; each = holds_.next(*each)) {
      if (each->range_.overlaps(mine.range_)) ++mine.ahead_;
    }
    holds_.push_back(mine);
    // Relaxed: a holder who needs to be seen goes on to take the locks of those who look.
    is_busy_.store(true, std::memory_order_relaxed);
    mine.turn_.wait(mutex_, [&] { return mine.ahead_ == 0; });
  }

  void release(hold& mine) noexcept {
    const guard lock(mutex_, lock_name);
    for (hold* later = holds_.next(mine); later != nullptr; later = holds_.next(*later)) {
      if (later->range_.overlaps(mine.range_) && --later->ahead_ == 0) later->turn_.notify_one();
    }
    holds_.erase(mine);
    is_busy_.store(holds_.front() != nullptr, std::memory_order_release);
  }

  std::mutex mutex_;
  typed_list<hold, tailq> holds_;
  std::atomic<bool> is_busy_{false};
};

}  // namespace arcline::detail
