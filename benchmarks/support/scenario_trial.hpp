#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "scenarios/scenario.hpp"
#include "support/measure.hpp"

namespace arcline::bench {

template <scenario Scenario>
step steps_of(std::shared_ptr<Scenario> work) {
  return [work = std::move(work)](std::size_t thread) -> tally {
    constexpr std::uint64_t count = 512;
    for (std::uint64_t done = 0; done < count; ++done) work->operate(thread);
    return {count, 0};
  };
}

/// Builds a scenario, and brings it to its steady state.
template <scenario Scenario>
step prepare_scenario(std::size_t threads) {
  step work = steps_of(std::make_shared<Scenario>(threads));
  for (std::uint64_t done = 0; done < warm_up_of<Scenario>;) done += work(0).operations;
  return work;
}

template <scenario Scenario>
void add_scenario(std::string workload, std::size_t threads, std::string form) {
  add({std::move(workload), threads, std::move(form),
       [threads] { return prepare_scenario<Scenario>(threads); }});
}

}  // namespace arcline::bench
