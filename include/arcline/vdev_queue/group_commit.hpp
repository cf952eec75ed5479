#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <mutex>
#include <system_error>

#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// The syncs of one file, numbered from 1. A write is covered by the first that begins after it has
/// ended, and all who need that one share it. They take turns because Linux reports a lost write to
/// one sync only, which must record its error before the next can succeed.
///
/// Locking: one mutex, not held during a sync. The numbers are seq_cst, so a write that does not
/// see a sync's number has ended before that sync began.
class group_commit {
 public:
  /// Call it once the write has ended. It stores only once for each sync.
  void note_write() noexcept {
    const std::uint64_t next = begun_.load() + 1;
    std::uint64_t known = needed_.load();
    while (known < next && !needed_.compare_exchange_weak(known, next)) {
    }
  }

  /// The sync that covers every write so far.
  [[nodiscard]] std::uint64_t needed() const noexcept { return needed_.load(); }
  [[nodiscard]] bool is_synced() const noexcept { return ended_.load() >= needed(); }

  /// Returns once that sync has ended. If nobody else makes it, the caller does, with `sync`.
  void await(std::uint64_t number, std::invocable auto sync) noexcept {
    if (!take_turn(number)) return;
    sync();
    const guard lock(mutex_, lock_name);
    ended_.fetch_add(1);
    turn_ended_.notify_all();
  }

 private:
  static constexpr const char* lock_name = "vdev.sync";

  bool take_turn(std::uint64_t number) noexcept {
    const guard lock(mutex_, lock_name);
    turn_ended_.wait(mutex_, [&] { return ended_ >= number || ended_ == begun_; });
    if (ended_ >= number) return false;
    begun_.fetch_add(1);
    return true;
  }

  std::atomic<std::uint64_t> needed_{0};
  std::atomic<std::uint64_t> begun_{0};
  std::atomic<std::uint64_t> ended_{0};
  std::mutex mutex_;
  condition turn_ended_;
};

}  // namespace arcline::detail
