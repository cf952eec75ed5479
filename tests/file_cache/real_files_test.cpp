// The default cache on real files, direct where the file system allows it.

#include <sys/fsuid.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>
#include <arcline/memory_governor.hpp>

#include "file_cache/support.hpp"
#include "support/dice.hpp"
#include "support/process.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

static_assert(detail::resizable<file_cache<>>);

// Empty braces must not pass for a capacity of 0.
template <class Sized>
concept takes_empty_braces = requires { Sized({}); };
static_assert(!takes_empty_braces<file_cache<>>);

class CachedFiles : public ::testing::Test {
 protected:
  scratch_directory scratch;
  const fs::path path = scratch.path / "data";
  const fs::path l2_path = scratch.path / "l2";
};

TEST_F(CachedFiles, TheFixedSpellingsWork) {
  save(path, patterned(100));
  bytes buffer(60);
  arcline::file_cache<>::options fo;
  fo.capacity = 64 << 20;
  fo.block_size = 8192;
  fo.l2_path = l2_path;
  fo.l2_size = 1 << 30;
  arcline::file_cache<> files(fo);
  auto file = files.open(path, arcline::open_mode::read_write);
  const std::size_t got = file.read(50, buffer);
  file.write(100, buffer);
  file.sync();
  EXPECT_EQ(got, 50U);
  EXPECT_EQ(files.stats().l2_hits, 0U);
  EXPECT_EQ(fs::file_size(path), 160U);
}

