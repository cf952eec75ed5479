#include "cache/rivals.hpp"

#include <type_traits>
#include <vector>

#include "cache/contender.hpp"

namespace arcline::bench {

std::vector<contender> rivals() {
  std::vector<contender> all;
  for_each_rival<plain_item>([&]<class Cache>(const char* name, std::type_identity<Cache>) {
    all.push_back(make_contender<Cache>(name));
  });
  return all;
}

}  // namespace arcline::bench
