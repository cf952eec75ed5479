#pragma once

// Each of these registers the trials of one suite.

namespace arcline::bench {

void add_summary_suite();
void add_cache_suite();
void add_multilist_suite();
void add_pbuf_suite();
void add_reclaim_suite();
void add_pressure_suite();
void add_vdev_suite();
void add_vdev_waits_suite();
void add_vdev_iops_suite();
void add_vdev_flood_suite();

}  // namespace arcline::bench