TEST_F(CachedFiles, AnyOffsetLengthAndSizeAgreeWithThePlainFile) {
  for (const io_mode caching : {io_mode::buffered, io_mode::direct_if_possible}) {
    for (const std::size_t block_size : {512U, 8192U, 2U << 20U}) {
      fs::remove(path);
      file_cache<> files(
          {.capacity = 5 * block_size, .block_size = block_size, .caching = caching});
      const auto file = files.open(path, open_mode::create);
      bytes model;
      dice random(static_cast<int>(block_size));
      const auto place = [&] {
        const auto any = static_cast<std::size_t>(random.below(60'000));
        return random.below(3) == 0 ? any / 512 * 512 : any;
      };
      for (int step = 0; step < 200; ++step) {
        const std::size_t offset = place();
        const std::size_t size = place() / (random.below(2) == 0 ? 1 : 64);
        const bool fill = random.below(4) != 0;
        if (step % 8 == 7) {
          file.truncate(offset);
          model.resize(offset);
        } else if (step % 2 == 1) {
          const bytes data = filled(size, step);
          file.write(offset, data, {.fill_cache = fill});
          if (size != 0) model.resize(std::max(model.size(), offset + size));
          if (size != 0) std::ranges::copy(data, &model[offset]);
        } else {
          const auto rest = std::span(model).subspan(std::min(offset, model.size()));
          ASSERT_TRUE(std::ranges::equal(read_from(file, offset, size, {.fill_cache = fill}),
                                         rest.first(std::min(size, rest.size()))));
        }
        ASSERT_EQ(file.size(), model.size());
        ASSERT_EQ(fs::file_size(path), model.size());
      }
      EXPECT_TRUE(load(path) == model);
      EXPECT_TRUE(read_from(file, UINT64_MAX, 10).empty());
    }
  }
}

TEST_F(CachedFiles, TheModeInUseCanBeAskedFor) {
  save(path, patterned(10));
  const bool is_possible =
      disk_file::open(path, open_mode::read_only, io_mode::direct_if_possible)->is_direct();
  EXPECT_EQ(file_cache<>(1 << 20).open(path).is_direct(), is_possible);
  EXPECT_FALSE(file_cache<>({.caching = io_mode::buffered}).open(path).is_direct());

  file_cache<> files;
  const auto first = files.open(path, open_mode::read_only, io_mode::buffered);
  const auto second = files.open(path, open_mode::read_write);
  second.write(0, filled(1, 1));
  EXPECT_FALSE(first.is_direct() || second.is_direct());
  EXPECT_EQ(files.stats().write_bytes + files.stats().read_bytes, 1U);
}

TEST_F(CachedFiles, ConcurrentWritesToOneBlockAllSurviveEvenAsTheyExtendIt) {
  for (const std::size_t capacity : {0U, 1U << 20U}) {
    fs::remove(path);
    file_cache<> files(capacity);
    const auto file = files.open(path, open_mode::create);
    constexpr std::size_t record = 37;
    const bytes whole = patterned(400 * record);
    on_threads(4, [&](int thread) {
      for (auto at = record * static_cast<std::size_t>(thread); at < whole.size();
           at += 4 * record) {
        file.write(at, std::span(whole).subspan(at, record));
      }
    });
    EXPECT_TRUE(read_from(file, 0, 2 * whole.size()) == whole);
    EXPECT_TRUE(load(path) == whole);
  }
}

TEST_F(CachedFiles, EveryPathToAFileSharesItsBlocksAndADiskItsQueue) {
  save(path, patterned(100));
  fs::create_hard_link(path, scratch.path / "hard");
  fs::create_symlink(path, scratch.path / "soft");
  file_cache<> files(1 << 20);
  const auto first = files.open(path);
  const auto pinned = first.pin(0);
  EXPECT_EQ(files.open(scratch.path / "soft").pin(0).data(), pinned.data());
  files.open(scratch.path / "hard", open_mode::read_write).write(100, patterned(50, 100));
  EXPECT_EQ(read_from(first, 0, 200), patterned(150));
  EXPECT_THAT([&] { first.write(0, filled(1, 0)); }, fails_with(std::errc::bad_file_descriptor));
  EXPECT_EQ(files.stats().open_files, 1U);
  EXPECT_EQ(files.open(scratch.path / "other", open_mode::create).queue_stats().requests, 2U);
}

TEST_F(CachedFiles, AClosedFileKeepsItsBlocksOnlyIfItCannotHaveChanged) {
  file_cache<> files(1 << 20);
  const auto contents = [&] { return read_from(files.open(path), 0, 100); };
  for (int version = 0; version < 60; ++version) {
    if (version % 2 == 0) fs::remove(path);  // The next one is likely to get its inode.
    save(path, filled(10, version));
    const bool is_settled = version % 15 == 0;
    if (is_settled) await_stamp(path);
    ASSERT_EQ(contents(), filled(10, version));
    const std::uint64_t hits = files.stats().hits;
    ASSERT_EQ(contents(), filled(10, version));
    ASSERT_TRUE(!is_settled || files.stats().hits == hits + 1);
  }
}

TEST_F(CachedFiles, ClosingLetsGoOfTheDescriptorsAndOfADeletedFilesBlocks) {
  file_cache<> files(1 << 20);
  const std::ptrdiff_t before = open_descriptors();
  auto file = files.open(path, open_mode::create);
  file.write(0, patterned(20'001));
  auto copy = file;
  file.close();
  fs::remove(path);
  EXPECT_FALSE(file);
  EXPECT_THROW(static_cast<void>(file.size()), std::logic_error);
  EXPECT_TRUE(read_from(copy, 0, 30'000) == patterned(20'001));
  copy.close();
  EXPECT_EQ(open_descriptors(), before);
  EXPECT_EQ(files.weight(), 0U);
}

TEST_F(CachedFiles, AFileMayOutliveItsCache) {
  save(path, patterned(500'000));
  const auto file = file_cache<>(16 << 20).open(path);
  for (std::size_t at = 0; at < 100'000; at += 5000) {
    ASSERT_EQ(read_from(file, at, 5000), patterned(5000, at));
  }
}

TEST_F(CachedFiles, InvalidateShowsChangesMadeFromOutside) {
  save(path, filled((2 * block) + 5, 1));
  file_cache<> files({.block_size = block});
  const auto file = files.open(path);
  read_from(file, 0, 3 * block);
  save(path, filled(3 * block, 2));
  file.invalidate(block + 1, 1);
  EXPECT_EQ(read_from(file, 0, block), filled(block, 1));
  EXPECT_EQ(read_from(file, block, 3 * block), filled(2 * block, 2));
  save(path, filled(7, 3));
  file.invalidate();
  EXPECT_EQ(read_from(file, 0, 3 * block), filled(7, 3));

  save(path, filled(2, 4));
  files.flush();
  EXPECT_EQ(read_from(file, 0, 7), filled(2, 4)) << "even untold, it invents no bytes";
}

TEST_F(CachedFiles, ErrorsNameThePathAndTheCause) {
  file_cache<> files(1 << 20);
  EXPECT_THAT([&] { return files.open(path); },
              fails_with(std::errc::no_such_file_or_directory, path.native()));
  EXPECT_THAT([&] { return files.open(scratch.path); },
              fails_with(std::errc::is_a_directory, scratch.path.native()));
  const auto writable = files.open(path, open_mode::create);
  const auto read_only = files.open(path);
  const auto refusal = fails_with(std::errc::bad_file_descriptor, path.native(), "reading only");
  EXPECT_THAT([&] { read_only.write(0, filled(1, 0)); }, refusal);
  EXPECT_THAT([&] { read_only.truncate(1); }, refusal);
  const auto too_large = fails_with(std::errc::file_too_large, path.native());
  EXPECT_THAT([&] { writable.write(UINT64_MAX, filled(2, 0)); }, too_large);
  EXPECT_THAT([&] { writable.truncate(UINT64_MAX); }, too_large);
  EXPECT_NO_THROW(read_only.sync());
}

TEST_F(CachedFiles, BadOptionsAreNamedAndMakeNoFile) {
  const auto refuses = [](const char* complaint, const file_cache_options& options) {
    EXPECT_THAT([&] { file_cache<>{options}; },
                ThrowsMessage<std::invalid_argument>(HasSubstr(complaint)));
  };
  refuses("block_size is 0, but must be at least 512", {.block_size = 0});
  refuses("block_size is 5000, but must be a power of two", {.block_size = 5000});
  refuses("block_size is 33554432, but the limit", {.block_size = 32 << 20});
  refuses("l2_size is 0", {.l2_path = l2_path});
  refuses("l2_size is 8192, but must be at least 12288", {.l2_path = l2_path, .l2_size = 8192});
  refuses("l2_size is 0, but l2_persistent", {.l2_persistent = true});
  refuses("must be at least 65536", {.l2_path = l2_path, .l2_size = 16384, .l2_persistent = true});
  refuses("l2_path is empty", {.l2_size = 1 << 20});
  refuses("l2_write_rate", {.l2_write_rate = 0});
  refuses("caching", {.caching = io_mode{7}});
  refuses("sublists", {.sublists = 5000});
  refuses("max_active", {.queue = {.max_active = 0}});
  EXPECT_FALSE(fs::exists(l2_path));
}

TEST_F(CachedFiles, AnL2FileThatCannotBeMadePrivateIsRefused) {
  const detail::descriptor open_to_all(memfd_create("l2", 0));
  const fs::path name = "/proc/self/fd/" + std::to_string(open_to_all.get());
  constexpr int stranger = 12'345;
  const auto own = static_cast<uid_t>(setfsuid(stranger));
  const detail::on_exit restore([own] { setfsuid(own); });
  if (setfsuid(stranger) != stranger) GTEST_SKIP() << "only root can act as another user";
  EXPECT_THAT([&] { file_cache<>({.l2_path = name, .l2_size = 1 << 20}); },
              fails_with(std::errc::operation_not_permitted, "other users", name.native()));
  EXPECT_EQ(fs::file_size(name), 0U);
}

TEST_F(CachedFiles, EvenRootIsRefusedAnotherUsersL2File) {
  save(l2_path, {});
  constexpr int stranger = 12'345;
  if (chown(l2_path.c_str(), stranger, stranger) != 0) GTEST_SKIP() << "only root gives files away";
  const fs::perms before = fs::status(l2_path).permissions();
  EXPECT_THAT([&] { file_cache<>({.l2_path = l2_path, .l2_size = 1 << 20}); },
              fails_with(std::errc::operation_not_permitted, "other users", l2_path.native()));
  EXPECT_EQ(fs::file_size(l2_path), 0U);
  EXPECT_EQ(fs::status(l2_path).permissions(), before);
}

TEST_F(CachedFiles, TheFeedThreadFillsL2WhichStartsEmptyEachTime) {
  save(path, patterned(20 * block));
  for (int run = 0; run < 2; ++run) {
    file_cache<> files({.block_size = block, .l2_path = l2_path, .l2_size = 1 << 20});
    EXPECT_EQ(fs::file_size(l2_path), 1U << 20U);
    EXPECT_EQ(fs::status(l2_path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    const auto file = files.open(path);
    EXPECT_TRUE(has_pattern(read_from(file, 0, 20 * block)));
    EXPECT_EQ(files.stats().l2_hits, 0U);
    yield_until([&] { return files.stats().l2_write_bytes == 20 * block; });
    files.flush();
    EXPECT_TRUE(has_pattern(read_from(file, 0, 20 * block)));
    EXPECT_EQ(files.stats().l2_hits, 20U);
  }
  EXPECT_EQ(fs::file_size(l2_path), 4096U);
}

TEST_F(CachedFiles, AnL2FileThatIsForeignNewerOrInUseIsRefusedAndLeftUntouched) {
  const auto open = [&] { return file_cache<>({.l2_path = l2_path, .l2_size = 1 << 20}); };
  bytes newer(5000);
  detail::copy_bytes(detail::text_as_bytes("arcline L2 file\n\3"), newer.data());
  for (const bytes& contents : {filled(1, 0), filled(100'000, 0), patterned(5000), newer}) {
    save(l2_path, contents);
    const fs::file_time_type written = fs::last_write_time(l2_path);
    EXPECT_THAT(open, fails_with(std::errc::file_exists, l2_path.native(),
                                 contents == newer ? "unknown version 3" : "not an L2 file"));
    EXPECT_TRUE(load(l2_path) == contents);
    EXPECT_EQ(fs::last_write_time(l2_path), written);
  }

  save(l2_path, {});
  file_cache<> owner = open();
  EXPECT_EQ(fs::status(l2_path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT([&] { return owner.open(l2_path, open_mode::create); },
              fails_with(std::errc::device_or_resource_busy, "own L2 file"));
  const std::uintmax_t size = fs::file_size(l2_path);
  const fs::file_time_type written = fs::last_write_time(l2_path);
  EXPECT_THAT(open,
              fails_with(std::errc::device_or_resource_busy, l2_path.native(), "another cache"));
  EXPECT_EQ(fs::file_size(l2_path), size);
  EXPECT_EQ(fs::last_write_time(l2_path), written);
  EXPECT_THAT([&] { file_cache<>({.l2_path = path / "l2", .l2_size = 1 << 20}); },
              fails_with(std::errc::no_such_file_or_directory, "L2", path.native()));
}

}  // namespace
}  // namespace arcline::test
