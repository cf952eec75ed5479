#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/multilist.hpp>
#include <arcline/platform/function_ref.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

/// A walk that merges the sublists of one list by age. It holds one sublist at a time, for one
/// step.
template <cache_node Node, complete_policy Policy>
class age_order {
  using links = multilist<Node, Policy>;

 public:
  age_order(links& list, std::uint32_t now)
      : cursors_(list.sublist_count()), now_(now), left_(list.size()) {
    by_age_.reserve(cursors_.size());
    for (std::size_t index = 0; index < cursors_.size(); ++index) {
      auto& place = cursors_[index].emplace(list, index);
      queue_next(place, place.lock());
    }
  }

  /// False at the end. The entries are counted beforehand, so that those that move to the new end
  /// cannot keep it going.
  explicit operator bool() const noexcept { return left_ > 0 && !by_age_.empty(); }

  /// Steps over one entry. If `wanted` accepts it, it is returned with a counted pin.
  Node* next(function_ref<bool(const Node&)> wanted) {
    --left_;
    std::ranges::pop_heap(by_age_);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor fills them all
    cursor& place = *cursors_[static_cast<std::uint32_t>(by_age_.back())];
    by_age_.pop_back();
    const auto locked = place.lock();
    Node* const met = place.next(locked);
    queue_next(place, locked);
    if (met == nullptr || !wanted(*met)) return nullptr;
    met->status.add_pin();
    return met;
  }

 private:
  using cursor = typename links::cursor;

  void queue_next(const cursor& place, const typename links::locked_sublist& locked) {
    const Node* const upcoming = place.peek(locked);
    if (upcoming == nullptr) return;
    by_age_.push_back(std::uint64_t{ticks_between(now_, upcoming->stamp)} << 32U | locked.index());
    std::ranges::push_heap(by_age_);
  }

  std::vector<std::optional<cursor>> cursors_;
  std::vector<std::uint64_t> by_age_;  ///< A heap: an age, and below it the sublist's number.
  std::uint32_t now_;
  std::size_t left_;
};

}  // namespace arcline::detail
