#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include <arcline/cache.hpp>

#include "scenarios/scenario.hpp"

namespace arcline::bench {

template <complete_policy Policy, class Replacement>
using number_cache = cache<std::uint64_t, std::uint64_t, Policy, Replacement>;

/// Caches the keys below `count`, and uses each until more uses change nothing.
template <complete_policy Policy, class Replacement>
void make_resident(number_cache<Policy, Replacement>& cache, std::uint64_t count) {
  for (std::uint64_t key = 0; key < count; ++key) cache.put(key, key);
  for (std::uint64_t use = 0; use < 4 * count; ++use) {
    if (!cache.get(use % count)) throw std::logic_error("a scenario's keys do not fit");
  }
}

/// Hits on keys that all threads share.
template <complete_policy Policy, class Replacement>
class cache_hits {
 public:
  explicit cache_hits(std::size_t /*threads*/) { make_resident(cache_, keys); }
  void operate(std::size_t /*thread*/) { keep(&*cache_.get(random_below(keys))); }

 private:
  static constexpr std::size_t keys = 1'024;

  number_cache<Policy, Replacement> cache_{{.capacity = 2 * keys, .hash_seed = 1}};
};

/// Skewed requests, close to Zipf's law, for 16 times as many keys as fit. A miss inserts.
template <complete_policy Policy, class Replacement>
class cache_churn {
  static constexpr std::size_t key_bits = 20;
  static constexpr std::size_t capacity = (std::size_t{1} << key_bits) / 16;

 public:
  static constexpr std::uint64_t warm_up = 6 * capacity;
  explicit cache_churn(std::size_t /*threads*/, std::size_t sublists = 0)
      : cache_({.capacity = capacity, .sublists = sublists, .hash_seed = 1}) {}

  void operate(std::size_t /*thread*/) {
    // Each power of two is as likely as the next.
    const std::uint64_t least = std::uint64_t{1} << random_below(key_bits);
    const std::uint64_t key = least + random_below(least);
    if (!cache_.get(key)) cache_.put(key, key);
  }

  [[nodiscard]] cache_stats stats() { return cache_.stats(); }

 private:
  number_cache<Policy, Replacement> cache_;
};

/// The job of illumos 5497: each thread copies out random cached 8 KiB blocks of its own range.
template <complete_policy Policy, class Replacement>
class own_blocks {
 public:
  explicit own_blocks(std::size_t threads, std::size_t sublists = 0)
      : blocks_(threads * per_thread),
        copies_(threads),
        cache_({.capacity = 2 * blocks_.size(), .sublists = sublists, .hash_seed = 1}) {
    make_resident(cache_, blocks_.size());
  }

  void operate(std::size_t thread) {
    const auto pinned = cache_.get((thread * per_thread) + random_below(per_thread));
    std::memcpy(&copies_[thread], &blocks_[*pinned], block_size_);
    keep(&copies_[thread]);
  }

 private:
  static constexpr std::size_t per_thread = 32;

  struct alignas(cache_line_size) block {
    std::array<std::byte, 8'192> bytes{};
  };

  std::size_t block_size_ = sizeof(block);  ///< A variable, so that the copy is the library's.
  std::vector<block> blocks_;
  std::vector<block> copies_;
  number_cache<Policy, Replacement> cache_;
};

}  // namespace arcline::bench
