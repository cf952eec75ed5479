#pragma once

#include <memory>

#include "support/measure.hpp"
#include "support/table.hpp"

namespace arcline::bench {

// Each of these registers the trials of one suite.

void add_summary_suite();
void add_cache_suite();
void add_mixes_suite();
void add_expiry_suite();
void add_growth_suite();
void add_footprint_suite();
void add_bounds_suite();
void add_illumos_suite();
void add_files_suite();
void add_write_back_suite();
void add_multilist_suite();
void add_sublists_suite();
void add_sharing_suite();
void add_forms_suite();
void add_costs_suite();
void add_lockstat_suite();
void add_pbuf_suite();
void add_reclaim_suite();
void add_pressure_suite();
void add_vdev_suite();
void add_vdev_waits_suite();
void add_vdev_iops_suite();
void add_vdev_flood_suite();
void add_vdev_goal_suite();
void add_vdev_commits_suite();

/// Those of the illumos suite that the summary has too.
void add_illumos_columns();

/// The illumos job through `exact_arc` with profiled mutexes, for up to 32 threads.
step profiled_single_lock_job();
step profiled_multilist_job();

std::unique_ptr<table> make_lockstat_table();

/// The size of each thread's file in the illumos job. Set it before the suite is added.
int& illumos_file_mib();

/// The entries in `mixes/large`, `growth`, `footprint` and `bounds`, or 0 for each one's own
/// number. Likewise.
int& chosen_entries();

}  // namespace arcline::bench
