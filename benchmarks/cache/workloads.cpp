#include "cache/workloads.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include <arcline/platform/cpu.hpp>

namespace arcline::bench {
namespace {

constexpr std::uint32_t resident = 65'536;

/// Twice the keys, so that a rival's uneven shards still hold them all.
constexpr std::size_t room_for(std::size_t keys) { return 2 * keys; }

std::mt19937_64 seeded(std::size_t seed) { return std::mt19937_64(seed); }

/// A stream for each CPU. Ranks are shuffled, so that hot keys are not neighbours in any table.
std::vector<std::vector<std::uint32_t>> zipf_streams(std::uint32_t keys, std::size_t length) {
  constexpr double skew = 0.99;
  std::vector<double> weights(keys);
  for (std::uint32_t rank = 0; rank < keys; ++rank) weights[rank] = std::pow(rank + 1.0, -skew);
  std::discrete_distribution<std::uint32_t> draw_rank(weights.begin(), weights.end());

  std::mt19937_64 random = seeded(keys);
  std::vector<std::uint32_t> key_of_rank(keys);
  std::iota(key_of_rank.begin(), key_of_rank.end(), 0U);
  std::ranges::shuffle(key_of_rank, random);

  std::vector<std::vector<std::uint32_t>> streams(
      std::clamp<std::size_t>(detail::cpu_count(), 2, 16), std::vector<std::uint32_t>(length));
  for (auto& stream : streams) {
    std::ranges::generate(stream, [&] { return key_of_rank[draw_rank(random)]; });
  }
  return streams;
}

workload make_block_copies() {
  const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::size_t bytes = std::min(memory / 16, std::size_t{1} << 30U);
  const auto range = static_cast<std::uint32_t>(bytes / block_size / copying_threads);
  const auto keys = static_cast<std::uint32_t>(range * copying_threads);

  workload made{room_for(keys), keys, {}, std::vector(keys * block_size, std::byte{1})};
  for (std::uint32_t thread = 0; thread < copying_threads; ++thread) {
    std::mt19937_64 random = seeded(thread);
    std::uniform_int_distribution<std::uint32_t> draw(thread * range, ((thread + 1) * range) - 1);
    std::ranges::generate(made.streams.emplace_back(1U << 16U), [&] { return draw(random); });
  }
  return made;
}

}  // namespace

const workload& zipf_hits() {
  static const workload made{room_for(resident), resident, zipf_streams(resident, 1U << 20U), {}};
  return made;
}

const workload& one_hot_key() {
  static const workload made{
      room_for(resident), resident, {std::vector<std::uint32_t>(1024, 7)}, {}};
  return made;
}

const workload& churn() {
  // Long enough that a key from one round is forgotten by the next.
  static const workload made{resident, 0, zipf_streams(1U << 20U, 1U << 22U), {}};
  return made;
}

const workload& block_copies() {
  static const workload made = make_block_copies();
  return made;
}

}  // namespace arcline::bench
