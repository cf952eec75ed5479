#pragma once

#include <concepts>
#include <type_traits>

#include "cache/arcline_cache.hpp"
#include "cache/contender.hpp"
#include "cache/rivals.hpp"
#include "support/child_process.hpp"
#include "support/figure_table.hpp"

namespace arcline::bench {

/// Like `for_each_rival`, but it begins with the default cache, as `Ours`.
template <cache_item Item, fetching_cache Ours = arcline_cache<Item>>
void for_each_in_field(std::invocable<const char*, std::type_identity<absent>> auto visit) {
  visit("arcline_default", std::type_identity<Ours>{});
  for_each_rival<Item>(visit);
}

/// Registers `experiment` for each cache that can be filled, to run in a process of its own.
void add_filling_experiments(
    std::invocable<std::type_identity<arcline_cache<plain_item>>> auto experiment) {
  for_each_in_field<plain_item>([&]<class Cache>(const char* name, std::type_identity<Cache> type) {
    if constexpr (fillable_cache<Cache>) {
      add_experiment_in_child(name, [=] { return experiment(type); });
    } else {
      add_experiment(name, [] { return figures(); });
    }
  });
}

}  // namespace arcline::bench
