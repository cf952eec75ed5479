#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/memory/cell_pool.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Builds, weighs and destroys entries. These run the user's code, so hold no lock around them.
template <cache_node Node, class Key, class Value>
class entry_store {
 public:
  using entry = cache_entry<Node, Key, Value>;
  using weigher = std::function<std::size_t(const Key&, const Value&)>;

  struct destroyer {
    void operator()(entry* unwanted) const noexcept { store->destroy(*unwanted); }
    entry_store* store;
  };

  /// An entry that no other thread has seen.
  using fresh_entry = std::unique_ptr<entry, destroyer>;

  explicit entry_store(weigher weigh)
      : weigh_(std::move(weigh)),
        weight_room_(weigh_ ? std::max(sizeof(std::size_t), alignof(entry)) : 0),
        cells_(weight_room_ + sizeof(entry), alignof(entry)) {}

  template <class KeySource, std::invocable MakeValue>
  [[nodiscard]] fresh_entry create(KeySource&& key, MakeValue make_value) {
    void* const cell = cells_.allocate();
    rollback free_cell([&] { cells_.deallocate(cell); });
    fresh_entry made(::new (static_cast<std::byte*>(cell) + weight_room_)
                         entry(weight_room_ != 0, std::forward<KeySource>(key), make_value),
                     destroyer{this});
    free_cell.keep();
    if (weigh_) made->set_weight(std::max<std::size_t>(1, weigh_(made->key, made->value)));
    return made;
  }

  void destroy(Node& node) noexcept { cells_.deallocate(cell_after_destroying(node)); }

  [[gnu::noinline]] void destroy_all(node_queue<Node>& doomed) noexcept {
    std::array<void*, 64> batch;
    while (doomed.front() != nullptr) {
      std::size_t count = 0;
      for (; count < batch.size() && doomed.front() != nullptr; ++count) {
        batch[count] = cell_after_destroying(*doomed.pop_front());
      }
      cells_.deallocate_all(std::span(batch).first(count));
    }
  }

  void trim() noexcept { cells_.trim(); }

 private:
  void* cell_after_destroying(Node& node) noexcept {
    auto* const whole = static_cast<entry*>(&node);
    std::destroy_at(whole);
    return reinterpret_cast<std::byte*>(whole) - weight_room_;
  }

  weigher weigh_;
  std::size_t weight_room_;
  cell_pool cells_;
};

}  // namespace arcline::detail
