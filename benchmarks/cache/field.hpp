#pragma once

#include <concepts>
#include <type_traits>

#include "cache/arcline_cache.hpp"
#include "cache/contender.hpp"
#include "cache/rivals.hpp"

namespace arcline::bench {

/// Like `for_each_rival`, but it begins with the default cache, as `Ours`.
template <cache_item Item, fetching_cache Ours = arcline_cache<Item>>
void for_each_in_field(std::invocable<const char*, std::type_identity<absent>> auto visit) {
  visit("arcline_default", std::type_identity<Ours>{});
  for_each_rival<Item>(visit);
}

}  // namespace arcline::bench
