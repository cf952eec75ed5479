// A queue shared with a library whose symbols are hidden. The cache's and lockstat's own tests
// share theirs with it.

#include <array>
#include <cstddef>
#include <system_error>

#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "builds/other_library.hpp"

namespace arcline::test {
namespace {

TEST(Libraries, AnErrorFromOneEqualsTheSameErrorInAnother) {
  EXPECT_EQ(error_made_elsewhere(io_errc::misaligned), io_errc::misaligned);
}

TEST(Libraries, ACallbackThatWouldWaitForItsOwnQueueInAnotherIsToldSo) {
  simulated_disk disk;
  vdev_queue<simulated_disk> queue(disk);
  const std::array<std::byte, 512> data{};
  std::error_code told;
  queue.submit_write(0, data, io_class::sync_write,
                     [&](io_result) { told = sync_elsewhere(queue); });
  queue.drain();
  EXPECT_EQ(told, io_errc::in_callback);
}

}  // namespace
}  // namespace arcline::test
