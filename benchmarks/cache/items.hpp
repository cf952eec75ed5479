#pragma once

// What a workload's key numbers stand for. Each contender is compiled for one kind of item.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <arcline/platform/mix.hpp>

#include "cache/workloads.hpp"

namespace arcline::bench {

/// An item's value is its number. It is sought by `key()`, and a cache keeps a `key_type`.
template <class Item>
concept cache_item = requires(const Item item, const workload& work) {
  { Item::numbered(item.value, work) } -> std::same_as<Item>;
  requires std::constructible_from<typename Item::key_type, decltype(item.key())>;
  { Item::weight_of(item.value) } -> std::same_as<std::size_t>;
  { Item::mean_weight } -> std::convertible_to<double>;
};

struct unweighted {
  static constexpr double mean_weight = 1;
  static constexpr std::size_t weight_of(std::uint64_t /*value*/) { return 1; }
};

/// Even within each of the six octaves from 1 to 64, and so roughly log-uniform.
struct log_uniform_weights {
  static constexpr double mean_weight = 15.75;
  static constexpr std::size_t weight_of(std::uint64_t value) {
    const std::uint64_t bits = detail::mix(value + 1);
    const std::uint32_t least = 1U << detail::scale_to(static_cast<std::uint32_t>(bits), 6);
    return least + detail::scale_to(static_cast<std::uint32_t>(bits >> 32U), least + 1);
  }
};

template <class Weights>
  requires std::is_empty_v<Weights>
struct number_item : Weights {
  using key_type = std::uint64_t;

  explicit number_item(std::uint64_t number) : value(number) {}
  static number_item numbered(std::uint64_t number, const workload& /*work*/) {
    return number_item(number);
  }
  [[nodiscard]] std::uint64_t key() const { return value; }

  std::uint64_t value;
};

using plain_item = number_item<unweighted>;
using weighted_item = number_item<log_uniform_weights>;

struct string_item : unweighted {
  using key_type = std::string;

  static string_item numbered(std::uint64_t number, const workload& work) {
    return {{}, work.name_of(number), number};
  }
  [[nodiscard]] std::string_view key() const { return name; }

  std::string_view name;
  std::uint64_t value;
};

template <class Item>
concept weighted = cache_item<Item> && !std::derived_from<Item, unweighted>;

/// The weight of so many average items.
template <cache_item Item>
constexpr std::size_t weight_for(std::size_t items) {
  return static_cast<std::size_t>(static_cast<double>(items) * Item::mean_weight);
}

}  // namespace arcline::bench
