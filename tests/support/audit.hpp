#pragma once

#include <cstddef>
#include <cstdint>
#include <set>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/inspector.hpp"

namespace arcline::test {

/// The byte by which the index tells the keys of a bucket apart.
template <class Cache>
std::uint8_t tag_in(Cache& cache, const typename Cache::key_type& key) {
  return static_cast<std::uint8_t>(detail::control_word::tag_of(inside::hash(cache, key)));
}

/// Checks a quiet cache's counters against its index, and its index against its lists.
template <class Cache>
::testing::AssertionResult is_consistent(Cache& cache) {
  using detail::arc_list;
  if (inside::background(cache) != nullptr) cache.reclaim();

  arc_list_stats recent;
  arc_list_stats frequent;
  std::set<const void*> linked;
  std::size_t strays = 0;
  for_each_chain(inside::index(cache), [&](const auto& chain) {
    chain.for_each([&](auto item) {
      const auto* const entry = item.entry();
      if (entry == nullptr) return;
      if (entry->status.is_removed() || entry->list == arc_list::none) ++strays;
      arc_list_stats& sum = entry->list == arc_list::recent ? recent : frequent;
      ++sum.entries;
      sum.weight += entry->weight();
      if (entry->is_linked()) linked.insert(entry);
    });
  });
  for (const arc_list name : {arc_list::recent, arc_list::frequent}) {
    auto& sublists = inside::list(cache, name).sublists();
    for (std::size_t index = 0; index < sublists.sublist_count(); ++index) {
      for (const auto& node : sublists.lock(index)) {
        if (linked.erase(&node) != 1 || node.list != name || node.sublist_index() != index) {
          ++strays;
        }
      }
    }
  }
  if (strays != 0 || !linked.empty()) {
    return ::testing::AssertionFailure() << "the lists and the index disagree";
  }

  const cache_stats stats = cache.stats();
  if (stats.recent.entries != recent.entries || stats.recent.weight != recent.weight ||
      stats.frequent.entries != frequent.entries || stats.frequent.weight != frequent.weight) {
    return ::testing::AssertionFailure() << "a list's counters differ from its entries";
  }
  if (cache.size() != recent.entries + frequent.entries ||
      cache.weight() != recent.weight + frequent.weight) {
    return ::testing::AssertionFailure()
           << "size " << cache.size() << " and weight " << cache.weight() << ", but the index has "
           << recent.entries + frequent.entries << " and " << recent.weight + frequent.weight;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace arcline::test
