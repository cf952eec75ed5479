#pragma once

// Each of these registers the trials of one suite.

namespace arcline::bench {

void add_summary_suite();
void add_cache_suite();
void add_multilist_suite();
void add_pbuf_suite();
void add_reclaim_suite();
void add_pressure_suite();

}  // namespace arcline::bench
