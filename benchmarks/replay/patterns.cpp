#include "replay/patterns.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "support/dice.hpp"

namespace arcline::replay {
namespace {

/// Ranks by Zipf's law, with an exponent of 1.
class zipf {
 public:
  explicit zipf(std::uint64_t ranks) : sums_(ranks) {
    for (std::uint64_t rank = 0; rank < ranks; ++rank) sums_[rank] = (1ULL << 40U) / (rank + 1);
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
  }

  std::uint64_t draw() {
    const auto found = std::ranges::upper_bound(sums_, random_.below(sums_.back()));
    return static_cast<std::uint64_t>(found - sums_.begin());
  }

 private:
  std::vector<std::uint64_t> sums_;
  dice random_;
};

template <std::uint64_t Percent>
key_source loop(std::uint64_t capacity) {
  return [keys = capacity * Percent / 100, step = 0ULL]() mutable { return step++ % keys; };
}

/// Up the keys, and down again.
template <std::uint64_t Percent>
key_source sweeps(std::uint64_t capacity) {
  return [keys = capacity * Percent / 100, step = 0ULL]() mutable {
    const std::uint64_t place = step++ % (2 * keys);
    return std::min(place, (2 * keys) - 1 - place);
  };
}

/// Random reads of a set that takes 60% of the cache; after each three capacities' worth, a scan
/// of two capacities of new keys.
key_source scans(std::uint64_t capacity) {
  return [capacity, step = 0ULL, random = dice()]() mutable -> std::uint64_t {
    const bool scanning = ++step % (5 * capacity) >= 3 * capacity;
    return scanning ? capacity + step : random.below(capacity * 6 / 10);
  };
}

/// Random reads of a window, 80% of the cache wide, that moves on a key at every fourth.
key_source window(std::uint64_t capacity) {
  return [width = capacity * 8 / 10, step = 0ULL, random = dice()]() mutable -> std::uint64_t {
    return (step++ / 4) + random.below(width);
  };
}

/// Each key twice and never again, with 60% of the cache's worth of other keys between.
key_source echo(std::uint64_t capacity) {
  return [lag = capacity * 3 / 10, step = 0ULL]() mutable -> std::uint64_t {
    ++step;
    return (step / 2) + (step % 2 == 0 ? lag : 0);
  };
}

key_source steady_zipf(std::uint64_t capacity) {
  return [ranks = zipf(16 * capacity)]() mutable { return ranks.draw(); };
}

/// At every tenth request a new key takes the top rank, and all the others move down.
key_source drifting_zipf(std::uint64_t capacity) {
  const std::uint64_t keys = 16 * capacity;
  return [keys, ranks = zipf(keys), step = 0ULL]() mutable -> std::uint64_t {
    return keys + (step++ / 10) - ranks.draw();
  };
}

constexpr std::array all{pattern{"loop_0.9", loop<90>},
                         pattern{"loop_1.1", loop<110>},
                         pattern{"loop_2", loop<200>},
                         pattern{"loop_5", loop<500>},
                         pattern{"sweeps_1.5", sweeps<150>},
                         pattern{"sweeps_3", sweeps<300>},
                         pattern{"scans", scans},
                         pattern{"window", window},
                         pattern{"echo", echo},
                         pattern{"zipf", steady_zipf},
                         pattern{"drift", drifting_zipf}};

}  // namespace

std::span<const pattern> patterns() { return all; }

hit_percents percent_hits(std::span<const pattern> phases, std::size_t capacity) {
  simulation served({&capacity, 1});
  std::uint64_t first_key = 0;
  for (const pattern& phase : phases) {
    const key_source next = phase.start(capacity);
    for (std::size_t step = 0; step < phase_length * capacity; ++step)
      served.serve({.key = first_key + next()});
    first_key += 2 * phase_length * capacity;
  }
  hit_percents percents{};
  std::ranges::transform(served.finish().front().hits, percents.begin(),
                         [&](std::uint64_t hits) { return served.percent_of_requests(hits); });
  return percents;
}

double lead_of_lazy_arc(const hit_percents& percents) {
  return percents.front() - std::ranges::max(std::span(percents).subspan(1));
}

}  // namespace arcline::replay
