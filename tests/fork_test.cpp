// What `fork` does to the parent, and what the child can do with its copies.

#include <csignal>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <gtest/gtest.h>

#include <arcline/block_arena.hpp>
#include <arcline/buffer_pool.hpp>
#include <arcline/cache.hpp>
#include <arcline/file_cache.hpp>
#include <arcline/hybrid_cache.hpp>
#include <arcline/memory_governor.hpp>
#include <arcline/uring_device.hpp>

#include "file_cache/support.hpp"
#include "support/child.hpp"
#include "support/heap.hpp"
#include "support/stall.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

class Fork : public ::testing::Test {
 protected:
  Fork() { save(path, filled(4 * block, 7)); }

  scratch_directory scratch;
  const std::filesystem::path path = scratch.path / "data";
  const file_cache_options with_l2{.l2_path = scratch.path / "l2", .l2_size = mib};
};

// A direct read is lost if its page is shared with a child and then copied on a write. That race
// cannot be staged: newer kernels pin such a page, and a disk cannot be held up. So these two test
// what prevents it, which is that no child shares the page.

TEST_F(Fork, AChildSharesNoPageOfAPoolAnArenaOrAFileCache) {
  if (drops_fork_advice()) GTEST_SKIP() << "qemu-user drops the advice";
  const bytes on_the_heap = filled(1, 7);
  ASSERT_TRUE(child_sees(on_the_heap.data()));
  for (const std::size_t size : {std::size_t{512}, 64 * kib}) {
    buffer_pool<> pool({.buffers = 2, .buffer_size = size});
    block_arena<> arena(size);
    file_cache<> files({.block_size = size});
    const auto buffer = pool.acquire();
    const auto taken = arena.allocate();
    buffer.bytes().back() = taken.bytes().back() = std::byte{7};
    EXPECT_FALSE(child_sees(&buffer.bytes().back()));
    EXPECT_FALSE(child_sees(&taken.bytes().back()));
    EXPECT_FALSE(child_sees(files.open(path).pin(0).data()));
  }
}

TEST_F(Fork, AChildSharesNoPageThatTheGapOfAMergedReadGoesTo) {
  if (drops_fork_advice()) GTEST_SKIP() << "qemu-user drops the advice";
  struct gap_watcher : file_device {
    using file_device::file_device;
    void start(device_request& request) noexcept {
      if (request.buffers.size() == 3) gap = static_cast<std::byte*>(request.buffers[1].iov_base);
      file_device::start(request);
    }
    const std::byte* gap = nullptr;
  } disk(path, open_mode::read_only, {.caching = io_mode::direct_if_possible});
  vdev_queue queue(disk);
  const aligned_bytes into(2 * block);
  queue.submit_together([&] {
    queue.submit_read(0, into.block_at(0), io_class::async_read, ignore);
    queue.submit_read(2 * block, into.block_at(1), io_class::async_read, ignore);
  });
  queue.drain();
  ASSERT_NE(disk.gap, nullptr);
  ASSERT_EQ(*disk.gap, std::byte{7});
  EXPECT_FALSE(child_sees(disk.gap));
}

TEST_F(Fork, AChildMayUseAndDestroyWhatHasNoThread) {
  std::optional<buffer_pool<>> pool(std::in_place);
  std::optional<cache<int, std::string>> texts(std::in_place, 2);
  texts->put(1, "one");
  EXPECT_TRUE(holds_in_child([&] {
    pool->acquire().bytes().back() = std::byte{1};
    const bool is_right = *texts->get(1) == "one" && *texts->put(2, "two") == "two";
    const std::size_t before = heap::bytes_in_use();
    texts.reset();
    const bool is_freed = heap::bytes_in_use() < before;
    pool.reset();
    return is_right && is_freed;
  }));
}

/// As `exit` does to a static one.
template <class Part>
bool child_can_destroy(std::unique_ptr<Part>& part) {
  return holds_in_child([&] {
    part.reset();
    return true;
  });
}

