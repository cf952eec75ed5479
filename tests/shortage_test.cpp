// Each allocation and each start of a thread fails in turn, from a part's construction to its end:
// first the caller's, and then those of the library's own threads.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <functional>
#include <new>
#include <string>
#include <system_error>
#include <tuple>

#include <gtest/gtest.h>

#include <arcline/block_arena.hpp>
#include <arcline/buffer_pool.hpp>
#include <arcline/cache.hpp>
#include <arcline/file_cache.hpp>
#include <arcline/hybrid_cache.hpp>
#include <arcline/memory_governor.hpp>
#include <arcline/uring_device.hpp>

#include "file_cache/support.hpp"
#include "support/heap.hpp"
#include "support/process.hpp"
#include "support/thread_starts.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

/// `work` says whether its results were right. It may instead throw the shortage's own error.
void fail_each_step(countdown& shortage, void (countdown::*arm)(int), int least_steps,
                    const std::function<bool()>& work) {
  int point = 0;
  for (bool has_struck = true; has_struck; ++point) {
    const std::size_t bytes_before = heap::bytes_in_use();
    const std::ptrdiff_t descriptors_before = open_descriptors();
    bool is_right = false;
    bool is_refused = false;
    std::error_code cause;
    (shortage.*arm)(point);
    try {
      is_right = work();
    } catch (const std::bad_alloc&) {
      is_refused = true;
    } catch (const std::system_error& error) {
      cause = error.code();
      is_refused = cause == std::errc::resource_unavailable_try_again ||
                   cause == std::errc::not_enough_memory;
    }
    has_struck = shortage.stop();
    ASSERT_TRUE(is_right || (is_refused && has_struck)) << "at step " << point << ": " << cause;
    ASSERT_EQ(heap::bytes_in_use(), bytes_before) << "at step " << point;
    ASSERT_EQ(open_descriptors(), descriptors_before) << "at step " << point;
  }
  EXPECT_GT(point, least_steps);
}

/// At least that many threads are started by the caller, and allocations made by those threads.
void expect_to_survive_shortages(int threads, int allocations_elsewhere,
                                 const std::function<bool()>& work) {
  ASSERT_TRUE(work());  // What a process allocates once is no leak.
  fail_each_step(heap::shortage, &countdown::fail_after, 1, work);
  fail_each_step(thread_shortage, &countdown::fail_after, threads, work);
  fail_each_step(heap::shortage, &countdown::fail_elsewhere_after, allocations_elsewhere, work);
  fail_each_step(thread_shortage, &countdown::fail_elsewhere_after, 0, work);
  yield_until([] { return library_threads().empty(); });  // The kernel lists them a while longer.
}

TEST(Shortage, OfACacheInBackgroundModeAndItsGovernor) {
  expect_to_survive_shortages(3, 0, [] {
    const std::string text(100, 'x');
    cache<int, std::string> texts(
        {.capacity = 4,
         .weigher = [](int, const std::string&) { return std::size_t{1}; },
         .reclaim = reclaim_mode::background});
    const memory_governor governor(texts, {.min_capacity = 4, .max_capacity = 4});
    for (int key = 0; key < 8; ++key) texts.put(key, text);
    return *texts.get(7) == text;
  });
}

TEST(Shortage, OfAPoolAndAnArena) {
  expect_to_survive_shortages(1, 0, [] {
    buffer_pool<> pool({.buffers = 2, .buffer_size = block});
    block_arena<> arena(block);
    const auto held = arena.allocate();
    arena.allocate().reset();
    arena.trim();
    return pool.acquire().size() == block && arena.stats().blocks_in_use == 1;
  });
}

template <storage_device Device>
void expect_a_queue_to_survive(int threads) {
  const scratch_directory scratch;
  const std::filesystem::path path = scratch.path / "data";
  const aligned_bytes memory(8 * block);
  save(path, patterned(8 * block));
  expect_to_survive_shortages(threads, 0, [&] {
    std::ranges::fill(memory.all(), std::byte{});
    Device disk(path, open_mode::read_only);
    vdev_queue queue(disk, {.merge_limit = 0});
    for (std::size_t number = 0; number < 8; ++number) {
      queue.submit_read(number * block, memory.block_at(number), io_class::sync_read, ignore);
    }
    queue.drain();
    return has_pattern(memory.all());
  });
}

TEST(Shortage, OfAQueueOnThreads) { expect_a_queue_to_survive<file_device>(2); }
TEST(Shortage, OfAQueueOnARing) { expect_a_queue_to_survive<uring_device>(1); }

TEST(Shortage, OfAFileCacheWithAnL2) {
  const scratch_directory scratch;
  const std::filesystem::path path = scratch.path / "data";
  const file_cache_options options{.l2_path = scratch.path / "l2", .l2_size = 1 << 20};
  std::uint64_t version = 0;
  expect_to_survive_shortages(4, 0, [&] {
    const bytes data = patterned(100, ++version);
    file_cache<> files(options);
    const auto file = files.open(path, open_mode::create);
    file.write(0, data);
    files.flush();
    return read_from(file, 0, block) == data;
  });
}

TEST(Shortage, OfAFileCacheThatKeepsItsL2) {
  const scratch_directory scratch;
  const std::filesystem::path path = scratch.path / "data";
  const file_cache_options options{
      .l2_path = scratch.path / "l2", .l2_size = mib, .l2_persistent = true};
  save(path, patterned(100));
  std::uint64_t version = 0;
  expect_to_survive_shortages(4, 0, [&] {
    const bytes old = load(path);
    const bytes data = patterned(100, ++version);
    file_cache<> files(options);
    const auto file = files.open(path, open_mode::read_write);
    if (read_from(file, 0, block) != old) return false;
    file.write(0, data);
    return read_from(file, 0, block) == data;
  });
}

TEST(Shortage, OfAHybridCacheWhichNeverLeavesAnOldValue) {
  const scratch_directory scratch;
  const hybrid_cache_options<int, int> options{.l2_path = scratch.path / "l2", .l2_size = mib};
  int version = 0;
  expect_to_survive_shortages(3, 1, [&] {
    hybrid_cache<int, int> numbers(options);
    const auto step = numbers.begin_get(1);
    if (const auto kept = step.pending ? step.pending.get() : numbers.get(1)) {
      if (*kept != version) return false;
    }
    numbers.put(1, version + 1);
    ++version;
    std::ignore = numbers.flush();
    return *numbers.get_or_load(1, [&](int /*key*/) { return version; }) == version;
  });
}

TEST(Shortage, OfAFileCacheThatReadsAheadAndFeedsItsL2) {
  const scratch_directory scratch;
  const std::filesystem::path path = scratch.path / "data";
  const bytes data = patterned(48 * block);
  save(path, data);
  const file_cache_options options{
      .capacity = 40 * block, .block_size = block, .l2_path = scratch.path / "l2", .l2_size = mib};
  expect_to_survive_shortages(4, 1, [&] {
    file_cache<> files(options);
    const auto file = files.open(path);
    for (std::size_t at = 0; at < data.size(); at += block) {
      const bytes got = read_from(file, at, block);
      if (got.size() != block || std::memcmp(got.data(), &data[at], block) != 0) return false;
    }
    yield_until([&] { return files.stats().l2_feeds > 0; });
    return true;
  });
}

}  // namespace
}  // namespace arcline::test
