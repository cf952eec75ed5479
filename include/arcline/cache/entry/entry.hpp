#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <arcline/cache/entry/status.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/multilist/hook.hpp>

namespace arcline::detail {

/// A friend of the parts of the cache. Only the tests define it.
struct cache_inspector;

/// A key's hash after seeding and mixing. Entries keep it, for eviction and index growth.
using hash_bits = std::uint32_t;

/// The lowest byte of every `hash_bits` is its tag in the index, where 0 marks an empty slot.
constexpr hash_bits with_tag(std::uint32_t mixed) noexcept {
  return mixed + ((mixed & 0xffU) < 1 ? 1U : 0U);
}

enum class arc_list : std::uint8_t { recent, frequent, none };

constexpr arc_list other_than(arc_list list) noexcept {
  return list == arc_list::recent ? arc_list::frequent : arc_list::recent;
}

/// The bytes in front of an entry that has a weight, or a weight and a cost.
inline constexpr std::size_t weight_prefix = sizeof(std::size_t);
inline constexpr std::size_t cost_prefix = 2 * weight_prefix;

constexpr std::size_t round_up(std::size_t size, std::size_t alignment) noexcept {
  return (size + alignment - 1) / alignment * alignment;
}

/// All of an entry but its key and value. `Usage` is the replacement's own note of its use. The
/// small fields come first, to fill the hook's padding: with `lazy_arc` this is 32 bytes.
template <list_policy List, std::default_initializable Usage>
struct entry_node : multilist_hook<List> {
  using list_type = List;

  explicit entry_node(bool weighed) noexcept : status(weighed) {}

  /// A weight lies in front of the node, where a cache that needs none does not pay for it.
  [[nodiscard]] std::size_t weight() const noexcept {
    std::size_t stored = 1;
    if (status.is_weighed()) {
      std::memcpy(&stored, reinterpret_cast<const std::byte*>(this) - sizeof stored, sizeof stored);
    }
    return stored;
  }
  void set_weight(std::size_t weight) noexcept {
    std::memcpy(reinterpret_cast<std::byte*>(this) - sizeof weight, &weight, sizeof weight);
  }

  /// The logarithm to base 2 of its `miss_cost` over its weight. Only a cache with that option has
  /// room for it, in front of the weight.
  [[nodiscard]] float log_cost() const noexcept {
    float stored = 0;
    std::memcpy(&stored, reinterpret_cast<const std::byte*>(this) - cost_prefix, sizeof stored);
    return stored;
  }
  void set_log_cost(float log_cost) noexcept {
    std::memcpy(reinterpret_cast<std::byte*>(this) - cost_prefix, &log_cost, sizeof log_cost);
  }

  /// A removed entry has no more use for its stamp, and keeps the cause there.
  [[nodiscard]] removal_cause cause() const noexcept { return static_cast<removal_cause>(stamp); }
  void set_cause(removal_cause cause) noexcept { stamp = static_cast<std::uint32_t>(cause); }

  Usage usage{};
  /// Relaxed: changed under the sublist's lock, and read without it only to find that lock, or
  /// that the entry has left for good. It is set before the index publishes the entry.
  std::atomic<arc_list> list{arc_list::none};
  hash_bits hash = 0;
  /// The count of new keys when it was last linked. Under the sublist's lock.
  std::uint32_t stamp = 0;
  entry_status status;
};

template <class Node>
concept cache_node = std::derived_from<Node, multilist_hook<typename Node::list_type>> &&
                     std::same_as<decltype(Node::status), entry_status>;

/// The links of a sublist; or removed nodes, linked by the hook that their sublist no longer needs.
template <cache_node Node>
using node_queue = typed_list<Node, typename Node::list_type>;

}  // namespace arcline::detail
