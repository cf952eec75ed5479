#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/cpu.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

/// While it names an entry, that entry is neither evicted nor destroyed.
class hazard_pointer {
 public:
  /// Release: the holder's reads of the value come before its destruction.
  void release() noexcept { entry_.store(nullptr, std::memory_order_release); }

 private:
  friend class hazard_table;

  /// Seq_cst, against `entry_status::set_evictable` and the clearing of an index slot.
  [[ARCLINE_ALWAYS_INLINE]] bool try_set(const void* entry) noexcept {
    const void* vacant = nullptr;
    return entry_.compare_exchange_strong(vacant, entry, std::memory_order_seq_cst,
                                          std::memory_order_relaxed);
  }

  std::atomic<const void*> entry_{nullptr};
  std::atomic<std::uint64_t> hits_{0};
};

/// Keeps an entry alive and resident: by a hazard pointer or, if that is null, by its count.
template <cache_node Node>
struct entry_pin {
  explicit operator bool() const noexcept { return entry != nullptr; }

  Node* entry = nullptr;
  hazard_pointer* hazard = nullptr;
};

/// For each stripe, one line with all that most lookups write: hazard pointers, the counts of hits
/// and misses, and the last miss. All but the pointers are relaxed, since they order nothing.
class hazard_table {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  struct claim {
    hazard_pointer* hazard = nullptr;  ///< Null if the line is full.
    /// The line's last pointer is only lent: its holder takes a counted pin and gives it back. So a
    /// thread that keeps many handles still finds entries without a lock.
    bool lent = false;
  };

  /// The usual case of `protect`: null unless this thread used its line last, and the first pointer
  /// is free.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] hazard_pointer* try_protect(const void* entry) noexcept {
    const thread_hints& thread = unchecked_thread_hints();
    line& mine = lines_.of(thread);
    hazard_pointer& first = mine.hazards.front();
    return mine.last_user.load(relaxed) == thread.identity && first.try_set(entry)
               ? not_null(&first)
               : nullptr;
  }

  /// The entry may already be gone: it is not read here, nor by those who scan the pointers.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] claim protect(const void* entry) noexcept {
    hazard_pointer* const first = try_protect(entry);
    return first != nullptr ? claim{first} : protect_slowly(entry);
  }

  /// Shows `visit` what each pointer names, which may already be gone.
  void scan(std::invocable<const void*> auto visit) const {
    lines_.for_each([&](const line& each) {
      ARCLINE_UNROLL
      for (const hazard_pointer& hazard : each.hazards) {
        // Seq_cst: the other half of `try_set`. It also acquires `release`.
        if (const void* const named = hazard.entry_.load(std::memory_order_seq_cst)) visit(named);
      }
    });
  }

  /// Moves the entries that some pointer names to the end of the batch, and returns the others.
  [[nodiscard, ARCLINE_NOINLINE]] std::span<void*> unnamed_among(
      std::span<void*> batch) const noexcept {
    scan([&](const void* named) { batch = without(named, batch); });
    return batch;
  }

  [[nodiscard]] bool names(void* entry) const noexcept {
    return unnamed_among({&entry, 1}).empty();
  }

  /// `held` is the hit's own pointer, or null for a counted pin.
  [[ARCLINE_ALWAYS_INLINE]] void count_hit(hazard_pointer* held) noexcept {
    if (held != nullptr) [[likely]] {
      // Only the holder writes this count, and the pointer's own hand-over orders the holders.
      held->hits_.store(held->hits_.load(relaxed) + 1, relaxed);
    } else {
      lines_.local().hazards.back().hits_.fetch_add(1, relaxed);
    }
  }

  /// These two return the hash of the stripe's last miss, or 0 if that has been taken.
  hash_bits count_miss(hash_bits hash) noexcept {
    line& mine = lines_.local();
    mine.misses.fetch_add(1, relaxed);
    return mine.replace_last_miss(hash);
  }
  hash_bits take_last_miss() noexcept {
    return lines_.of(unchecked_thread_hints()).replace_last_miss(0);
  }

  void describe(cache_stats& stats) const noexcept {
    lines_.for_each([&](const line& each) {
      for (const hazard_pointer& hazard : each.hazards) stats.hits += hazard.hits_.load(relaxed);
      stats.misses += each.misses.load(relaxed);
    });
  }

 private:
  static constexpr std::uint32_t nobody = ~std::uint32_t{0};

  struct line {
    /// Threads that share the stripe may lose a hash, or both get it. It only steers a heuristic.
    hash_bits replace_last_miss(hash_bits hash) noexcept {
      const hash_bits before = last_miss.load(relaxed);
      last_miss.store(hash, relaxed);
      return before;
    }

    std::array<hazard_pointer, 7> hazards;
    std::atomic<std::uint64_t> misses{0};
    std::atomic<std::uint32_t> last_user{nobody};  ///< Relaxed: only a hint.
    std::atomic<hash_bits> last_miss{0};
  };
  static_assert(sizeof(line) <= cache_line_size);

  [[ARCLINE_NOINLINE]] claim protect_slowly(const void* entry) noexcept {
    const thread_hints& thread = this_thread_hints();
    line& mine = lines_.of(thread);
    if (mine.last_user.load(relaxed) != thread.identity &&
        mine.last_user.exchange(thread.identity, relaxed) != nobody) {
      note_stripe_collision();
    }
    for (hazard_pointer& each : mine.hazards) {
      // The relaxed read only saves a failing exchange.
      if (each.entry_.load(relaxed) == nullptr && each.try_set(entry)) {
        return {&each, &each == &mine.hazards.back()};
      }
    }
    return {};
  }

  [[ARCLINE_NOINLINE]] static std::span<void*> without(const void* named,
                                                       std::span<void*> batch) noexcept {
    const auto found = std::ranges::find(batch, named);
    if (found == batch.end()) return batch;
    std::swap(*found, batch.back());
    return batch.first(batch.size() - 1);
  }

  striped<line> lines_;
};

}  // namespace arcline::detail
