// The file cache beside other users of its files: writers, holders of locks, and whoever cuts L2.

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/userfaultfd.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>

#include "file_cache/support.hpp"
#include "support/heap.hpp"
#include "support/process.hpp"
#include "support/thread_settings.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

class LinuxFiles : public ::testing::Test {
 protected:
  LinuxFiles() { save(path, filled(size, 1)); }

  [[nodiscard]] detail::descriptor open_past_the_cache(int flags = O_RDWR) const {
    return detail::descriptor(open(path.c_str(), flags | O_CLOEXEC));
  }

  bytes last_byte() { return read_from(files.open(path), size - 1, 1); }

  static constexpr std::size_t size = 256 * kib;
  scratch_directory scratch;
  const std::filesystem::path path = scratch.path / "data";
  file_cache<> files{file_cache_options{.caching = io_mode::buffered}};
};

TEST_F(LinuxFiles, BlocksThatWereReadDuringAnothersLongWriteAreNotKept) {
  // The write stops half way, at memory that userfaultfd holds back.
  detail::descriptor faults(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC)));
  struct statfs system{};
  if (!faults || statfs(path.c_str(), &system) != 0 || system.f_type != EXT4_SUPER_MAGIC) {
    GTEST_SKIP() << "it needs userfaultfd, and ext4, where a read does not wait for a write";
  }
  const aligned_bytes zeros(size);
  std::ranges::fill(zeros.all().first(size / 2), std::byte{});
  uffdio_api version{.api = UFFD_API, .features = 0, .ioctls = 0};
  uffdio_register half{
      .range = {reinterpret_cast<std::uintptr_t>(&zeros.all()[size / 2]), size / 2},
      .mode = UFFDIO_REGISTER_MODE_MISSING,
      .ioctls = 0};
  ASSERT_EQ(ioctl(faults.get(), UFFDIO_API, &version), 0);
  ASSERT_EQ(ioctl(faults.get(), UFFDIO_REGISTER, &half), 0);
  {
    const std::jthread writer([&] {
      // The bare call, since a sanitizer would look at the memory first.
      EXPECT_EQ(syscall(SYS_pwrite64, open_past_the_cache().get(), zeros.all().data(), size, 0),
                std::ssize(zeros.all()));
    });
    uffd_msg stopped{};
    EXPECT_GT(read(faults.get(), &stopped, sizeof stopped), 0);
    await_stamp(path);
    EXPECT_EQ(last_byte(), filled(1, 1));
    faults = detail::descriptor(-1);
  }
  EXPECT_EQ(last_byte(), filled(1, 0));
}

TEST_F(LinuxFiles, NorAreThoseThatWereReadWhileAMappingCouldChangeThem) {
  void* const mapping = mmap(nullptr, size, PROT_WRITE, MAP_SHARED, open_past_the_cache().get(), 0);
  ASSERT_NE(mapping, MAP_FAILED);
  std::byte& last = static_cast<std::byte*>(mapping)[size - 1];
  last = std::byte{2};  // Only the first store to a page moves the ctime.
  await_stamp(path);
  EXPECT_EQ(last_byte(), filled(1, 2));
  EXPECT_EQ(read_from(files.open(path, open_mode::read_write), size - 1, 1), filled(1, 2));
  last = std::byte{3};
  munmap(mapping, size);
  EXPECT_EQ(last_byte(), filled(1, 3));
}

TEST_F(LinuxFiles, WithNoOtherWriterTheyAreKeptInEitherModeAndNoLeaseStays) {
  await_stamp(path);
  for (const open_mode mode : {open_mode::read_write, open_mode::read_only, open_mode::create}) {
    const auto file = files.open(path, mode, io_mode::direct_if_possible);
    EXPECT_EQ(read_from(file, 0, 1), filled(1, 1));
    EXPECT_TRUE(open_past_the_cache(O_RDWR | O_NONBLOCK));
  }
  EXPECT_EQ(files.stats().hits, 2U);
}

TEST_F(LinuxFiles, AWriterThatOpensDuringTheCheckDoesNoHarm) {
  const detail::descriptor reader = open_past_the_cache(O_RDONLY);
  std::atomic<bool> is_done = false;
  on_threads(2, [&](int thread) {
    while (thread == 1 && !is_done) EXPECT_TRUE(open_past_the_cache());
    for (int round = 0; thread == 0 && round < 3'000; ++round) {
      static_cast<void>(detail::has_no_other_writer(reader.get(), false));
    }
    is_done = true;
  });
  EXPECT_TRUE(open_past_the_cache(O_RDWR | O_NONBLOCK)) << "no lease is left";
}

/// The process's `fcntl` locks on single bytes of a file.
class byte_locks {
 public:
  explicit byte_locks(detail::descriptor file) : file_(std::move(file)) {}

  void take(int offset) const {
    struct flock wanted = one_byte(offset);
    EXPECT_EQ(fcntl(file_.get(), F_SETLK, &wanted), 0);
  }

