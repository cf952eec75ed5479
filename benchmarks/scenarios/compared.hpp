#pragma once

#include <mutex>
#include <string>
#include <type_traits>

#include "scenarios/caches.hpp"
#include "scenarios/eager_spinlock.hpp"
#include "scenarios/lists.hpp"
#include "scenarios/pool.hpp"
#include "scenarios/queues.hpp"

namespace arcline::bench {

template <scenario Scenario>
inline constexpr std::type_identity<Scenario> of{};

template <class Visit>
concept scenario_visitor =
    requires(Visit visit) { visit("workload", "form", of<own_sublists<spinlock>>); };

template <template <class, class> class Scenario>
void visit_cache_forms(const std::string& name, scenario_visitor auto& visit) {
  visit(name, "single_lock", of<Scenario<single_lock_policy, exact_arc>>);
  visit(name, "multilist", of<Scenario<multilist_policy, exact_arc>>);
  visit(name, "default", of<Scenario<default_policy, lazy_arc>>);
}

void visit_false_sharing(scenario_visitor auto visit) {
  visit("own_sublists", "packed", of<own_sublists<spinlock>>);
  visit("own_sublists", "padded", of<own_sublists<cache_aligned<spinlock>>>);
  visit("spun_on_1", "lock_by_head", of<spun_on_list<eager_spinlock, 1>>);
  visit("spun_on_1", "lock_apart", of<spun_on_list<cache_aligned<eager_spinlock>, 1>>);
  visit("spun_on_64", "lock_by_head", of<spun_on_list<eager_spinlock, 64>>);
  visit("spun_on_64", "lock_apart", of<spun_on_list<cache_aligned<eager_spinlock>, 64>>);
}

/// The forms that the model runs, and that the hardware runs to check it.
void visit_compared_forms(scenario_visitor auto visit) {
  visit_cache_forms<own_blocks>("illumos", visit);
  visit_cache_forms<cache_hits>("hits", visit);
  visit_cache_forms<cache_churn>("churn", visit);

  visit("vdev", "single_lock", of<submissions<single_lock_policy>>);
  visit("vdev", "default", of<submissions<default_policy>>);
  visit("vdev", "default_64_deep", of<submissions<default_policy, 1, io_class::async_write, 64>>);
  using pool_statistics = policy<tailq, with_pool_statistics<std::mutex>, single>;
  visit("vdev_15", "pool_statistics", of<submissions<pool_statistics, 15>>);
  visit("vdev_15", "single_lock", of<submissions<single_lock_policy, 15>>);
  visit("vdev_15", "default", of<submissions<default_policy, 15>>);

  visit("pbuf", "tailq", of<pbuf_cycle<policy<tailq, eager_spinlock, single>>>);
  visit("pbuf", "slist", of<pbuf_cycle<policy<slist, eager_spinlock, single>>>);
  visit("pbuf", "tailq_padded",
        of<pbuf_cycle<policy<tailq, cache_aligned<eager_spinlock>, single>>>);
  visit("pbuf", "tailq_mutex", of<pbuf_cycle<single_lock_policy>>);
  visit("pbuf", "default", of<pbuf_cycle<default_policy>>);

  visit_false_sharing(visit);
}

}  // namespace arcline::bench
