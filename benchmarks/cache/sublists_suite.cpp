// What more sublists buy, and what "old enough" eviction pays for it.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "scenarios/caches.hpp"
#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/scenario_trial.hpp"

namespace arcline::bench {
namespace {

template <complete_policy Policy, class Replacement>
figures measure_churn(std::size_t sublists) {
  using churn = cache_churn<Policy, Replacement>;
  const std::size_t threads = detail::cpu_count();
  const auto subject = std::make_shared<churn>(threads, sublists);
  const step work = steps_of(subject);
  // By count, so that a slow form is as warm as a fast one.
  for (std::uint64_t done = 0; done < 4 * churn::warm_up;) {
    done += run_for(work, threads, std::chrono::milliseconds(100)).done.operations;
  }
  const cache_stats before = subject->stats();
  const slice measured = run_for(work, threads, std::chrono::milliseconds(200));
  const cache_stats after = subject->stats();
  const auto operations = static_cast<double>(measured.done.operations);
  return {{"M ops/s", operations / measured.elapsed.count() / 1e6},
          {"% hits", 100 * static_cast<double>(after.hits - before.hits) / operations},
          {"% evenness", 100 * after.frequent.evenness}};
}

template <complete_policy Policy, class Replacement>
void add_sweep(const std::string& form) {
  for (const std::size_t sublists : {1U, 2U, 4U, 16U, 64U, 256U}) {
    add_experiment(form + "/sublists:" + std::to_string(sublists),
                   [=] { return measure_churn<Policy, Replacement>(sublists); });
  }
}

}  // namespace

void add_sublists_suite() {
  add_sweep<multilist_policy, exact_arc>("multilist");
  add_sweep<default_policy, lazy_arc>("default");
}

}  // namespace arcline::bench
