#include "support/streams.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <numeric>

#include <arcline/platform/cpu.hpp>

namespace arcline::bench {
namespace {

key_streams streams_of(std::size_t length, std::invocable auto draw) {
  key_streams streams(std::clamp<std::size_t>(detail::cpu_count(), 2, 16),
                      std::vector<std::uint32_t>(length));
  for (auto& stream : streams) std::ranges::generate(stream, draw);
  return streams;
}

}  // namespace

key_streams zipf_streams(std::uint32_t keys, std::size_t length) {
  constexpr double skew = 0.99;
  std::vector<double> weights(keys);
  for (std::uint32_t rank = 0; rank < keys; ++rank) weights[rank] = std::pow(rank + 1.0, -skew);
  std::discrete_distribution<std::uint32_t> draw_rank(weights.begin(), weights.end());

  std::mt19937_64 random = seeded(keys);
  std::vector<std::uint32_t> key_of_rank(keys);
  std::iota(key_of_rank.begin(), key_of_rank.end(), 0U);
  std::ranges::shuffle(key_of_rank, random);
  return streams_of(length, [&] { return key_of_rank[draw_rank(random)]; });
}

key_streams uniform_streams(std::uint32_t keys, std::size_t length) {
  std::mt19937_64 random = seeded(keys);
  std::uniform_int_distribution<std::uint32_t> draw(0, keys - 1);
  return streams_of(length, [&] { return draw(random); });
}

key_streams moving_streams(std::uint32_t keys, std::size_t length) {
  std::mt19937_64 random = seeded(keys);
  const std::uint64_t width = keys / 20;
  std::uint64_t drawn = 0;
  return streams_of(length, [&] {
    const std::uint64_t first = (drawn++ % length) * 5 * width / length;
    const bool is_hot = random() % 10 != 0;
    return static_cast<std::uint32_t>(is_hot ? first + (random() % width) : random() % keys);
  });
}

}  // namespace arcline::bench
