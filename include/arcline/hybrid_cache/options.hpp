#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include <arcline/cache/options.hpp>
#include <arcline/l2_store/options.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/vdev_queue/disk_file.hpp>

namespace arcline {

/// For `hybrid_cache`. The first three need choosing. See docs/hybrid_cache.md.
template <class Key, class Value>
struct hybrid_cache_options {
  /// The bytes of memory for the entries in RAM and for L2's index, which may take up to half.
  std::size_t capacity = std::size_t{64} << 20U;

  /// A file, which is made if need be, or a block device; and how many bytes of it to use.
  std::filesystem::path l2_path{};
  std::uint64_t l2_size = 0;

  /// The most bytes a second that are written to L2, except by `sync` and the destructor.
  std::uint64_t l2_write_rate = std::uint64_t{64} << 20U;

  /// Without the thread, only `feed_l2`, `sync` and the destructor write to L2.
  bool l2_feed_thread = true;

  /// Direct I/O keeps the kernel from caching L2's records.
  io_mode caching = io_mode::direct_if_possible;

  // The next six are as for `cache`.
  std::size_t sublists = 0;
  std::optional<std::uint64_t> hash_seed = std::nullopt;
  std::optional<cache_duration> expire_after_write = std::nullopt;
  std::optional<cache_duration> expire_after_access = std::nullopt;
  std::function<cache_duration(const Key&, const Value&)> lifetime = nullptr;
  std::function<std::chrono::steady_clock::time_point()> clock = nullptr;

  /// For the deadlines on L2, in place of `system_clock`. With only a `clock`, they follow that
  /// from the time at which the cache is made.
  std::function<std::chrono::system_clock::time_point()> wall_clock = nullptr;
};

namespace detail {

template <class Key, class Value>
hybrid_cache_options<Key, Value> checked(const hybrid_cache_options<Key, Value>& options) {
  require_within("l2_size", options.l2_size, l2_least_persistent_size, std::uint64_t{1} << 62U);
  require_within("l2_write_rate", options.l2_write_rate, 1);
  check(options.caching);
  return options;
}

}  // namespace detail
}  // namespace arcline
