#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <arcline/hybrid_cache.hpp>

#include "l2_store/recording_disk.hpp"
#include "support/sizes.hpp"

namespace arcline::test {

using real_hybrid = hybrid_cache<std::uint64_t, std::string>;
using modelled_hybrid = hybrid_cache<std::uint64_t, std::string, codec<std::string>,
                                     codec<std::uint64_t>, recording_disk>;
using hybrid_options = real_hybrid::options;

/// Nothing is written unless a call asks for it.
inline hybrid_options by_hand(std::size_t capacity = mib, std::uint64_t l2_size = 4 * mib) {
  return {.capacity = capacity,
          .l2_size = l2_size,
          .l2_write_rate = UINT64_MAX,
          .l2_feed_thread = false,
          .hash_seed = 1};
}

/// It shows its key and version. All versions of one size take the same room.
inline std::string value_of(std::uint64_t key, std::uint64_t version = 0, std::size_t size = 100) {
  std::string value = std::to_string(version) + " of " + std::to_string(key);
  value.resize(size, static_cast<char>('a' + ((key + version) % 26)));
  return value;
}

/// Empty for a miss.
template <class Hybrid>
std::string text_in(Hybrid& hybrid, std::uint64_t key) {
  return hybrid.get_copy(key).value_or("");
}

template <class Hybrid>
void put_all(Hybrid& hybrid, std::uint64_t first, std::uint64_t end, std::size_t size = 100) {
  for (std::uint64_t key = first; key < end; ++key) {
    hybrid.put(key, value_of(key, 0, size));
    if (key % 64 == 0 && hybrid.stats().l2_queued_size > 64 * kib) hybrid.feed_l2();
  }
}

/// How many of them it serves. A wrong value makes that the largest number.
template <class Hybrid>
std::uint64_t count_served(Hybrid& hybrid, std::uint64_t first, std::uint64_t end,
                           std::size_t size = 100) {
  std::uint64_t count = 0;
  for (std::uint64_t key = first; key < end; ++key) {
    const auto found = hybrid.get(key);
    if (found && *found != value_of(key, 0, size)) return UINT64_MAX;
    count += found ? 1U : 0U;
  }
  return count;
}

/// The cache that would start if the one on that disk crashed after so many commands.
struct restarted {
  restarted(recording_disk& old, const hybrid_options& options, crash kind = crash::kill,
            std::optional<std::size_t> commands = std::nullopt)
      : hybrid(options, (old.replay(commands.value_or(old.commands()), kind, disk), disk)) {}

  recording_disk disk;
  modelled_hybrid hybrid;
};

}  // namespace arcline::test