  /// A lock of the other kind conflicts with one of this process too.
  [[nodiscard]] bool is_held(int offset) const {
    struct flock found = one_byte(offset);
    return fcntl(file_.get(), F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK;
  }

 private:
  static struct flock one_byte(int offset) {
    struct flock range{};
    range.l_type = F_WRLCK;
    range.l_start = offset;
    range.l_len = 1;
    return range;
  }

  detail::descriptor file_;
};

TEST_F(LinuxFiles, AnFcntlLockStaysUntilTheLastClose) {
  const byte_locks locks(open_past_the_cache());
  const std::filesystem::path link = scratch.path / "link";
  std::filesystem::create_hard_link(path, link);
  for (const io_mode caching : {io_mode::buffered, io_mode::direct_if_possible}) {
    for (const open_mode first_mode : {open_mode::read_only, open_mode::read_write}) {
      locks.take(0);
      auto first = files.open(path, first_mode, caching);
      for (const open_mode mode :
           {open_mode::read_only, open_mode::read_write, open_mode::create}) {
        EXPECT_EQ(files.open(link, mode).is_direct(), first.is_direct());
        EXPECT_TRUE(locks.is_held(0));
      }
      const std::ptrdiff_t descriptors = open_descriptors();
      for (int again = 0; again < 10; ++again) files.open(path, open_mode::create).close();
      EXPECT_EQ(open_descriptors(), descriptors);
      first.close();
      EXPECT_FALSE(locks.is_held(0));
    }
  }
}

TEST_F(LinuxFiles, ItStaysThroughAnOpenThatFails) {
  const byte_locks locks(open_past_the_cache());
  for (int point = 0;; ++point) {
    const auto first = files.open(path, open_mode::read_only, io_mode::direct_if_possible);
    locks.take(0);
    heap::shortage.fail_after(point);
    const bool is_open = detail::succeeds([&] { files.open(path, open_mode::create).close(); });
    const bool has_struck = heap::shortage.stop();
    ASSERT_TRUE(locks.is_held(0)) << point;
    ASSERT_TRUE(is_open || has_struck);
    if (!has_struck) break;
  }
}

TEST_F(LinuxFiles, ItStaysWhileOtherThreadsOpenReadAheadAndClose) {
  const byte_locks locks(open_past_the_cache());
  const std::ptrdiff_t descriptors = open_descriptors();
  on_threads(3, [&](int thread) {
    for (int round = 0; round < 60; ++round) {
      const auto file =
          files.open(path, round % 3 == thread ? open_mode::read_write : open_mode::read_only,
                     io_mode::direct_if_possible);
      locks.take(thread);
      for (std::size_t at = 0; at < 3; ++at) read_from(file, at * files.block_size(), 1);
      ASSERT_TRUE(locks.is_held(thread));
    }
  });
  EXPECT_EQ(open_descriptors(), descriptors);
}

TEST_F(LinuxFiles, TheLastCloseLeavesNoDescriptorToItsReadAhead) {
  const detail::descriptor writer = open_past_the_cache();  // So that no block is kept.
  const std::ptrdiff_t descriptors = open_descriptors();
  for (int round = 0; round < 30; ++round) {
    auto file = files.open(path, open_mode::read_only, io_mode::direct_if_possible);
    for (std::size_t at = 0; at < 3; ++at) read_from(file, at * files.block_size(), 1);
    file.close();
    ASSERT_EQ(open_descriptors(), descriptors);
  }
  EXPECT_GT(files.stats().prefetches, 0U);
}

TEST_F(LinuxFiles, AFileThatIsOpenIsStillRefusedToOneWhoMayNotOpenIt) {
  const auto writable = files.open(path, open_mode::read_write);
  const detail::descriptor own = open_past_the_cache();
  const std::string name = "/proc/self/fd/" + std::to_string(own.get());
  ASSERT_EQ(fchmod(own.get(), 0444), 0);
  const auto user = static_cast<uid_t>(setfsuid(12'345));
  EXPECT_THAT([&] { return files.open(name, open_mode::read_write); },
              fails_with(std::errc::permission_denied, name));
  EXPECT_EQ(files.open(name).size(), size);
  setfsuid(user);
}

TEST_F(LinuxFiles, ADisksThreadsHaveTheSettingsOfTheCachesConstructorAndNotOfAnOpener) {
  const std::size_t before = library_threads().size();
  on_a_lowly_thread([&] { EXPECT_EQ(last_byte(), filled(1, 1)); });
  expect_library_threads_to_be_like_this_one(before + 1);
}

TEST_F(LinuxFiles, AnL2FileThatIsCutAfterAFailedWriteIsUsedAgain) {
  const std::filesystem::path l2_path = scratch.path / "l2";
  file_cache<> owner({.l2_path = l2_path, .l2_size = mib, .l2_feed_thread = false});
  const auto file = owner.open(path);
  read_from(file, 0, 1);
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{2 * block, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  owner.feed_l2();
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &before), 0);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  ASSERT_EQ(owner.stats().l2_writes_error, 1U);

  std::filesystem::resize_file(l2_path, 0);
  read_from(file, size - 1, 1);
  EXPECT_EQ(owner.feed_l2(), 1U);
  owner.flush();
  EXPECT_EQ(read_from(file, size - 1, 1), filled(1, 1));
  EXPECT_EQ(owner.stats().l2_hits, 1U);
}

TEST_F(LinuxFiles, AnL2FileThatIsCutWhileInUseStillServesTheNextCache) {
  const file_cache_options options{
      .l2_path = scratch.path / "l2", .l2_size = mib, .l2_feed_thread = false};
  const file_cache_options on_a_copy{.l2_path = scratch.path / "copy", .l2_size = mib};
  for (const bool is_fed_afterwards : {false, true}) {
    {
      file_cache<> owner(options);
      const auto file = owner.open(path);
      std::filesystem::resize_file(options.l2_path, 0);
      EXPECT_EQ(read_from(file, 0, 1), filled(1, 1));
      if (is_fed_afterwards) {
        EXPECT_EQ(owner.feed_l2(), 1U);
        owner.flush();
        EXPECT_EQ(read_from(file, 0, 1), filled(1, 1));
        EXPECT_EQ(owner.stats().l2_hits, 1U);
      }
      save(on_a_copy.l2_path, load(options.l2_path));  // As a kill would leave it.
    }
    EXPECT_NO_THROW(file_cache<>{options});
    EXPECT_NO_THROW(file_cache<>{on_a_copy});
  }
}

}  // namespace
}  // namespace arcline::test
