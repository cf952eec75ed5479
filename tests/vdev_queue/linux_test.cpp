// The real devices, where Linux behaves in a way that a program may not expect.

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include <arcline/uring_device.hpp>
#include <arcline/vdev_queue.hpp>

#include "support/thread_settings.hpp"
#include "support/threads.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

class LinuxDevices : public ::testing::Test {
 protected:
  static constexpr uid_t stranger = 12'345;

  scratch_directory scratch;
  const std::filesystem::path path = scratch.path / "data";
  const aligned_bytes memory{block};
};

TEST_F(LinuxDevices, WorkersHaveTheSettingsOfTheConstructorAndNotOfASubmitter) {
  file_device disk(path, open_mode::create);
  vdev_queue queue(disk, {.merge_limit = 0});
  constexpr std::size_t burst = 8;
  std::atomic<std::size_t> running = 0;
  on_a_lowly_thread([&] {
    for (std::size_t number = 0; number < burst; ++number) {
      queue.submit_read(0, memory.all(), io_class::sync_read, [&](io_result) {
        ++running;
        yield_until([&] { return running == burst; });
      });
    }
  });
  queue.drain();
  expect_library_threads_to_be_like_this_one(burst);
}

TEST_F(LinuxDevices, ARingWritesThoughTheKernelCanStartNoWorker) {
  const auto file = disk_file::open(path, open_mode::create);
  std::unique_ptr<uring_device> disk;
  on_threads(1, [&](int /*thread*/) {
    // The limit does not bind root. The bare call changes only this thread, and those it starts.
    syscall(SYS_setresuid, stranger, stranger, stranger);
    disk = std::make_unique<uring_device>();
  });
  if (!disk->fallback_reason().empty()) GTEST_SKIP() << disk->fallback_reason();
  vdev_queue queue(*disk);
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NPROC, &before), 0);
  const rlimit none{0, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NPROC, &none), 0);
  fill_with_pattern(memory.all());
  for (std::size_t number = 0; number < 20; ++number) {
    queue.submit_write({file, 2 * number * block}, memory.all(), io_class::async_write,
                       [](io_result result) { EXPECT_EQ(result, io_result{block}); });
  }
  EXPECT_FALSE(queue.sync());
  ASSERT_EQ(setrlimit(RLIMIT_NPROC, &before), 0);

  const aligned_bytes into(block);
  EXPECT_EQ(queue.read({file, 38 * block}, into.all()), io_result{block});
  EXPECT_TRUE(has_pattern(into.all()));
}

TEST_F(LinuxDevices, TheEndOfARingDoesNotInterruptTheThreadThatMadeIt) {
  const detail::descriptor poller(epoll_create1(EPOLL_CLOEXEC));
  if (const uring_device disk; !disk.fallback_reason().empty()) GTEST_SKIP();
  // The kernel tears a ring down some milliseconds after it is closed.
  epoll_event event{};
  EXPECT_EQ(epoll_wait(poller.get(), &event, 1, 300), 0) << detail::last_error().message();
}

TEST_F(LinuxDevices, OpeningWaitsForALeaseToBeGivenUp) {
  const detail::descriptor holder(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  for (const open_mode mode : {open_mode::read_only, open_mode::create}) {
    ASSERT_EQ(fcntl(holder.get(), F_SETSIG, SIGURG), 0);
    if (fcntl(holder.get(), F_SETLEASE, F_WRLCK) != 0) GTEST_SKIP() << "no leases here";
    const std::jthread opener(
        [&] { EXPECT_NO_THROW(static_cast<void>(disk_file::open(path, mode))); });
    yield_until([&] { return fcntl(holder.get(), F_GETLEASE) != F_WRLCK; });
    EXPECT_EQ(fcntl(holder.get(), F_SETLEASE, F_UNLCK), 0);
  }
}

TEST_F(LinuxDevices, AFileCanBeCreatedInADirectoryThatCannotBeRead) {
  // Through a descriptor, since a stranger may be kept out of the directories above.
  const detail::descriptor directory(open(scratch.path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::string name = "/proc/self/fd/" + std::to_string(directory.get()) + "/data";
  ASSERT_EQ(fchmod(directory.get(), 0333), 0);
  const auto own = static_cast<uid_t>(setfsuid(stranger));
  EXPECT_NO_THROW(static_cast<void>(disk_file::open(name, open_mode::create)));
  setfsuid(own);
  ASSERT_EQ(fchmod(directory.get(), 0700), 0);
  EXPECT_TRUE(std::filesystem::exists(path));
}

TEST(DeviceRequest, TheDocumentedLoopBacksOffWhileADeviceGivesEagain) {
  std::byte one{};
  iovec buffer{&one, 1};
  device_request request;
  request.buffers = {&buffer, 1};
  // A slower machine only makes fewer attempts.
  const auto recovery = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  int attempts = 1;
  while (!request.advance(std::chrono::steady_clock::now() < recovery ? -EAGAIN : 1)) ++attempts;
  EXPECT_EQ(request.result, io_result{1});
  EXPECT_LT(attempts, 300);
}

}  // namespace
}  // namespace arcline::test
