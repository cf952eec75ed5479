// Workloads for the cache-line model: benchmarks/run model docs/examples/modelled_counters.cpp

#include <array>
#include <atomic>
#include <cstddef>
#include <vector>

#include <arcline/policy.hpp>

#include "model/model.hpp"

namespace {

/// Each thread counts its own requests, in slots this many bytes apart.
template <std::size_t Stride>
struct request_counts {
  struct alignas(Stride) slot {
    std::atomic<long> requests{0};
  };

  explicit request_counts(std::size_t /*cpus*/) {
    arcline::model::label(&slots, sizeof slots, "request_counts::slots");
  }

  void operate(std::size_t cpu) { ++slots[cpu].requests; }

  std::array<slot, arcline::model::max_cpus> slots;
};

}  // namespace

std::vector<arcline::model::named_workload> arcline::model::workloads() {
  return {{"packed", set_up_of<request_counts<sizeof(long)>>},
          {"padded", set_up_of<request_counts<cache_line_size>>}};
}
