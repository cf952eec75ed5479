#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "cache/items.hpp"

namespace arcline::bench {

/// What most programs begin with. It has no pins, so the value is copied out of the lock.
template <cache_item Item>
class mutex_lru {
 public:
  using item_type = Item;

  explicit mutex_lru(std::size_t capacity) : capacity_(weight_for<Item>(capacity)) {
    places_.reserve(capacity);
  }

  [[gnu::always_inline]] bool fetch(Item item, std::invocable<std::uint64_t> auto use) {
    std::unique_lock lock(mutex_);
    if (const auto found = places_.find(item.key()); found != places_.end()) {
      const std::uint64_t value = touch(found->second);
      lock.unlock();
      use(value);
      return true;
    }
    add(item);
    return false;
  }

  void insert(Item item) {
    const std::lock_guard lock(mutex_);
    add(item);
  }

  void overwrite(Item item) {
    const std::lock_guard lock(mutex_);
    if (const auto found = places_.find(item.key()); found != places_.end()) {
      touch(found->second) = item.value;
    } else {
      add(item);
    }
  }

  [[nodiscard]] std::size_t weight() const { return weight_; }

 private:
  using order = std::list<std::pair<typename Item::key_type, std::uint64_t>>;
  using place = typename order::iterator;

  std::uint64_t& touch(place entry) {
    order_.splice(order_.end(), order_, entry);
    return entry->second;
  }

  void add(Item item) {
    weight_ += Item::weight_of(item.value);
    while (weight_ > capacity_) {
      weight_ -= Item::weight_of(order_.front().second);
      places_.erase(order_.front().first);
      order_.pop_front();
    }
    const auto added = order_.emplace(order_.end(), item.key(), item.value);
    places_.emplace(added->first, added);
  }

  std::size_t capacity_;
  std::mutex mutex_;
  order order_;
  /// A string key is a view of the one in the list, so it is stored once and a hit builds none.
  std::unordered_map<decltype(std::declval<Item>().key()), place> places_;
  std::size_t weight_ = 0;
};

}  // namespace arcline::bench
