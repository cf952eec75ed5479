#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/index/item.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/segmented_array.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// A bucket's control word:
///
///   bits  0-47  a tag for each of six slots: a byte of the hash, or 0 while the slot is empty
///   bit     48  the lock of the whole chain (in its first bucket only)
///   bits 49-63  a version that changes when an item moves within the chain (likewise)
namespace control_word {

inline constexpr std::size_t slots = 6;
inline constexpr std::uint64_t lock_bit = std::uint64_t{1} << 48U;
inline constexpr std::uint64_t one_version = std::uint64_t{1} << 49U;

/// From the top of the hash; the bottom chooses the bucket.
constexpr std::uint64_t tag_of(hash_bits hash) noexcept { return std::max(hash >> 24U, 1U); }

/// A bit in each byte that equals `tag`. The lowest is always right; a higher one may not be.
constexpr std::uint64_t matches(std::uint64_t word, std::uint64_t tag) noexcept {
  constexpr std::uint64_t ones = 0x0101'0101'0101U;
  const std::uint64_t difference = word ^ (tag * ones);
  return (difference - ones) & ~difference & (ones << 7U);
}

constexpr std::size_t first_slot(std::uint64_t bits) noexcept {
  return static_cast<std::size_t>(std::countr_zero(bits)) / 8;
}

constexpr std::uint64_t tag_at(std::uint64_t word, std::size_t slot) noexcept {
  return (word >> (8 * slot)) & 0xffU;
}

constexpr std::uint64_t with_tag(std::uint64_t word, std::size_t slot, std::uint64_t tag) noexcept {
  return word ^ ((tag_at(word, slot) ^ tag) << (8 * slot));
}

constexpr bool same_version(std::uint64_t one, std::uint64_t other) noexcept {
  return (one ^ other) < one_version;
}

}  // namespace control_word

template <indexable Item>
struct alignas(fetch_size) index_bucket {
  std::atomic<std::uint64_t> control{0};
  std::array<std::atomic<Item>, control_word::slots> slots{};
  std::atomic<index_bucket*> overflow{nullptr};
};

/// Overflow buckets. They are reused but never freed, so a reader that strays into one after it
/// has left the chain reads only valid memory, and learns from the version that it strayed.
/// Under churn they come and go all the time, so each stripe keeps a few. Other stripes cannot have
/// those, so their number follows the size of the index: it bounds what threads leave behind.
///
/// Locking: one lock at a time, inside a chain's.
template <indexable Item>
class spare_buckets {
  using bucket = index_bucket<Item>;

 public:
  /// An empty bucket, or null when there is no memory.
  [[gnu::noinline]] bucket* take() noexcept {
    {
      stack& local = stripes_.local();
      const guard lock(local.lock, lock_name);
      if (local.size > 0) return local.pop();
    }
    const guard lock(shared_.lock, lock_name);
    if (shared_.size > 0) return shared_.pop();
    const std::size_t share =
        std::clamp(all_.size() / (2 * stripes_.size()), least_kept, most_kept);
    if (share != kept_in_stripe_.load(relaxed)) kept_in_stripe_.store(share, relaxed);
    return all_.try_append();
  }

  [[gnu::noinline]] void give_back(bucket& empty) noexcept {
    {
      stack& local = stripes_.local();
      const guard lock(local.lock, lock_name);
      if (local.size < kept_in_stripe_.load(relaxed)) return local.push(empty);
    }
    const guard lock(shared_.lock, lock_name);
    shared_.push(empty);
  }

 private:
  static constexpr const char* lock_name = "cache.overflow";
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr std::size_t least_kept = 2;
  static constexpr std::size_t most_kept = 64;

  /// Its stores are release: a stray reader that sees one also sees the new version. Its load
  /// is relaxed, under the lock.
  struct stack {
    void push(bucket& empty) noexcept {
      empty.overflow.store(std::exchange(top, &empty), std::memory_order_release);
      ++size;
    }
    bucket* pop() noexcept {
      bucket* const taken = std::exchange(top, top->overflow.load(std::memory_order_relaxed));
      taken->overflow.store(nullptr, std::memory_order_release);
      --size;
      return taken;
    }

    spinlock lock;
    bucket* top = nullptr;
    std::size_t size = 0;
  };

  striped<stack> stripes_;
  std::atomic<std::size_t> kept_in_stripe_{least_kept};  ///< Relaxed: it only steers.
  alignas(cache_line_size) stack shared_;
  segmented_array<bucket> all_;
};

}  // namespace arcline::detail
