#include <array>
#include <cstddef>
#include <cstdint>
#include <map>

#include <gtest/gtest.h>

#include <arcline/l2_store/index.hpp>

#include "support/dice.hpp"

namespace arcline::test {
namespace {

using detail::l2_slot;
using small_index = detail::l2_index<default_policy>;

l2_slot slot_for(std::uint64_t hash, std::uint64_t position) {
  return {hash, position, 120, 0, detail::l2_state::listed};
}

TEST(L2Slot, ItKeepsTheLargestFieldsAndRoundsASizeUpByLessThanAHundredth) {
  constexpr std::uint64_t last_position = (std::uint64_t{1} << 45U) - 8;
  constexpr std::uint32_t last_number = detail::l2_format::max_segment_entries - 1;
  for (std::size_t size = 8; size <= detail::l2_format::max_record_size;
       size += 8 + (size / 4096 * 8)) {
    const l2_slot slot(UINT64_MAX, last_position, size, last_number, detail::l2_state::moving);
    ASSERT_GE(slot.size(), size);
    ASSERT_LE(slot.size(), size + (size / 100));
    ASSERT_EQ(slot.position(), last_position);
    ASSERT_EQ(slot.number(), last_number);
    ASSERT_EQ(slot.state(), detail::l2_state::moving);
  }
}

// The hashes crowd one stripe, and the start and the end of its table.
TEST(L2Index, ItAgreesWithAMap) {
  small_index index;
  std::map<std::uint64_t, std::uint64_t> model;
  dice random(1);
  for (std::uint64_t step = 1; step < 30'000; ++step) {
    const std::uint64_t name = random.below(step % 10'000 < 5000 ? 900U : 60U);
    const std::uint64_t hash = std::array{detail::mix(name) >> 16U, name, ~name}.at(name % 3)
                               << 16U;
    if (step % 997 == 0) {
      index.erase_if(
          [](std::uint64_t /*hash*/, const l2_slot& each) { return each.position() % 3 == 0; });
      std::erase_if(model, [](const auto& each) { return each.second % 3 == 0; });
    } else if (random.below(3) != 0) {
      ASSERT_EQ(index.insert(hash, slot_for(hash, 8 * step)), model.emplace(hash, 8 * step).second);
    } else {
      ASSERT_EQ(index.erase_if(hash, [](const l2_slot& /*any*/) { return true; }),
                model.erase(hash) == 1);
    }
    ASSERT_EQ(index.size(), model.size());
    if (step % 100 != 0) continue;
    for (const auto& each : model) {
      ASSERT_TRUE(index.visit(
          each.first, [&](const l2_slot& found) { ASSERT_EQ(found.position(), each.second); }));
    }
  }
}

TEST(L2Index, ItTakesAtMost24BytesARecordAsItGrowsAndShrinks) {
  constexpr std::uint64_t count = 100'000;
  constexpr std::size_t slack = 4096;  // The last run of a table may reach past its end.
  small_index index;
  for (std::uint64_t key = 0; key < count; ++key) {
    ASSERT_TRUE(index.insert(detail::mix(key), slot_for(detail::mix(key), 8)));
    ASSERT_LE(index.memory(), (24 * index.size()) + (key < 10'000 ? slack : 0));
  }
  for (std::uint64_t key = 0; key < count; ++key) {
    ASSERT_TRUE(index.erase_if(detail::mix(key), [](const l2_slot& /*any*/) { return true; }));
    ASSERT_LE(index.memory(), (24 * index.size()) + (index.size() < 10'000 ? slack : 0));
  }
  EXPECT_EQ(index.memory() + index.record_bytes(), 0U);
}

}  // namespace
}  // namespace arcline::test