TEST_F(Fork, AChildCanExitPastACacheWhoseListenerIsBusyAndItsGovernor) {
  stall listener;
  auto texts = std::make_unique<cache<int, std::string>>(cache_options<int, std::string>{
      .capacity = 4,
      .on_removal = [&](int, const std::string&, removal_cause) { listener.pass(); },
      .reclaim = reclaim_mode::background});
  auto governor = std::make_unique<memory_governor>(*texts, governor_options{.min_capacity = 4});
  auto arena = std::make_unique<block_arena<>>(block);
  texts->put(1, "one");
  texts->erase(1);
  listener.await_arrival();
  EXPECT_TRUE(child_can_destroy(texts));
  EXPECT_TRUE(child_can_destroy(governor));
  EXPECT_TRUE(child_can_destroy(arena));
  listener.open();
}

template <storage_device Device>
void expect_a_child_to_exit_past_a_busy_queue(const std::filesystem::path& path) {
  auto disk = std::make_unique<Device>(path);
  auto queue = std::make_unique<vdev_queue<Device>>(*disk);
  const aligned_bytes into(block);
  stall callback;
  queue->submit_read(0, into.all(), io_class::scrub, [&](io_result) { callback.pass(); });
  callback.await_arrival();
  EXPECT_TRUE(child_can_destroy(queue));
  EXPECT_TRUE(child_can_destroy(disk));
  callback.open();
  queue->drain();
}

TEST_F(Fork, AChildCanExitPastABusyQueueAndItsDevice) {
  expect_a_child_to_exit_past_a_busy_queue<file_device>(path);
  expect_a_child_to_exit_past_a_busy_queue<uring_device>(path);
}

TEST_F(Fork, AChildsExitLeavesTheParentsL2AndItsLockAlone) {
  auto files = std::make_unique<file_cache<>>(with_l2);
  auto file = files->open(path);
  EXPECT_EQ(read_from(file, 0, block), filled(block, 7));
  yield_until([&] { return files->stats().l2_write_bytes != 0; });
  EXPECT_TRUE(holds_in_child([&] {
    files.reset();
    file.close();
    return true;
  }));
  files->flush();
  EXPECT_EQ(read_from(file, 0, block), filled(block, 7));
  EXPECT_EQ(files->stats().l2_hits, 1U);
  EXPECT_THAT([&] { file_cache<>{with_l2}; }, fails_with(std::errc::device_or_resource_busy));
}

TEST_F(Fork, AChildsExitDoesNotWriteWhatTheParentsHybridCacheHeld) {
  const hybrid_cache_options<int, int> options{
      .l2_path = with_l2.l2_path, .l2_size = mib, .l2_feed_thread = false};
  auto numbers = std::make_unique<hybrid_cache<int, int>>(options);
  numbers->put(1, 1);
  const bytes before = load(options.l2_path);
  EXPECT_TRUE(child_can_destroy(numbers));
  EXPECT_TRUE(load(options.l2_path) == before);
}

TEST_F(Fork, AChildThatOutlivesACacheDoesNotKeepItsL2Locked) {
  pipe_ends lifeline;
  pid_t child = 0;
  {
    const file_cache<> first(with_l2);
    child = fork();
    if (child == 0) idle_until_closed(lifeline);
  }
  EXPECT_NO_THROW(file_cache<>{with_l2});
  lifeline.writing = detail::descriptor(-1);
  EXPECT_EQ(waitpid(child, nullptr, 0), child);
}

TEST_F(Fork, NorDoesOneWhoseParentDied) {
  pipe_ends lifeline;
  const int status = status_of_child([&] {
    const file_cache<> first(with_l2);
    pipe_ends started;
    if (fork() == 0) {
      started.writing = detail::descriptor(-1);
      idle_until_closed(lifeline);
    }
    await_close(started);
    static_cast<void>(kill(getpid(), SIGKILL));
    return false;
  });
  ASSERT_EQ(status, SIGKILL);
  EXPECT_NO_THROW(file_cache<>{with_l2});
}

}  // namespace
}  // namespace arcline::test
