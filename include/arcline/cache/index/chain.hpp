#pragma once

#include <atomic>
#include <bit>
#include <cassert>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <arcline/cache/index/bucket.hpp>
#include <arcline/cache/index/item.hpp>
#include <arcline/cache/memory/cell_pool.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/watch.hpp>

namespace arcline::detail {

/// What the chains of one index have in common.
struct chain_context {
  /// Changes when items move between chains, and when a chain's version wraps. Together they never
  /// repeat, however long a reader is delayed. Release: see `hash_index::search`.
  void next_epoch() noexcept { epoch.fetch_add(1, std::memory_order_release); }

  std::atomic<std::uint64_t> epoch{0};
  cell_pool overflow_buckets{fetch_size, fetch_size, late_readers::allowed};
};

/// A bucket and its overflow, locked for as long as this lives. Every bucket but the last is full.
///
/// Loads here are relaxed, since the lock orders the writers. Stores are at least release, for the
/// readers, who take no lock.
template <indexable Item, lock_watch Watch>
class locked_chain {
  using bucket = index_bucket<Item>;
  static_assert(sizeof(bucket) == fetch_size);
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr auto release = std::memory_order_release;

 public:
  /// A slot, until the chain next loses an item.
  struct position {
    explicit operator bool() const noexcept { return holder != nullptr; }
    [[nodiscard]] Item item() const noexcept {
      return holder == nullptr ? Item{} : holder->slots[slot].load(relaxed);
    }

    bucket* holder = nullptr;
    std::size_t slot = 0;
  };

  /// The exchange decides, and acquires what the last holder released.
  [[nodiscard]] static bool try_lock(bucket& home) noexcept {
    std::uint64_t word = home.control.load(relaxed);
    return (word & control_word::unlocked) != 0 &&
           home.control.compare_exchange_strong(word, word ^ control_word::unlocked,
                                                std::memory_order_acquire, relaxed);
  }

  static void unlock(bucket& home) noexcept {
    home.control.store(home.control.load(relaxed) | control_word::unlocked, release);
  }

  /// For a bucket that the caller has locked; or null, and then the chain is false.
  locked_chain(bucket* home, chain_context& context, Watch watch = {}) noexcept
      : home_(home), context_(&context), watch_(watch) {
    if (home == nullptr) return;
    watch_.acquired();
    lock_count::acquired();
  }

  locked_chain(const locked_chain&) = delete;
  locked_chain& operator=(const locked_chain&) = delete;

  ~locked_chain() {
    if (home_ == nullptr) return;
    unlock(*home_);
    watch_.released();
    lock_count::released();
  }

  explicit operator bool() const noexcept { return home_ != nullptr; }

  /// The first item that may have this hash and that `wanted` accepts. It may be shown an empty
  /// one.
  template <std::predicate<Item> Wanted>
  [[nodiscard]] position find(hash_bits hash, Wanted wanted) const {
    bucket* each = home_;
    do {
      auto hits = control_word::matches(each->control.load(relaxed), hash);
      for (; hits != 0; hits &= hits - 1) {
        const std::size_t slot = control_word::first_slot(hits);
        if (wanted(each->slots[slot].load(relaxed))) [[likely]] {
          return {not_null(each), slot};
        }
      }
    } while ((each = each->overflow.load(relaxed)) != nullptr);
    return {};
  }

  [[nodiscard]] position find(hash_bits hash, Item sought) const noexcept {
    return find(hash, [&](Item item) { return item == sought; });
  }

  template <std::invocable<Item> Visit>
  void for_each(Visit visit) const {
    for (bucket* each = home_; each != nullptr; each = each->overflow.load(relaxed)) {
      for (const std::atomic<Item>& slot : each->slots) {
        if (const Item item = slot.load(relaxed)) visit(item);
      }
    }
  }

  /// Whether the chain goes on past its first bucket.
  [[nodiscard]] bool overflows() const noexcept { return home_->overflow.load(relaxed) != nullptr; }

  /// More than two buckets, which chance alone seldom brings about.
  [[nodiscard]] bool is_long() const noexcept {
    return overflows() && home_->overflow.load(relaxed)->overflow.load(relaxed) != nullptr;
  }

  /// An empty slot, which the caller must go on to `set`. False when there is no memory for one.
  [[nodiscard]] position vacancy() noexcept {
    bucket* last = home_;
    while (bucket* const next = last->overflow.load(relaxed)) last = next;
    const auto empty = control_word::matches(last->control.load(relaxed), 0);
    return empty != 0 ? position{last, control_word::first_slot(empty)}
                      : position{extend(*last, *context_), 0};
  }

