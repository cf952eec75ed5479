#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache/memory/cell_pool.hpp>

#include "support/threads.hpp"

namespace arcline::test {
namespace {

std::vector<void*> allocate(detail::cell_pool& pool, std::size_t count) {
  std::vector<void*> cells(count);
  for (void*& cell : cells) cell = pool.allocate();
  return cells;
}

TEST(CellPool, CellsAreDistinctAndAligned) {
  detail::cell_pool pool(512, 256);
  const std::vector<void*> cells = allocate(pool, 1'000);
  for (void* cell : cells) ASSERT_EQ(reinterpret_cast<std::uintptr_t>(cell) % 256, 0U);
  EXPECT_EQ(std::set(cells.begin(), cells.end()).size(), cells.size());
}

TEST(CellPool, DoesNotGrowWhenOneThreadAllocatesAndOthersFree) {
  detail::cell_pool pool(48, 8);
  for (int round = 0; round < 200; ++round) {
    const std::vector<void*> cells = allocate(pool, 1'000);
    on_threads(1, [&](int /*number*/) {
      for (void* cell : cells) pool.deallocate(cell);
    });
  }
  EXPECT_LE(pool.bytes_held(), 48 * (1'500 + (detail::stripe_count() * 256)));
}

TEST(CellPool, AfterATrimNewCellsGatherAtTheLowestAddresses) {
  detail::cell_pool pool(48, 8);
  std::vector<void*> kept;
  for (std::size_t number = 0; void* const cell : allocate(pool, 100'000)) {
    ++number % 100 == 0 ? kept.push_back(cell) : pool.deallocate(cell);
  }
  const std::size_t full = pool.bytes_held();
  pool.trim();
  EXPECT_GT(pool.bytes_held(), full / 2) << "nearly every chunk has a cell in use";
  for (void*& cell : kept) pool.deallocate(std::exchange(cell, pool.allocate()));
  EXPECT_LT(pool.bytes_held(), full / 4) << "with no further trim";
}

TEST(CellPool, TrimGivesBackEveryChunkThatIsWhollyFree) {
  detail::cell_pool pool(48, 8);
  std::vector<void*> cells = allocate(pool, 100'000);
  const std::size_t full = pool.bytes_held();
  for (; cells.size() > 10; cells.pop_back()) pool.deallocate(cells.back());
  pool.trim();
  EXPECT_LT(pool.bytes_held(), full / 100);
  for (void* cell : cells) pool.deallocate(cell);
  pool.trim();
  EXPECT_EQ(pool.bytes_held(), 0U);
}

}  // namespace
}  // namespace arcline::test
