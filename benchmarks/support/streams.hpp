#pragma once

// Keys for each CPU to ask for, from 2 streams to 16. They are the same in every run.

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

namespace arcline::bench {

using key_streams = std::vector<std::vector<std::uint32_t>>;

inline std::mt19937_64 seeded(std::size_t seed) { return std::mt19937_64(seed); }

/// Zipf 0.99. Ranks are shuffled, so that hot keys are not neighbours in any table.
key_streams zipf_streams(std::uint32_t keys, std::size_t length);

key_streams uniform_streams(std::uint32_t keys, std::size_t length);

/// Nine in ten keys are from a window of a twentieth of them, which slides by five times its width.
key_streams moving_streams(std::uint32_t keys, std::size_t length);

}  // namespace arcline::bench
