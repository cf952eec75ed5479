#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "replay/simulation.hpp"

namespace arcline::replay {

/// Gives one key at each call. It is seeded, and the same on every platform.
using key_source = std::function<std::uint64_t()>;

/// A kind of workload, in proportion to the cache that is to serve it.
struct pattern {
  std::string_view name;
  key_source (*start)(std::uint64_t capacity);
};

std::span<const pattern> patterns();

/// The smallest capacity at which every pattern has its shape.
inline constexpr std::size_t least_pattern_capacity = 100;

/// The requests in one phase, as a multiple of the capacity.
inline constexpr std::size_t phase_length = 40;

/// Percent hits over a phase of each pattern in turn, by algorithm. No two phases share a key.
using hit_percents = std::array<double, algorithm_names.size()>;
hit_percents percent_hits(std::span<const pattern> phases, std::size_t capacity);

/// In points, over the best of the others.
double lead_of_lazy_arc(const hit_percents& percents);

}  // namespace arcline::replay