  /// Fills a vacancy, or takes the place of an item of the same hash that no reader pins. The tag
  /// comes first: a reader may come upon the slot by chance, and then every later one must find it
  /// too.
  static void set(position at, hash_bits hash, Item item) noexcept {
    std::atomic<std::uint64_t>& control = at.holder->control;
    control.store(control.load(relaxed) | (control_word::tag_of(hash) << (8 * at.slot)), release);
    at.holder->slots[at.slot].store(item, release);
  }

  /// For an item of the same hash, or none. Seq_cst, so that a reader who sets a hazard pointer and
  /// then finds the old item still here is seen by whoever reads the hazard pointers next.
  static void overwrite(position at, Item item) noexcept {
    at.holder->slots[at.slot].store(item, std::memory_order_seq_cst);
  }

  void remove(position at) noexcept {
    assert(at.item());
    if (!overflows()) [[likely]] {
      clear(at);
    } else {
      remove_and_close_gap(at, *home_, *context_);
    }
  }

  /// Removes every item that `unwanted` accepts. It may be asked again about an item that stays.
  template <std::predicate<Item> Unwanted>
  void remove_if(Unwanted unwanted) noexcept {
    for (bucket* each = home_; each != nullptr; each = each->overflow.load(relaxed)) {
      for (std::size_t slot = 0; slot < control_word::slots; ++slot) {
        const position at{each, slot};
        while (at.item() && unwanted(at.item())) {
          if (remove_and_close_gap(at, *home_, *context_) == each) return;
        }
      }
    }
  }

  /// Leaves an empty chain locked for good, as a bucket that is not in use.
  void close() noexcept {
    std::exchange(home_, nullptr)->control.store(0, release);
    watch_.released();
    lock_count::released();
  }

 private:
  static std::uint64_t tag_at(position at) noexcept {
    return control_word::tag_at(at.holder->control.load(relaxed), at.slot);
  }

  static void clear(position at) noexcept {
    overwrite(at, Item{});
    std::atomic<std::uint64_t>& control = at.holder->control;
    control.store(control.load(relaxed) & ~(std::uint64_t{0xff} << (8 * at.slot)), release);
  }

  /// A reader may still be in the cell from its last use, so it is emptied by atomic stores.
  [[ARCLINE_NOINLINE]] static bucket* extend(bucket& last, chain_context& context) noexcept {
    bucket* added = nullptr;
    const auto allocate = [&] {
      added = static_cast<bucket*>(context.overflow_buckets.allocate());
    };
    if (!succeeds(allocate)) return nullptr;
    added->overflow.store(nullptr, release);
    added->control.store(0, release);
    for (std::atomic<Item>& slot : added->slots) slot.store(Item{}, release);
    last.overflow.store(added, release);
    return added;
  }

  /// Returns the overflow bucket that this has freed, if it has.
  [[ARCLINE_NOINLINE]] static const bucket* remove_and_close_gap(position at, bucket& home,
                                                                 chain_context& context) noexcept {
    const auto change_version = [&] {
      const std::uint64_t word = home.control.load(relaxed) + control_word::one_version;
      const bool wraps = word < control_word::one_version;
      if (wraps) context.next_epoch();  // Twice, since a reader may come between the two writes.
      home.control.store(word, release);
      if (wraps) context.next_epoch();
    };
    bucket* before = nullptr;
    bucket* last = &home;
    while (bucket* const next = last->overflow.load(relaxed)) before = std::exchange(last, next);
    if (at.holder != last) {
      // Copy, new version, clear: a reader that misses the item in both places sees the version.
      const position filler{
          last, static_cast<std::size_t>(std::countr_zero(last->control.load(relaxed))) / 8};
      overwrite(at, filler.item());
      std::atomic<std::uint64_t>& tags = at.holder->control;
      tags.store(tags.load(relaxed) ^ ((tag_at(at) ^ tag_at(filler)) << (8 * at.slot)), release);
      change_version();
      at = filler;
    }
    clear(at);
    if (before == nullptr || last->control.load(relaxed) != 0) return nullptr;
    before->overflow.store(nullptr, release);
    change_version();
    context.overflow_buckets.deallocate(last);
    return last;
  }

  bucket* home_;
  chain_context* context_;
  [[ARCLINE_NO_UNIQUE_ADDRESS]] Watch watch_;
};

}  // namespace arcline::detail
