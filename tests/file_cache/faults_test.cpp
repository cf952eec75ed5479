#include <cstddef>

#include <gtest/gtest.h>

#include "file_cache/rig.hpp"
#include "support/heap.hpp"

namespace arcline::test {
namespace {

/// A policy that the other tests of files leave out.
struct singly_linked_files : form<policy<slist, spinlock, by_cpu>, lazy_arc> {};

void fail_each_allocation(write_mode writes) {
  const bytes data = filled((2 * block) + 5, 1);
  bytes buffer(3 * block);
  int failures = 0;
  for (bool has_failed = true; has_failed; ++failures) {
    rig<singly_linked_files> r(
        20 * block, {.capacity = room_for(200), .l2_size = 64 * block, .writes = writes});
    heap::shortage.fail_after(failures);
    static_cast<void>(detail::succeeds([&] {
      for (std::size_t step = 0; step < 3; ++step) r.file.read(step * buffer.size(), buffer);
      r.files.feed_l2();
      r.file.write((19 * block) - 3, data);
      r.files.flush();
      r.file.read(100, buffer, {.kind = io_class::async_read, .fill_cache = false});
      r.file.read(3 * block, buffer);
      r.file.write(block + 1, data);
      r.file.write((14 * block) + 9, data);
      r.file.truncate((15 * block) + 1);
      r.files.open(r.disk.create_file()).sync();
    }));
    has_failed = heap::shortage.stop();

    r.settle();
    ASSERT_TRUE(is_sound(r.files)) << failures;
    const bytes shown = read_from(r.file, 0, 30 * block);
    r.file.flush();
    vdev_queue<simulated_disk> plain(r.disk);
    bytes on_disk(30 * block);
    on_disk.resize(plain.read(0, on_disk).bytes);
    ASSERT_TRUE(shown == on_disk) << failures;
    ASSERT_EQ(r.files.stats().open_files, 1U);
  }
  EXPECT_GT(failures, 50);
}

TEST(FileFaults, WhicheverAllocationFailsTheCacheStillShowsTheFile) {
  fail_each_allocation(write_mode::through);
}

TEST(FileFaults, AndWithWriteBackWhatTheFileWillHave) { fail_each_allocation(write_mode::back); }

}  // namespace
}  // namespace arcline::test
