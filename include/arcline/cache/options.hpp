#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ratio>

#include <arcline/platform/errors.hpp>

namespace arcline {

/// Why a value left, as `on_removal` is told.
enum class removal_cause : std::uint8_t {
  evicted,   ///< To make room, or by `flush`.
  replaced,  ///< By a write to its key, even one whose own value could not be kept.
  erased,    ///< By `erase`, `erase_if` or `clear`.
  expired,   ///< Its deadline had passed.
};

/// Every `std::chrono::duration` converts to it, and even the largest does not overflow.
using cache_duration = std::chrono::duration<double, std::nano>;

/// For `compute`: the new value expires when the old one would have.
inline constexpr struct keep_deadline_t {
} keep_deadline;

/// Which threads evict, and run `on_removal` and the destructors. See docs/cache.md.
enum class reclaim_mode : std::uint8_t {
  caller,      ///< Whoever writes makes room. The cache starts no thread.
  background,  ///< One thread evicts, and another runs the listener and the destructors.
};

/// For `cache`. Only the capacity needs choosing: at 0, nothing is kept.
template <class Key, class Value>
struct cache_options {
  /// The most weight that the cache holds; without a weigher, the most entries.
  std::size_t capacity = 0;

  /// How many sublists each list has, up to `max_sublists`. With 0 it follows the CPUs.
  std::size_t sublists = 0;

  /// Called once for each new value, with no lock held. A weight of 0 counts as 1.
  std::function<std::size_t(const Key&, const Value&)> weigher = nullptr;

  /// Called once for each value that leaves, with no lock held. It may call the cache. What it
  /// throws is dropped, and counted in `cache_stats::listener_errors`.
  std::function<void(const Key&, const Value&, removal_cause)> on_removal = nullptr;

  /// Whether writers make room, or threads that the cache starts.
  reclaim_mode reclaim = reclaim_mode::caller;

  /// The most entries that eviction deals with in one hold of a sublist's lock.
  std::size_t evict_batch_limit = 10;

  /// In background mode, writers run on until the cache is `capacity >> overflow_shift` over.
  unsigned overflow_shift = 8;

  /// In background mode, writers wait while this many removed values await the second thread, or
  /// while their weight is at least both this and a quarter of the capacity.
  std::size_t backlog_limit = 4096;

  /// Mixed into every hash. It differs from cache to cache unless it is set, for repeatable runs.
  std::optional<std::uint64_t> hash_seed = std::nullopt;

  /// What it would cost to miss this value, in any one unit: 1 to count requests, or the seconds
  /// that it took to make. `lazy_arc` then prefers what saves the most for its weight. Unset, the
  /// cost is the weight. Called once for each new value, with no lock held. A result that is
  /// negative, infinite or not a number makes the write throw `std::invalid_argument`.
  std::function<double(const Key&, const Value&)> miss_cost = nullptr;

  // A value expires at the earliest of the deadlines that the next three give. See docs/expiry.md.

  std::optional<cache_duration> expire_after_write = std::nullopt;

  /// After its write, or its last `get` or `get_or_load`. It may be early by a sixteenth, or a
  /// millisecond.
  std::optional<cache_duration> expire_after_access = std::nullopt;

  /// After its write. Called once for each new value, with no lock held. At 0 or less, the value is
  /// not kept.
  std::function<cache_duration(const Key&, const Value&)> lifetime = nullptr;

  /// So long after a write, one `get_or_load` reloads the value, while the others get the old one.
  std::optional<cache_duration> refresh_after = std::nullopt;

  /// In place of `steady_clock`. Any thread may call it, with no lock held. It must not go back,
  /// throw, or call the cache.
  std::function<std::chrono::steady_clock::time_point()> clock = nullptr;

  /// A `refresh_after` for each new value, called as `lifetime` is. The earlier of the two counts.
  std::function<cache_duration(const Key&, const Value&)> freshness = nullptr;
};

namespace detail {

struct expiry_options {
  /// Whether entries need times at all.
  explicit operator bool() const noexcept {
    return after_write || after_access || refresh_after || has_lifetime || has_freshness;
  }

  std::optional<cache_duration> after_write;
  std::optional<cache_duration> after_access;
  std::optional<cache_duration> refresh_after;
  bool has_lifetime;
  bool has_freshness;
};

/// The options that do not depend on the types.
struct engine_options {
  std::size_t capacity;
  std::size_t sublists;
  reclaim_mode reclaim;
  std::size_t evict_batch_limit;
  unsigned overflow_shift;
  std::size_t backlog_limit;
  std::optional<std::uint64_t> hash_seed;
  bool has_miss_cost;
  expiry_options expiry;
  std::function<std::chrono::steady_clock::time_point()> clock;
};

inline engine_options checked(engine_options options) {
  require(options.reclaim == reclaim_mode::caller || options.reclaim == reclaim_mode::background,
          "reclaim is not a reclaim_mode");
  require_within("evict_batch_limit", options.evict_batch_limit, 1);
  require_within("overflow_shift", options.overflow_shift, 0, 63);
  require_within("backlog_limit", options.backlog_limit, 1);
  const auto is_valid = [](std::optional<cache_duration> length) {
    return !length || length->count() >= 0;
  };
  require(is_valid(options.expiry.after_write), "expire_after_write must be 0 or more");
  require(is_valid(options.expiry.after_access), "expire_after_access must be 0 or more");
  require(is_valid(options.expiry.refresh_after), "refresh_after must be 0 or more");
  return options;
}

}  // namespace detail
}  // namespace arcline
