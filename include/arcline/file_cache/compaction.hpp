#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

#include <arcline/file_cache/block_store.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/platform/pages.hpp>

namespace arcline::detail {

/// Only whole pages go back to the system, and after a cut in capacity most pages still hold one
/// small block or another. So this moves the blocks of the emptiest pages to the fullest. A block
/// that is replaced meanwhile is left as it is.
template <some_block_store Store>
void compact(Store& store) {
  const std::size_t page = page_size();
  const auto page_of = [&](const std::byte* bytes) {
    return reinterpret_cast<std::uintptr_t>(bytes) / page;
  };

  std::vector<std::pair<block_key, std::uintptr_t>> places;
  std::unordered_map<std::uintptr_t, std::size_t> blocks_on;
  store.blocks.for_each([&](block_key key, const typename Store::block& each) {
    places.emplace_back(key, page_of(each.bytes().data()));
    ++blocks_on[places.back().second];
  });

  std::vector<std::pair<std::size_t, std::uintptr_t>> fullest;
  fullest.reserve(blocks_on.size());
  for (const auto& [number, count] : blocks_on) fullest.emplace_back(count, number);
  std::ranges::sort(fullest, std::greater{});
  const std::size_t needed = (places.size() * store.layout.block_size() / page) + 1;
  for (std::size_t rank = needed; rank < fullest.size(); ++rank)
    blocks_on.erase(fullest[rank].second);

  // The arena lends its free blocks in no order, so those on other pages are held until the end.
  std::vector<typename Store::buffer> unwanted;
  std::size_t free = store.arena.stats().blocks_free;
  std::vector<typename Store::buffer> targets;
  for (; free > 0; --free) {
    typename Store::buffer next = store.arena.allocate();
    (blocks_on.contains(page_of(next.data())) ? targets : unwanted).push_back(std::move(next));
  }
  for (const auto& [key, number] : places) {
    if (targets.empty()) return;
    if (blocks_on.contains(number)) continue;
    store.move(key, std::move(targets.back()));
    targets.pop_back();
  }
}

}  // namespace arcline::detail
