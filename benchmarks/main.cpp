#include <array>
#include <span>

#include "suites.hpp"
#include "support/command.hpp"

int main(int argc, char** argv) {
  using namespace arcline::bench;
  // `benchmarks/run --help` describes them.
  constexpr std::array suites{suite{"summary", add_summary_suite},
                              suite{"cache", add_cache_suite},
                              suite{"mixes", add_mixes_suite},
                              suite{"expiry", add_expiry_suite},
                              suite{"growth", add_growth_suite, make_figure_table, 5},
                              suite{"footprint", add_footprint_suite, make_figure_table, 1},
                              suite{"bounds", add_bounds_suite, make_figure_table, 5},
                              suite{"illumos", add_illumos_suite},
                              suite{"files", add_files_suite, make_figure_table, 7},
                              suite{"multilist", add_multilist_suite},
                              suite{"sublists", add_sublists_suite, make_figure_table, 5},
                              suite{"sharing", add_sharing_suite},
                              suite{"forms", add_forms_suite, make_ratio_table, 9},
                              suite{"costs", add_costs_suite, make_figure_table, 21},
                              suite{"lockstat", add_lockstat_suite, make_lockstat_table, 5},
                              suite{"pbuf", add_pbuf_suite},
                              suite{"reclaim", add_reclaim_suite, make_figure_table, 9},
                              suite{"pressure", add_pressure_suite, make_figure_table, 5},
                              suite{"write_back", add_write_back_suite, make_figure_table, 7},
                              suite{"vdev", add_vdev_suite},
                              suite{"vdev_waits", add_vdev_waits_suite, make_figure_table, 9},
                              suite{"vdev_iops", add_vdev_iops_suite, make_figure_table, 7},
                              suite{"vdev_flood", add_vdev_flood_suite, make_figure_table, 5},
                              suite{"vdev_goal", add_vdev_goal_suite, make_figure_table, 5},
                              suite{"vdev_commits", add_vdev_commits_suite, make_figure_table, 5}};
  const std::array counts{count_flag{"--illumos_mib=", &illumos_file_mib()},
                          count_flag{"--entries=", &chosen_entries()}};
  return run_command(std::span(argv + 1, argv + argc), suites, counts);
}
