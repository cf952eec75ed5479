#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace arcline::bench {

inline constexpr std::size_t block_size = 8192;

/// Marks a request as an insert-or-replace of the key in its other bits.
inline constexpr std::uint32_t write_bit = 1U << 31U;

/// Requests that are generated once and served to every contender. A key's value is the key.
struct workload {
  /// The keys that one thread asks for, round and round. The length is a power of two.
  [[nodiscard]] const std::vector<std::uint32_t>& stream_of(std::size_t thread) const {
    return streams[thread % streams.size()];
  }

  [[nodiscard]] std::string_view name_of(std::uint64_t key) const {
    return {&names[key * name_size], name_size};
  }

  std::size_t capacity = 0;
  std::uint32_t resident_keys = 0;  ///< Keys below this are put in beforehand.
  std::vector<std::vector<std::uint32_t>> streams;
  std::vector<std::byte> blocks;  ///< If not empty, a hit copies out its key's block while pinned.
  std::string names{};            ///< For string keys: each key's name, end to end.
  std::size_t name_size = 0;  ///< Not a constant, or inlined contenders would be compiled for it.
};

/// Zipf 0.99 over 65,536 keys, all resident.
const workload& zipf_hits();

/// Every thread reads the same key.
const workload& one_hot_key();

/// Zipf 0.99 over 2^20 keys, with room for 65,536; a miss inserts.
const workload& churn();

/// `zipf_hits` and `churn`, with 40-byte names whose first 24 bytes are the same.
const workload& named_zipf_hits();
const workload& named_churn();

/// `zipf_hits`, in which a quarter of the requests have `write_bit`.
const workload& zipf_writes();

/// Uniform over so many keys, all resident. The stream is at least twice as long.
workload uniform_hits(std::uint32_t keys);

inline constexpr std::size_t copying_threads = 32;

/// Each thread copies out random cached 8 KiB blocks of its own range. The ranges total a
/// sixteenth of the machine's memory, up to 1 GiB.
const workload& block_copies();

}  // namespace arcline::bench
