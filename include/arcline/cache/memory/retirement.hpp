#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <span>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/entry/hazard_table.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// Holds removed entries until no pin slot names them. The slots are read once for a batch.
/// Apart from entries that were pinned when last looked at, a stripe holds fewer than
/// `max_waiting`, and all stripes together at most an eighth of the capacity.
///
/// Entries that may be destroyed are handed back in `doomed`, for the caller to destroy with no
/// lock held. An entry with counted pins is left to the last of them.
template <cache_node Node>
class retirement {
 public:
  static constexpr std::size_t max_waiting = hazard_table::max_batch;

  explicit retirement(const hazard_table& pins) : pins_(&pins) {}

  /// With `promptly`, the entries do not wait for a batch to fill.
  void retire(node_queue<Node>& removed, std::size_t capacity, bool promptly,
              node_queue<Node>& doomed) noexcept {
    const std::size_t allowance = (capacity / 8) >> std::countr_zero(stripes_.size());
    stripe& local = stripes_.local();
    const guard lock(local.lock, lock_name);
    while (Node* const node = removed.pop_front()) {
      local.waiting.push_back(*node);
      ++local.size;
      ++local.new_entries;
      // Each addend is capped, so that the sum cannot wrap.
      local.new_weight =
          std::min(local.new_weight, allowance + 1) + std::min(node->weight(), allowance + 1);
    }
    if (promptly || local.new_entries >= max_waiting || local.new_weight > allowance) {
      sweep(local, doomed);
    }
  }

  /// Returns how many entries stay, because slots hold them.
  std::size_t sweep_all(node_queue<Node>& doomed) noexcept {
    std::size_t pinned = 0;
    stripes_.for_each([&](stripe& each) {
      const guard lock(each.lock, lock_name);
      sweep(each, doomed);
      pinned += each.size;
    });
    return pinned;
  }

 private:
  static constexpr const char* lock_name = "cache.retired";

  struct stripe {
    spinlock lock;
    node_queue<Node> waiting;
    std::size_t size = 0;
    std::size_t new_entries = 0;  ///< Since the last sweep.
    std::size_t new_weight = 0;
  };

  [[gnu::noinline]] void sweep(stripe& locked, node_queue<Node>& doomed) const noexcept {
    for (std::size_t unseen = locked.size; unseen > 0;) {
      const std::size_t count = std::min(unseen, hazard_table::max_batch);
      unseen -= count;
      std::array<Node*, hazard_table::max_batch> batch;
      for (std::size_t at = 0; at < count; ++at) batch[at] = locked.waiting.pop_front();

      const auto pinned = pins_->pinned_among(std::span(batch).first(count));
      for (std::size_t at = 0; at < count; ++at) {
        if (pinned[at]) {
          locked.waiting.push_back(*batch[at]);
        } else {
          --locked.size;
          if (batch[at]->status.abandon()) doomed.push_back(*batch[at]);
        }
      }
    }
    locked.new_entries = 0;
    locked.new_weight = 0;
  }

  const hazard_table* pins_;
  striped<stripe> stripes_;
};

}  // namespace arcline::detail
