// On real CPUs, the forms that the cache-line model runs.

#include <cstddef>
#include <string>
#include <type_traits>

#include "scenarios/compared.hpp"
#include "suites.hpp"
#include "support/measure.hpp"
#include "support/scenario_trial.hpp"

namespace arcline::bench {
namespace {

struct with_threads {
  template <scenario Scenario>
  void operator()(const std::string& name, const char* form,
                  std::type_identity<Scenario> /*type*/) const {
    add_scenario<Scenario>(name, threads, form);
  }

  std::size_t threads;
};

}  // namespace

void add_sharing_suite() {
  for (const std::size_t threads : cpu_counts()) visit_false_sharing(with_threads{threads});
}

void add_forms_suite() {
  for (const std::size_t threads : cpu_counts()) visit_compared_forms(with_threads{threads});
}

}  // namespace arcline::bench
