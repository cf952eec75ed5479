#pragma once

// Each of these registers the trials of one suite.

namespace arcline::bench {

void add_summary_suite();
void add_cache_suite();
void add_illumos_suite();
void add_files_suite();
void add_multilist_suite();
void add_pbuf_suite();
void add_reclaim_suite();
void add_pressure_suite();
void add_vdev_suite();
void add_vdev_waits_suite();
void add_vdev_iops_suite();
void add_vdev_flood_suite();

/// Those of the illumos suite that the summary has too.
void add_illumos_columns();

/// The size of each thread's file in the illumos job. Set it before the suite is added.
int& illumos_file_mib();

}  // namespace arcline::bench
