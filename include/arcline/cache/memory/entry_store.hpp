#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/entry/hazard_table.hpp>
#include <arcline/cache/memory/cell_pool.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// What the store needs to know of an entry with its key and value.
template <cache_node Node>
struct entry_layout {
  std::size_t size;
  std::size_t alignment;
  std::size_t prefix;               ///< The bytes in front of it: its weight, cost and times.
  void (*destroy)(Node&) noexcept;  ///< Null if that would do nothing.
};

/// The memory of entries, from allocation to destruction. A removed entry is *retired*: it waits
/// until no hazard pointer names it, and one scan of the pointers serves a batch. Apart from
/// entries that were pinned at the last scan, a stripe holds fewer than a batch, and all stripes
/// together at most an eighth of the capacity. An entry with counted pins is left to the last of
/// them.
///
/// Locking: one lock a stripe, which is not held around the destructors. Hold no other.
template <cache_node Node>
class entry_store {
 public:
  entry_store(entry_layout<Node> layout, const hazard_table& hazards) noexcept
      : hazards_(&hazards),
        destroy_(layout.destroy),
        prefix_(round_up(layout.prefix, layout.alignment)),
        cells_(prefix_ + round_up(layout.size, layout.alignment), layout.alignment) {}

  [[nodiscard]] bool has_destructors() const noexcept { return destroy_ != nullptr; }

  void destroy_promptly() noexcept { batch_limit_ = 1; }

  /// Memory for one entry, with room for its prefix.
  [[nodiscard]] void* allocate() {
    stripes_.build();
    return static_cast<std::byte*>(cells_.allocate()) + prefix_;
  }

  /// The same, or null if that would take more than a few steps.
  [[nodiscard]] void* try_allocate() noexcept {
    auto* const cell = static_cast<std::byte*>(cells_.try_allocate());
    return cell == nullptr ? nullptr : not_null(cell + prefix_);
  }

  [[ARCLINE_NOINLINE]] void deallocate(void* unused) noexcept {
    cells_.deallocate(cell_of(unused));
  }

  /// For an entry that no other thread can reach.
  void destroy(Node& entry) noexcept {
    if (destroy_ != nullptr) destroy_(entry);
    deallocate(&entry);
  }

  /// For one entry or more. With `promptly`, they do not wait for a batch to fill.
  void retire(node_queue<Node>& removed, std::size_t capacity, bool promptly) noexcept {
    stripe& local = stripes_.of(unchecked_thread_hints());  // A sweep assigns them.
    guard lock(local.lock, lock_name);
    do {
      Node& entry = *not_null(removed.pop_front());
      local.retired.push_back(entry);
      const std::size_t weight = entry.weight();
      local.new_weight += weight;
      if (local.new_weight < weight) [[unlikely]] {
        promptly = true;  // The sum has wrapped.
      }
      ++local.size;
    } while (removed.front() != nullptr);
    if (promptly || local.size - local.pinned >= batch_limit_ ||
        local.new_weight > capacity >> allowance_shift_) {
      sweep(local, std::move(lock));
    }
  }

  /// Destroys every retired entry that has no pin, and those that only they kept pinned. Each round
  /// after the first must free one that was pinned, so other writers cannot keep this going.
  [[ARCLINE_NOINLINE]] void destroy_retired() noexcept {
    swept round = sweep_all();
    for (std::size_t left = round.pinned; left > 0 && round.freed > 0; --left) round = sweep_all();
  }

  void trim() noexcept { cells_.trim(); }

  /// Right after `trim`, whether every entry has been destroyed.
  [[nodiscard]] bool empty() noexcept { return cells_.bytes_held() == 0; }

 private:
  static constexpr const char* lock_name = "cache.retired";
  static constexpr std::size_t batch_size = cell_pool::max_batch;

  struct stripe {
    spinlock lock;
    node_queue<Node> retired;
    std::size_t size = 0;
    std::size_t pinned = 0;      ///< How many the last sweep left.
    std::size_t new_weight = 0;  ///< Since then.
  };

  struct swept {
    std::size_t freed = 0;
    std::size_t pinned = 0;
  };

  [[nodiscard]] void* cell_of(void* entry) const noexcept {
    return static_cast<std::byte*>(entry) - prefix_;
  }

  swept sweep_all() noexcept {
    swept all;
    stripes_.for_each([&](stripe& each) {
      const swept one = sweep(each, guard(each.lock, lock_name));
      all = {all.freed + one.freed, all.pinned + one.pinned};
    });
    return all;
  }

  /// It takes all that it will destroy before it unlocks. So the caller's own entries stay its own,
  /// and a destructor that retires another does not find the rest, and nest.
  [[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] swept sweep(stripe& own, guard<spinlock> lock) noexcept {
    std::array<void*, batch_size> batch;
    std::size_t doomed = 0;
    node_queue<Node> more_doomed;
    swept done;
    for (std::size_t unseen = own.size; unseen > 0;) {
      for (; doomed > 0; --doomed) more_doomed.push_back(*static_cast<Node*>(batch[doomed - 1]));
      const auto taken = std::span(batch).first(std::min(unseen, batch.size()));
      for (void*& each : taken) each = not_null(own.retired.pop_front());
      const auto free = hazards_->unnamed_among(taken);
      for (void* const named : taken.subspan(free.size())) {
        own.retired.push_back(*static_cast<Node*>(named));
      }
      for (void* const each : free) {
        if (static_cast<Node*>(each)->status.orphan()) batch[doomed++] = each;
      }
      done.freed += free.size();
      unseen -= taken.size();
    }
    done.pinned = own.pinned = own.size -= done.freed;
    own.new_weight = 0;
    static_cast<void>(guard(std::move(lock)));  // It unlocks.
    do {
      destroy_all(std::span(batch).first(doomed));
      for (doomed = 0; doomed < batch.size() && more_doomed.front() != nullptr; ++doomed) {
        batch[doomed] = more_doomed.pop_front();
      }
    } while (doomed > 0);
    return done;
  }

  void destroy_all(std::span<void*> entries) noexcept {
    if (destroy_ != nullptr || prefix_ != 0) {
      for (void*& each : entries) {
        if (destroy_ != nullptr) destroy_(*static_cast<Node*>(each));
        each = cell_of(each);
      }
    }
    if (!entries.empty()) cells_.deallocate_all(entries);
  }

  const hazard_table* hazards_;
  void (*destroy_)(Node&) noexcept;
  std::size_t prefix_;
  striped<stripe> stripes_{built_later};
  std::size_t batch_limit_ = batch_size;
  int allowance_shift_ = 3 + std::countr_zero(stripes_.size());
  cell_pool cells_;
};

}  // namespace arcline::detail
