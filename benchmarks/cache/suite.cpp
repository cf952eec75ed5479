#include <cstddef>
#include <string>
#include <vector>

#include <arcline/platform/cpu.hpp>

#include "cache/contender.hpp"
#include "cache/workloads.hpp"
#include "suites.hpp"
#include "support/measure.hpp"

namespace arcline::bench {
namespace {

void add_column(const std::string& name, const workload& (*work)(), std::size_t threads) {
  for (const std::vector<contender>& group : {arcline_contenders(), rivals()}) {
    for (const contender& each : group) add(trial_of(each, name, work, threads));
  }
}

}  // namespace

void add_summary_suite() {
  const std::size_t cpus = detail::cpu_count();
  if (cpus > 1) add_column("zipf", zipf_hits, 1);
  add_column("zipf", zipf_hits, cpus);
  add_column("hot_key", one_hot_key, cpus);
  if (cpus > 1) add_column("churn", churn, 1);
  add_column("churn", churn, cpus);
  add_illumos_columns();
}

void add_cache_suite() {
  for (const std::size_t threads : thread_counts()) add_column("zipf", zipf_hits, threads);
  for (const std::size_t threads : thread_counts()) add_column("hot_key", one_hot_key, threads);
  for (const std::size_t threads : thread_counts()) add_column("churn", churn, threads);
  add_column("block_copy", block_copies, copying_threads);
}

}  // namespace arcline::bench
