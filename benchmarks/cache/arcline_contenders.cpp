#include <concepts>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <arcline/cache.hpp>

#include "cache/contender.hpp"

namespace arcline::bench {
namespace {

template <class Cache, std::size_t Sublists = 0>
class arcline_cache {
 public:
  explicit arcline_cache(std::size_t capacity)
      : cache_(typename Cache::options{.capacity = capacity, .sublists = Sublists}) {}

  bool fetch(std::uint64_t key, std::invocable<std::uint64_t> auto use) {
    if (const auto found = cache_.get(key)) {
      use(*found);
      return true;
    }
    cache_.put(key, key);
    return false;
  }

 private:
  Cache cache_;
};

}  // namespace

std::vector<contender> arcline_contenders() {
  using number = std::uint64_t;
  return {
      make_contender<arcline_cache<cache<number, number>>>("arcline_default"),
      make_contender<arcline_cache<multilist_arc<number, number>, 32>>("arcline_multilist"),
      make_contender<arcline_cache<single_lock_arc<number, number>>>("arcline_single_lock"),
  };
}

}  // namespace arcline::bench
