// What only the real devices do. This program has its own preadv and pwritev, to inject faults.

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/uring_device.hpp>
#include <arcline/vdev_queue.hpp>

#include "support/process.hpp"
#include "support/threads.hpp"
#include "vdev_queue/any_device.hpp"
#include "vdev_queue/support.hpp"

namespace {

enum class weather : std::uint8_t { calm, fitful, stuck };
std::atomic<weather> calls_are = weather::calm;
std::atomic<unsigned> calls = 0;

ssize_t transfer(long call, int file, const iovec* buffers, int count, off_t offset) {
  if (calls_are == weather::stuck) return 0;
  if (calls_are == weather::calm) return syscall(call, file, buffers, count, offset, 0);
  if (++calls % 3 == 0) {
    errno = EINTR;
    return -1;
  }
  const iovec part{buffers->iov_base, std::min<std::size_t>(buffers->iov_len, 1'000)};
  return syscall(call, file, &part, 1, offset, 0);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t preadv(int file, const iovec* buffers, int count, off_t offset) {
  return transfer(SYS_preadv, file, buffers, count, offset);
}
ssize_t pwritev(int file, const iovec* buffers, int count, off_t offset) {
  return transfer(SYS_pwritev, file, buffers, count, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace arcline::test {
namespace {

using enum io_class;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

template <class Device>
class RealFiles : public ::testing::Test {
 protected:
  ~RealFiles() override { calls_are = weather::calm; }

  scratch_directory scratch;
  std::filesystem::path path = scratch.path / "data";
};
using real_devices = ::testing::Types<file_device, uring_device>;
TYPED_TEST_SUITE(RealFiles, real_devices, );

/// Through the device's own threads, which `read` and `write` go without.
template <class Queue>
io_result write_by_callback(Queue& queue, std::uint64_t offset, std::span<const std::byte> bytes) {
  io_result outcome;
  queue.submit_write(offset, bytes, sync_write, [&](io_result result) { outcome = result; });
  queue.drain();
  return outcome;
}

TYPED_TEST(RealFiles, OpeningWhatIsNotAFileNamesThePathAndTheCause) {
  const auto refuses = [](const std::filesystem::path& wanted, open_mode mode, const char* cause) {
    EXPECT_THAT(
        [&] { return TypeParam(wanted, mode).default_file(); },
        ThrowsMessage<std::system_error>(AllOf(HasSubstr(wanted.c_str()), HasSubstr(cause))));
  };
  refuses(this->path, open_mode::read_write, "No such file");
  EXPECT_FALSE(std::filesystem::exists(this->path));
  refuses(this->scratch.path, open_mode::read_only, "Is a directory");
  refuses(this->path / "below", open_mode::create, "No such file");
  ASSERT_EQ(mkfifo(this->path.c_str(), 0600), 0);
  refuses(this->path, open_mode::read_only, "neither a regular file nor a block device");
}

TYPED_TEST(RealFiles, AFileOfAnyLengthIsReadToItsEndAndIsNotChangedByOpening) {
  std::string text(block + 100, '\0');
  fill_with_pattern(std::as_writable_bytes(std::span(text)));
  std::ofstream(this->path) << text;
  for (const io_mode caching : {io_mode::buffered, io_mode::direct_if_possible}) {
    for (const open_mode mode : {open_mode::read_only, open_mode::create}) {
      TypeParam disk(this->path, mode, {.caching = caching});
      vdev_queue queue(disk);
      const aligned_bytes into(3 * block);
      queue.submit_read(0, into.all(), scrub,
                        [](io_result got) { EXPECT_EQ(got, io_result{block + 100}); });
      queue.drain();
      EXPECT_TRUE(has_pattern(into.all().first(block + 100)));
      EXPECT_EQ(disk.default_file()->size(), block + 100);
      if (mode == open_mode::read_only) {
        EXPECT_EQ(queue.write(0, into.all()).error, io_errc::read_only);
      }
    }
  }
}

TYPED_TEST(RealFiles, WithoutADefaultFileEachRequestNamesItsOwn) {
  TypeParam disk;
  vdev_queue queue(disk);
  const auto file = disk_file::open(this->path, open_mode::create);
  const aligned_bytes source(block);
  EXPECT_THROW(queue.write(0, source.all()), std::invalid_argument);
  EXPECT_EQ(queue.write({file, 0}, source.all()), io_result{block});
  EXPECT_FALSE(disk.truncate(*file, 5));
  EXPECT_EQ(disk.size(*file), 5U);
}

TYPED_TEST(RealFiles, AWriteThatTheKernelCutsShortReportsItsBytesAndTheError) {
  TypeParam disk(this->path, open_mode::create);
  vdev_queue queue(disk);
  const aligned_bytes source(4 * block);
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{block + 100, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const io_result result = write_by_callback(queue, 0, source.all());
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &before), 0);
  EXPECT_EQ(result, (io_result{block + 100, std::make_error_code(std::errc::file_too_large)}));
  EXPECT_EQ(queue.sync(), std::errc::file_too_large);
}

TYPED_TEST(RealFiles, MoreBuffersThanOneCallTakesAreAllTransferred) {
  TypeParam disk(this->path, open_mode::create);
  const aligned_bytes source(3'000);
  fill_with_pattern(source.all());
  std::vector<iovec> buffers;
  for (std::byte& each : source.all()) buffers.push_back({&each, 1});
  struct : device_request {
    std::atomic<bool> is_done = false;
  } request;
  request.direction = io_direction::write;
  request.file = disk.default_file().get();
  request.buffers = buffers;
  request.on_finish = [](device_request& done) noexcept {
    static_cast<decltype(request)&>(done).is_done = true;
  };
  disk.start(request);
  yield_until([&] { return request.is_done.load(); });
  EXPECT_EQ(request.result, io_result{3'000});

  const aligned_bytes into(3'000);
  EXPECT_EQ(vdev_queue(disk).read(0, into.all()), io_result{3'000});
  EXPECT_TRUE(has_pattern(into.all()));
}

using FileDevice = RealFiles<file_device>;

TEST_F(FileDevice, InterruptedAndShortCallsAreResumedAndAWriteOfNothingIsAnError) {
  file_device disk(path, open_mode::create);
  vdev_queue queue(disk);
  const aligned_bytes source(50 * block);
  const aligned_bytes into(50 * block);
  fill_with_pattern(source.all());
  calls_are = weather::fitful;
  for (std::size_t number = 0; number < 50; ++number) {
    queue.submit_write(number * block, source.block_at(number), async_write, ignore);
  }
  EXPECT_FALSE(queue.sync());
  EXPECT_EQ(queue.read(0, into.all()), io_result{50 * block});
  EXPECT_TRUE(has_pattern(into.all()));
  EXPECT_GT(calls, 600U);

  calls_are = weather::stuck;
  EXPECT_EQ(queue.write(0, source.all()),
            (io_result{0, std::make_error_code(std::errc::io_error)}));
}

TEST_F(FileDevice, ACallbackThatKeepsItsThreadDoesNotKeepTheNextRequest) {
  file_device disk(path, open_mode::create);
  vdev_queue queue(disk);
  const aligned_bytes into(block);
  std::atomic<bool> second_is_done = false;
  queue.submit_read(0, into.all(), sync_read, [&](io_result) {
    queue.submit_read(0, into.all(), sync_read, [&](io_result) { second_is_done = true; });
    yield_until([&] { return second_is_done.load(); });
  });
  queue.drain();
  EXPECT_EQ(queue.stats().requests, 2U);
}

TEST_F(FileDevice, ItKeepsToItsThreadsAndACallerThatWaitsNeedsNone) {
  EXPECT_THAT([&] { return file_device(path, open_mode::create, {.threads = 0}).default_file(); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("threads")));
  file_device disk(path, open_mode::create, {.threads = 3});
  vdev_queue queue(disk, {.merge_limit = 0});
  const aligned_bytes into(block);
  const std::size_t at_first = library_threads().size();
  on_threads(4, [&](int /*thread*/) {
    for (int step = 0; step < 100; ++step) queue.read(0, into.all());
  });
  for (int step = 0; step < 1'000; ++step) queue.submit_read(0, into.all(), sync_read, ignore);
  queue.drain();
  EXPECT_LE(library_threads().size(), at_first + 2);
}

using UringDevice = RealFiles<uring_device>;

TEST_F(UringDevice, WhereTheKernelRefusesARingItSaysWhy) {
  const uring_device disk(path, open_mode::create, {.ring_entries = too_many_ring_entries});
  EXPECT_THAT(disk.fallback_reason(), HasSubstr("io_uring is not available: "));
}

TEST_F(UringDevice, RequestsOutliveTheThreadThatSubmittedThem) {
  uring_device disk(path, open_mode::create, {.caching = io_mode::direct_if_possible});
  if (!disk.fallback_reason().empty()) GTEST_SKIP() << disk.fallback_reason();
  vdev_queue queue(disk);
  const aligned_bytes source(block);
  for (std::uint64_t number = 0; number < 100; ++number) {
    on_threads(1, [&](int /*thread*/) {
      queue.submit_write(2 * number * block, source.all(), sync_write, ignore);
    });
  }
  EXPECT_FALSE(queue.sync());
  EXPECT_EQ(queue.stats().bytes, 100 * block);
}

}  // namespace
}  // namespace arcline::test
