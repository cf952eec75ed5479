#pragma once

#include <sqlite3.h>

#include <array>
#include <cstddef>
#include <deque>
#include <mutex>
#include <vector>

#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// What the stock layer keeps in a `-shm` file: the index of a database's write-ahead log, and the
/// locks of its readers and writer. No other process uses the database, so it is ordinary memory.
///
/// Locking: one mutex. SQLite orders its own use of the regions.
class wal_index {
 public:
  /// One connection's share. The masks have a bit for each lock.
  struct user {
    bool is_attached = false;
    unsigned shared = 0;
    unsigned exclusive = 0;
  };

  /// Null if it does not exist, and is not to be made. A new one is zeros.
  std::byte* region(user& asking, std::size_t number, std::size_t size, bool may_extend) {
    const guard lock(mutex_, lock_name);
    if (!asking.is_attached) ++users_;
    asking.is_attached = true;
    while (may_extend && regions_.size() <= number) regions_.emplace_back(size);
    return number < regions_.size() ? regions_[number].data() : nullptr;
  }

  /// After the last, the next user rebuilds the index from the log.
  void detach(user& leaving) noexcept {
    const guard lock(mutex_, lock_name);
    unlock(leaving, ~0U);
    if (leaving.is_attached && --users_ == 0) regions_.clear();
    leaving = {};
  }

  /// As `xShmLock`.
  int lock(user& asking, int first, int count, int flags) noexcept {
    const unsigned mask = ((1U << static_cast<unsigned>(count)) - 1)
                          << static_cast<unsigned>(first);
    const guard lock(mutex_, lock_name);
    if ((flags & SQLITE_SHM_UNLOCK) != 0) {
      unlock(asking, mask);
      return SQLITE_OK;
    }
    if ((exclusive_ & ~asking.exclusive & mask) != 0) return SQLITE_BUSY;
    if ((flags & SQLITE_SHM_SHARED) != 0) {
      add_readers(mask & ~asking.shared, 1);
      asking.shared |= mask;
      return SQLITE_OK;
    }
    for (unsigned slot = 0; slot < readers_.size(); ++slot) {
      if (has(mask, slot) && readers_[slot] > (has(asking.shared, slot) ? 1 : 0))
        return SQLITE_BUSY;
    }
    exclusive_ |= mask;
    asking.exclusive |= mask;
    return SQLITE_OK;
  }

 private:
  static constexpr const char* lock_name = "sqlite.wal_index";

  static bool has(unsigned mask, unsigned slot) noexcept { return ((mask >> slot) & 1U) != 0; }

  void add_readers(unsigned mask, int change) noexcept {
    for (unsigned slot = 0; slot < readers_.size(); ++slot) {
      if (has(mask, slot)) readers_[slot] += change;
    }
  }

  void unlock(user& holder, unsigned mask) noexcept {
    add_readers(holder.shared & mask, -1);
    exclusive_ &= ~(holder.exclusive & mask);
    holder.shared &= ~mask;
    holder.exclusive &= ~mask;
  }

  std::mutex mutex_;
  std::deque<std::vector<std::byte>> regions_;
  std::size_t users_ = 0;
  std::array<int, SQLITE_SHM_NLOCK> readers_{};
  unsigned exclusive_ = 0;
};

}  // namespace arcline::detail
