#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "replay/simulation.hpp"

namespace arcline::replay {

/// Gives one request at each call. It is seeded, and the same on every platform.
using request_source = std::function<request()>;
using pattern_start = request_source (*)(std::uint64_t capacity);

/// A kind of workload, in proportion to the cache that is to serve it.
struct pattern {
  std::string_view name;
  pattern_start start;
};

std::span<const pattern> patterns();

/// Throws `std::invalid_argument` if there is none.
const pattern& pattern_named(std::string_view name);

inline constexpr std::size_t least_pattern_capacity = 4;
inline constexpr std::size_t most_pattern_capacity = 1'000'000;

/// How many reads one phase has. Its writes come on top.
constexpr std::size_t phase_reads(std::size_t capacity) {
  return 40 * std::max<std::size_t>(capacity, 100);
}

/// Percent hits over a phase of each pattern in turn, by algorithm. No two phases share a key.
using hit_percents = std::array<double, plain_algorithms>;
hit_percents percent_hits(std::span<const pattern> phases, std::size_t capacity,
                          std::size_t threads = 1);

/// In points, over the best of the others.
double lead_of_lazy_arc(const hit_percents& percents);

}  // namespace arcline::replay
