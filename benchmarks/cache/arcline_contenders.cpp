#include <cstdint>
#include <vector>

#include <arcline/cache.hpp>

#include "cache/arcline_cache.hpp"
#include "cache/contender.hpp"

namespace arcline::bench {

std::vector<contender> arcline_contenders() {
  using number = std::uint64_t;
  return {
      make_contender<arcline_cache<plain_item>>("arcline_default"),
      make_contender<arcline_cache<plain_item, multilist_arc<number, number>, 32>>(
          "arcline_multilist"),
      make_contender<arcline_cache<plain_item, single_lock_arc<number, number>>>(
          "arcline_single_lock"),
  };
}

}  // namespace arcline::bench
