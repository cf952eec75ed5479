#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace arcline::bench {

inline constexpr std::size_t block_size = 8192;

/// Requests that are generated once and served to every contender. A key's value is the key.
struct workload {
  /// The keys that one thread asks for, round and round. The length is a power of two.
  [[nodiscard]] const std::vector<std::uint32_t>& stream_of(std::size_t thread) const {
    return streams[thread % streams.size()];
  }

  std::size_t capacity = 0;
  std::uint32_t resident_keys = 0;  ///< Keys below this are put in beforehand.
  std::vector<std::vector<std::uint32_t>> streams;
  std::vector<std::byte> blocks;  ///< If not empty, a hit copies out its key's block while pinned.
};

/// Zipf 0.99 over 65,536 keys, all resident.
const workload& zipf_hits();

/// Every thread reads the same key.
const workload& one_hot_key();

/// Zipf 0.99 over 2^20 keys, with room for 65,536; a miss inserts.
const workload& churn();

inline constexpr std::size_t copying_threads = 32;

/// Each thread copies out random cached 8 KiB blocks of its own range. The ranges total a
/// sixteenth of the machine's memory, up to 1 GiB.
const workload& block_copies();

}  // namespace arcline::bench
