#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <arcline/cache/index/bucket.hpp>
#include <arcline/cache/index/item.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/watch.hpp>

namespace arcline::detail {

/// A bucket and its overflow, locked for as long as this lives. Every bucket but the last is full.
///
/// Loads here are relaxed, since the lock orders the writers. Stores are at least release, for the
/// readers, who take no lock.
template <indexable Item, lock_watch Watch>
class locked_chain {
  using bucket = index_bucket<Item>;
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

  locked_chain() = default;

  /// Does not wait; the chain is false if it was busy. The exchange decides, and acquires what the
  /// last holder released.
  locked_chain(bucket& home, spare_buckets<Item>& spares) noexcept : spares_(&spares) {
    std::uint64_t word = home.control.load(relaxed);
    if ((word & control_word::lock_bit) == 0 &&
        home.control.compare_exchange_strong(word, word | control_word::lock_bit,
                                             std::memory_order_acquire, relaxed)) {
      home_ = &home;
      lock_count::acquired();
    }
  }

  locked_chain(locked_chain&& other) noexcept
      : home_(std::exchange(other.home_, nullptr)), spares_(other.spares_), watch_(other.watch_) {}
  locked_chain& operator=(locked_chain&&) = delete;

  ~locked_chain() {
    if (home_ == nullptr) return;
    home_->control.store(home_->control.load(relaxed) & ~control_word::lock_bit, release);
    watch_.released();
    lock_count::released();
  }

  /// Tells `watch` that the chain is locked, and later that it is not.
  void report_to(Watch watch) noexcept {
    watch_ = watch;
    watch_.acquired();
  }

  explicit operator bool() const noexcept { return home_ != nullptr; }

  /// The first item that may have this hash and that `wanted` accepts.
  template <std::predicate<Item> Wanted>
  [[nodiscard]] position find(hash_bits hash, Wanted wanted) const {
    for (bucket* each = home_; each != nullptr; each = each->overflow.load(relaxed)) {
      auto hits = control_word::matches(each->control.load(relaxed), control_word::tag_of(hash));
      for (; hits != 0; hits &= hits - 1) {
        const position at{each, control_word::first_slot(hits)};
        if (const Item item = at.item(); item && wanted(item)) return at;
      }
    }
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

  /// More than two buckets, which chance alone seldom brings about.
  [[nodiscard]] bool is_long() const noexcept {
    const bucket* const second = home_->overflow.load(relaxed);
    return second != nullptr && second->overflow.load(relaxed) != nullptr;
  }

  /// An empty slot, which the caller must go on to fill. False when there is no memory for one.
  [[nodiscard]] position vacancy() noexcept {
    bucket& last = *last_two().second;
    if (const auto empty = control_word::matches(last.control.load(relaxed), 0); empty != 0) {
      return {&last, control_word::first_slot(empty)};
    }
    bucket* const added = spares_->take();
    last.overflow.store(added, release);
    return {added, 0};
  }

  /// Fills a vacancy, or takes the place of an item of the same hash with no gap between the two.
  void set(position at, hash_bits hash, Item item) noexcept {
    write(at, control_word::tag_of(hash), item);
  }

  void remove(position at) noexcept {
    const auto [before_last, last] = last_two();
    if (at.holder != last) {
      // Copy, new version, clear: a reader that misses the item in both places sees the version.
      const std::uint64_t tags = last->control.load(relaxed);
      const position filler{last, control_word::first_slot(tags)};
      write(at, control_word::tag_at(tags, filler.slot), filler.item());
      change_version();
      at = filler;
    }
    write(at, 0, Item{});
    if (before_last != nullptr && last->control.load(relaxed) == 0) {
      before_last->overflow.store(nullptr, release);
      change_version();
      spares_->give_back(*last);
    }
  }

  /// Removes every item that `unwanted` accepts. It may be asked again about an item that stays.
  template <std::predicate<Item> Unwanted>
  void remove_if(Unwanted unwanted) noexcept {
    for (bucket* each = home_; each != nullptr; each = each->overflow.load(relaxed)) {
      for (std::size_t slot = 0; slot < control_word::slots; ++slot) {
        const position at{each, slot};
        while (at.item() && unwanted(at.item())) {
          const bool frees_bucket = each != home_ && holds_one_item(*each);
          remove(at);
          if (frees_bucket) return;
        }
      }
    }
  }

 private:
  static void write(position at, std::uint64_t tag, Item item) noexcept {
    std::atomic<Item>& slot = at.holder->slots[at.slot];
    // Overwriting is seq_cst, so that a reader who fills a pin slot and then finds the old item
    // still here is seen by whoever reads the pin slots before destroying it.
    if (slot.load(relaxed)) {
      slot.store(item, std::memory_order_seq_cst);
    } else {
      slot.store(item, release);
    }
    std::atomic<std::uint64_t>& control = at.holder->control;
    control.store(control_word::with_tag(control.load(relaxed), at.slot, tag), release);
  }

  static bool holds_one_item(const bucket& overflow) noexcept {
    const std::uint64_t tags = overflow.control.load(relaxed);
    return control_word::with_tag(tags, control_word::first_slot(tags), 0) == 0;
  }

  void change_version() noexcept {
    home_->control.store(home_->control.load(relaxed) + control_word::one_version, release);
  }

  [[nodiscard]] std::pair<bucket*, bucket*> last_two() const noexcept {
    bucket* before = nullptr;
    bucket* last = home_;
    while (bucket* const next = last->overflow.load(relaxed)) before = std::exchange(last, next);
    return {before, last};
  }

  bucket* home_ = nullptr;
  spare_buckets<Item>* spares_ = nullptr;
  [[no_unique_address]] Watch watch_{};
};

}  // namespace arcline::detail
