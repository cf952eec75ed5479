#include "support/latencies.hpp"

#include <algorithm>

namespace arcline::bench {

void latencies::absorb(const latencies& other) {
  samples_.insert(samples_.end(), other.samples_.begin(), other.samples_.end());
}

double latencies::percentile(double percent) {
  if (samples_.empty()) return 0;
  const auto rank = static_cast<std::ptrdiff_t>(static_cast<double>(count() - 1) * percent / 100);
  std::ranges::nth_element(samples_, samples_.begin() + rank);
  return samples_.begin()[rank];
}

}  // namespace arcline::bench
