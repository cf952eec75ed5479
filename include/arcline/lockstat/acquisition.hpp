#pragma once

// What a thread keeps about the locks that it takes. None of it is in the lock, so an uncontended
// acquisition writes nothing that another thread uses.

#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <utility>

#include <arcline/lockstat/registry.hpp>
#include <arcline/lockstat/wait_meter.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/concepts.hpp>

namespace arcline::detail {

/// Times one acquisition: a `lock_watch`. A lock that has room for a meter passes it to each call.
class acquisition {
  using clock = std::chrono::steady_clock;
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  constexpr acquisition() = default;

  /// Make it before the lock is tried, so that the search for its tally is no part of the hold.
  explicit acquisition(const lock_site& site, lock_mode mode = lock_mode::exclusive) noexcept;

  void waiting(wait_meter* meter = nullptr) noexcept {
    if (tally_ == nullptr || std::exchange(waited_, true)) return;
    since_ = clock::now();
    if (meter != nullptr) meter->begin_wait(since_);
    tally_->contended.fetch_add(1, relaxed);
  }

  void refused(wait_meter* meter = nullptr) noexcept {
    if (tally_ == nullptr) return;
    if (waited_ && meter != nullptr) meter->end_wait(clock::now());
    tally_->failed_tries.fetch_add(1, relaxed);
  }

  void acquired(wait_meter* meter = nullptr) noexcept {
    if (tally_ == nullptr) return;
    const clock::time_point asked = std::exchange(since_, clock::now());
    tally_->acquisitions.fetch_add(1, relaxed);
    if (waited_) tally_->wait.add(since_ - asked);
    if (meter == nullptr) return;
    if (waited_) meter->end_wait(since_);
    meter_reading_ = meter->read(since_);
  }

  /// The hold ends before `unlock`, which may take microseconds to wake a waiter.
  void release(std::invocable auto unlock, const wait_meter* meter = nullptr) {
    const clock::time_point now = clock::now();
    const std::chrono::nanoseconds caused =
        meter != nullptr ? meter->since(meter_reading_, now) : std::chrono::nanoseconds();
    unlock();
    if (tally_ == nullptr) return;
    tally_->hold.add(now - since_);
    if (caused.count() != 0) tally_->caused_wait.add(caused);
  }

  void released() noexcept {
    if (tally_ != nullptr) release([] {});
  }

 private:
  site_tally* tally_ = nullptr;
  clock::time_point since_{};
  std::uint64_t meter_reading_ = 0;
  bool waited_ = false;
};

/// Constant-initialised and with no destructor, so that it works at any point of a thread's life.
class thread_profile {
 public:
  static constexpr std::size_t max_holds = 32;

  /// Null if there is no memory for it, or if the profiler's own allocation is taking the lock.
  site_tally* tally_of(const lock_site& site, lock_mode mode) noexcept {
    if (inside_) return nullptr;
    site_tally* found = nullptr;
    return succeeds([&] { unrecorded([&] { found = &find(site, mode); }); }) ? found : nullptr;
  }

  /// Locks taken during `work` are not counted: they may be those of an allocator that it calls.
  void unrecorded(std::invocable auto work) {
    const on_exit restore([this, before = std::exchange(inside_, true)] { inside_ = before; });
    work();
  }

  /// With too many, the oldest is forgotten: it was probably unlocked by another thread.
  void push_hold(const void* lock, const acquisition& taken) noexcept {
    if (count_ == max_holds) erase_hold(0);
    holds_[count_++] = {lock, taken};
  }

  acquisition pop_hold(const void* lock) noexcept {
    for (std::size_t at = count_; at-- > 0;) {
      if (holds_[at].lock == lock) return erase_hold(at);
    }
    return {};
  }

  /// Set by a guard, for the next acquisition to take as its caller.
  const std::source_location* guard_site = nullptr;

 private:
  struct hold {
    const void* lock = nullptr;
    acquisition taken;
  };

  struct farewell : immovable {
    explicit farewell(thread_profile& profile) noexcept : owner(&profile) {}
    ~farewell() {
      the_lock_registry().hand_back(*std::exchange(owner->ledger_, nullptr));
      owner->is_ending_ = true;
    }

    thread_profile* owner;
  };

  site_tally& find(const lock_site& site, lock_mode mode) {
    if (ledger_ != nullptr) [[likely]] {
      return ledger_->tally_of(site, mode);
    }
    site_ledger& borrowed = the_lock_registry().borrow();
    rollback hand_back([&] { the_lock_registry().hand_back(borrowed); });
    if (!is_ending_) {
      ledger_ = &borrowed;
      hand_back.keep();
      thread_local const farewell at_thread_exit(*this);
    }
    return borrowed.tally_of(site, mode);
  }

  acquisition erase_hold(std::size_t at) noexcept {
    const acquisition erased = holds_[at].taken;
    for (--count_; at < count_; ++at) holds_[at] = holds_[at + 1];
    return erased;
  }

  site_ledger* ledger_ = nullptr;
  bool is_ending_ = false;  ///< It has given its ledger up, and borrows one for each search.
  bool inside_ = false;
  std::size_t count_ = 0;
  std::array<hold, max_holds> holds_{};
};

/// Visible, since one shared library may unlock what another has locked.
[[ARCLINE_VISIBLE]] inline thread_profile& this_thread_profile() noexcept {
  thread_local constinit thread_profile profile;
  return profile;
}

inline acquisition::acquisition(const lock_site& site, lock_mode mode) noexcept
    : tally_(this_thread_profile().tally_of(site, mode)) {}

}  // namespace arcline::detail
