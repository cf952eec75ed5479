#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

namespace arcline {

enum class removal_cause : std::uint8_t {
  evicted,   ///< To make room.
  replaced,  ///< By a write to its key, even one whose own value could not be kept.
  erased,    ///< By `erase`, `erase_if` or `clear`.
};

enum class reclaim_mode : std::uint8_t {
  caller,  ///< Whoever writes makes room. The cache starts no thread.
};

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

  reclaim_mode reclaim = reclaim_mode::caller;

  /// Mixed into every hash. It differs from cache to cache unless it is set, for repeatable runs.
  std::optional<std::uint64_t> hash_seed = std::nullopt;
};

}  // namespace arcline
