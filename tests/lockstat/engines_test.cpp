#include <array>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/buffer_pool.hpp>
#include <arcline/cache.hpp>
#include <arcline/lockstat.hpp>
#include <arcline/multilist.hpp>
#include <arcline/vdev_queue.hpp>

#include "lockstat/rows.hpp"
#include "support/inspector.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using one_lock = policy<tailq, profiled<std::mutex>, single>;
using many_locks = policy<tailq, cache_aligned<profiled<spinlock>>, by_hash>;

TEST_F(Lockstat, APolicyIsNamedAfterWhatItProfiles) {
  EXPECT_EQ(many_locks::name(), "tailq/aligned_profiled_spinlock/by_hash");
}

TEST_F(Lockstat, AHitInExactArcTakesTheFrequentListAtPinAndAtRelease) {
  cache<int, int, one_lock, exact_arc> blocks(10);
  blocks.put(1, 1);
  ASSERT_TRUE(blocks.get(1));
  lockstat::reset();
  for (int each = 0; each < 9; ++each) ASSERT_TRUE(blocks.get(1));
  EXPECT_EQ(lockstat::snapshot().size(), 2);
  EXPECT_EQ(row_at("cache.frequent", "exact_algorithm::on_pin").acquisitions, 9);
  EXPECT_EQ(row_at("cache.frequent", "exact_algorithm::on_release").acquisitions, 9);
}

TEST_F(Lockstat, TheIndexLocksAreSeenThoughTheyAreBits) {
  cache<int, int, many_locks> blocks(10);
  blocks.put(1, 1);
  lockstat::reset();
  ASSERT_TRUE(blocks.get(1));
  EXPECT_TRUE(lockstat::snapshot().empty());

  auto& index = inside::index(blocks);
  std::jthread writer;
  {
    const auto held = index.lock(inside::hash(blocks, 1));
    writer = std::jthread([&] { blocks.erase(1); });
    yield_until([] { return total("cache.index", &lockstat::row::contended) == 1; });
    EXPECT_FALSE(index.try_lock(inside::hash(blocks, 1)));
  }
  writer.join();
  const lockstat::row worst = lockstat::snapshot().at(0);
  EXPECT_EQ(worst.lock, "cache.index");
  EXPECT_EQ(worst.caller, "engine::erase");
  EXPECT_EQ(worst.wait.count(), 1);
  EXPECT_EQ(worst.hold.count(), 1);
  EXPECT_EQ(total("cache.index", &lockstat::row::failed_tries), 1);
}

TEST_F(Lockstat, SublistsAreSummedOrShownOneByOne) {
  struct element : multilist_hook<tailq> {};
  multilist<element, many_locks> list(4, "jobs");
  for (const std::size_t index : {3U, 1U, 3U}) static_cast<void>(list.lock(index));

  const std::vector<lockstat::row> summed = rows_of("jobs");
  ASSERT_EQ(summed.size(), 1);
  EXPECT_EQ(summed[0].sublist, std::nullopt);
  EXPECT_TRUE(summed[0].caller.ends_with("TestBody"));
  const std::vector<lockstat::row> each = rows_of("jobs", lockstat::sublists::one_by_one);
  ASSERT_EQ(each.size(), 2);
  EXPECT_EQ(each[0].sublist, 3);
  EXPECT_EQ(each[0].acquisitions, 2);
  EXPECT_EQ(each[1].sublist, 1);
}

TEST_F(Lockstat, ThePoolAndTheQueueNameTheirLocks) {
  buffer_pool<one_lock> pool({.buffers = 1, .buffer_size = 4096});
  lockstat::reset();
  static_cast<void>(pool.acquire());
  EXPECT_EQ(total("pool.free"), 2);

  simulated_disk disk;
  vdev_queue<simulated_disk, one_lock> queue(disk);
  const std::array<std::byte, 512> bytes{};
  ASSERT_FALSE(queue.write(0, bytes).error);
  EXPECT_GE(total("vdev.queue"), 2);
  EXPECT_GE(row_at("vdev.queue", "locked_intake::post").acquisitions, 1);
}

}  // namespace
}  // namespace arcline::test
