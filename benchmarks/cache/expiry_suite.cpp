// What deadlines cost. Nothing expires meanwhile, so every contender has the same hits.

#include <array>
#include <cstddef>
#include <string>

#include "cache/contender.hpp"
#include "cache/expiring_caches.hpp"
#include "cache/workloads.hpp"
#include "suites.hpp"
#include "support/measure.hpp"

namespace arcline::bench {

void add_expiry_suite() {
  const std::array contenders{make_contender<arcline_cache<plain_item>>("plain"),
                              make_contender<cache_expiring_after_write>("after_write"),
                              make_contender<cache_expiring_after_access>("after_access")};
  const auto add_columns = [&](const std::string& name, const workload& (*work)()) {
    for (const std::size_t threads : cpu_counts()) {
      for (const contender& each : contenders) add(trial_of(each, name, work, threads));
    }
  };
  add_columns("zipf", zipf_hits);
  add_columns("hot_key", one_hot_key);
  add_columns("churn", churn);
}

}  // namespace arcline::bench
