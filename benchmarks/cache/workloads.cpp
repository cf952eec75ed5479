#include "cache/workloads.hpp"

#include <algorithm>
#include <bit>
#include <random>

#include <arcline/platform/mix.hpp>

#include "support/memory.hpp"
#include "support/streams.hpp"

namespace arcline::bench {
namespace {

constexpr std::uint32_t resident = 65'536;
constexpr std::uint32_t churned = 1U << 20U;

/// Twice the keys, so that a rival's uneven shards still hold them all.
constexpr std::size_t room_for(std::size_t keys) { return 2 * keys; }

workload make_block_copies() {
  const std::size_t bytes = std::min(memory_bytes() / 16, std::size_t{1} << 30U);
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

workload with_names(workload made, std::uint32_t keys) {
  constexpr std::string_view prefix = "tenant:42:user:profiles:";
  constexpr std::string_view digits = "0123456789abcdef";
  for (std::uint32_t key = 0; key < keys; ++key) {
    made.names += prefix;
    const std::uint64_t id = detail::mix(key);
    for (unsigned shift = 0; shift < 64; shift += 4) made.names += digits[(id >> shift) & 15U];
  }
  made.name_size = made.names.size() / keys;
  return made;
}

workload with_writes(workload made) {
  std::mt19937_64 random = seeded(made.capacity);
  std::bernoulli_distribution writes(0.25);
  for (auto& stream : made.streams) {
    for (std::uint32_t& request : stream) request |= writes(random) ? write_bit : 0;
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
  static const workload made{resident, 0, zipf_streams(churned, 1U << 22U), {}};
  return made;
}

const workload& named_zipf_hits() {
  static const workload made = with_names(zipf_hits(), resident);
  return made;
}

const workload& named_churn() {
  static const workload made = with_names(churn(), churned);
  return made;
}

const workload& zipf_writes() {
  static const workload made = with_writes(zipf_hits());
  return made;
}

workload uniform_hits(std::uint32_t keys) {
  workload made{room_for(keys), keys, {}, {}};
  std::mt19937_64 random = seeded(keys);
  std::uniform_int_distribution<std::uint32_t> draw(0, keys - 1);
  const std::size_t length = std::bit_ceil(std::max<std::size_t>(2 * std::size_t{keys}, 1024));
  std::ranges::generate(made.streams.emplace_back(length), [&] { return draw(random); });
  return made;
}

const workload& block_copies() {
  static const workload made = make_block_copies();
  return made;
}

}  // namespace arcline::bench
