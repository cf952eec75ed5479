#pragma once

// Where the figures are kept: the library's only process-wide state. Each thread counts in a
// ledger of its own, which passes to a later thread when it ends.

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/function_name.hpp>
#include <arcline/platform/histogram.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/policy/concepts.hpp>

namespace arcline::detail {

enum class lock_mode : bool { exclusive, shared };

/// What one ledger knows of one lock at one call site. It has its own copy of every text, since
/// it outlives the lock and even the caller's shared library. The counts are relaxed wherever they
/// are used: they order nothing, and the ledger's mutex publishes the rest.
struct alignas(cache_line_size) site_tally {
  site_tally(const lock_site& site, lock_mode how)
      : lock(site.name),
        index(site.index),
        mode(how),
        caller(short_function_name(site.caller.function_name())) {
    if (lock.empty()) lock = "unnamed";
    if (is_plumbing(caller)) caller.clear();
    if (caller.empty()) return;
    file = site.caller.file_name();
    line = site.caller.line();
  }

  void clear() noexcept {
    for (std::atomic<std::uint64_t>* const count : {&acquisitions, &contended, &failed_tries}) {
      count->store(0, std::memory_order_relaxed);
    }
    wait.clear();
    hold.clear();
    caused_wait.clear();
  }

  /// The inside of a guard or a wrapper says nothing of who wanted the lock.
  static bool is_plumbing(std::string_view function) noexcept {
    return function.starts_with("std::") || function.starts_with("boost::") ||
           function.starts_with("cache_aligned::");
  }

  std::string lock;
  std::size_t index;
  lock_mode mode;
  std::string caller;
  std::string file;
  std::uint32_t line = 0;
  std::atomic<std::uint64_t> acquisitions{0};
  std::atomic<std::uint64_t> contended{0};
  std::atomic<std::uint64_t> failed_tries{0};
  live_histogram wait;
  live_histogram hold;
  live_histogram caused_wait;
};

/// Locking: only the thread that has borrowed a ledger uses `places_` or adds a tally. `mutex_`
/// keeps those additions from readers, so finding a known site takes no lock.
class alignas(cache_line_size) site_ledger {
 public:
  site_tally& tally_of(const lock_site& site, lock_mode mode) {
    place sought{
        site.name,         site.index, mode, site.caller.file_name(), site.caller.function_name(),
        site.caller.line()};
    if (const auto known = places_.find(sought); known != places_.end()) return *known->second;
    const std::lock_guard lock(mutex_);
    site_tally& added = tallies_.emplace_back(site, mode);
    sought.lock = site.name.empty() ? "" : std::string_view(added.lock);
    places_.emplace(sought, &added);
    return added;
  }

  void for_each(std::invocable<site_tally&> auto& visit) {
    const std::lock_guard lock(mutex_);
    std::ranges::for_each(tallies_, std::ref(visit));
  }

  site_ledger* next_spare = nullptr;  ///< Under the registry's mutex.

 private:
  /// A name is compared as text, since its memory may be used again for another.
  struct place {
    bool operator==(const place&) const = default;

    std::string_view lock;
    std::size_t index;
    lock_mode mode;
    const void* file;
    const void* function;
    std::uint32_t line;
  };

  struct place_hash {
    std::size_t operator()(const place& each) const noexcept {
      return static_cast<std::size_t>(
          combine(std::hash<std::string_view>{}(each.lock) + each.index,
                  reinterpret_cast<std::uintptr_t>(each.function) + each.line));
    }
  };

  std::unordered_map<place, site_tally*, place_hash> places_;
  std::mutex mutex_;
  std::deque<site_tally> tallies_;
};

/// Locking: `mutex_`, then a ledger's.
class lock_registry {
 public:
  site_ledger& borrow() {
    const std::lock_guard lock(mutex_);
    if (spare_ == nullptr) return ledgers_.emplace_back();
    return *std::exchange(spare_, spare_->next_spare);
  }

  void hand_back(site_ledger& ledger) noexcept {
    const std::lock_guard lock(mutex_);
    ledger.next_spare = std::exchange(spare_, &ledger);
  }

  void for_each(std::invocable<site_tally&> auto visit) {
    const std::lock_guard lock(mutex_);
    for (site_ledger& ledger : ledgers_) ledger.for_each(visit);
  }

 private:
  std::mutex mutex_;
  std::deque<site_ledger> ledgers_;
  site_ledger* spare_ = nullptr;
};

/// Never destroyed, as locks are taken in the destructors of globals. Visible, so that shared
/// libraries agree on one.
[[ARCLINE_VISIBLE]] inline lock_registry& the_lock_registry() {
  static lock_registry& registry = *new lock_registry;
  return registry;
}

}  // namespace arcline::detail
