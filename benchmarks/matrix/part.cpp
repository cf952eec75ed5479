// Compiled once for each ARCLINE_LIST and ARCLINE_SELECTOR, with every lock.

#include <mutex>
#include <string>

#if defined(ARCLINE_WITH_TBB)
#include <arcline/tbb_locks.hpp>
#endif

#include "matrix/matrix.hpp"
#include "scenarios/caches.hpp"
#include "scenarios/lists.hpp"
#include "scenarios/pool.hpp"
#include "scenarios/queues.hpp"
#include "support/scenario_trial.hpp"

namespace arcline::bench {
namespace {

template <complete_policy Policy>
void add_engines() {
  const std::string name = Policy::name();
  matrix_cells().insert(
      matrix_cells().end(),
      {{"multilist", name, prepare_scenario<requeue_oldest<Policy>>},
       // Each replacement on the workload in which it takes the policy's locks.
       {"cache_exact_hits", name, prepare_scenario<cache_hits<Policy, exact_arc>>},
       {"cache_lazy_churn", name, prepare_scenario<cache_churn<Policy, lazy_arc>>},
       {"vdev_queue", name, prepare_scenario<submissions<Policy>>},
       {"buffer_pool", name, prepare_scenario<pbuf_cycle<Policy>>}});
}

template <lock_policy... Locks>
void add_locks() {
  (add_engines<policy<ARCLINE_LIST, Locks, ARCLINE_SELECTOR>>(), ...);
}

bool add_all() noexcept {
#if defined(ARCLINE_LOCK)
  add_locks<ARCLINE_LOCK>();
#else
  add_locks<std::mutex, cache_aligned<std::mutex>, spinlock, cache_aligned<spinlock>>();
#if defined(ARCLINE_WITH_TBB)
  add_locks<tbb_spin_mutex, tbb_mutex, tbb_queuing_mutex>();
#endif
#endif
  return true;
}

[[maybe_unused]] const bool is_added = add_all();

}  // namespace
}  // namespace arcline::bench
