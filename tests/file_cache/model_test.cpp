// Threads use real files through one cache, and every byte that they read is checked against a
// model. ARCLINE_TEST_SEED varies the run.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>
#include <arcline/uring_device.hpp>

#include "file_cache/faulty_device.hpp"
#include "file_cache/file_model.hpp"
#include "file_cache/support.hpp"
#include "support/dice.hpp"
#include "support/settings.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

constexpr int model_threads = 4;
constexpr std::size_t file_limit = 40 * block;

template <complete_policy Policy, class Replacement, storage_device Inner>
class model_run {
  using device = faulty_device<Inner>;
  using cache_type = file_cache<Policy, Replacement, device, device>;

 public:
  model_run(bool has_l2, write_mode writes)
      : has_l2_(has_l2),
        writes_back_(writes == write_mode::back),
        files_({.capacity = room_for(64),
                .block_size = block,
                .l2_path = has_l2 ? scratch_.path / "l2" : "",
                .l2_size = has_l2 ? 100 * block : 0,
                .writes = writes,
                .max_dirty_age = std::chrono::milliseconds(3)},
               {&disk_, has_l2 ? &l2_disk_ : nullptr}) {
    for (const std::size_t cell_size : {301U, 1536U, 5000U, 18'001U}) {
      subject& made = subjects_.emplace_back(cell_size, scratch_.path / std::to_string(cell_size));
      made.file = files_.open(made.path, open_mode::create);
    }
  }

  void run() {
    constexpr int steps = 1500;
    disk_.odds = 40;
    l2_disk_.odds = 12;
    on_threads(model_threads, [&](int thread) {
      SCOPED_TRACE("seed " + std::to_string(seed_));
      dice random((seed_ * model_threads) + thread);
      for (int step = 0; step < steps && !::testing::Test::HasFailure(); ++step) {
        take_step(thread, random);
      }
    });
    disk_.odds = 0;
    for (subject& each : subjects_) check_at_rest(each);
    check_statistics();
  }

 private:
  struct subject {
    subject(std::size_t cell_size, std::filesystem::path name)
        : model(cell_size, file_limit), path(std::move(name)) {}

    file_model model;
    std::filesystem::path path;
    typename cache_type::file file;
  };

  /// With write-back these calls read and write too, and so may meet a fault.
  void persist(std::invocable auto call) const {
    while (const std::error_code error = detail::error_of(call)) {
      ASSERT_TRUE(writes_back_ && error == std::errc::io_error) << error.message();
    }
  }

  void take_step(int thread, dice& random) {
    subject& chosen = subjects_[random.below(subjects_.size())];
    const int roll = random.below(400);
    if (roll < 3) return restructure(chosen, roll, random);
    if (roll < 6) return files_.flush();
    if (roll < 10) {
      return files_.set_capacity(
          room_for(std::array{0U, 8U, 64U, 64U, 100U, 300U}.at(random.below(6U))));
    }

    const std::shared_lock lock(chosen.model.structure);
    const auto file =
        roll % 16 == 0 ? files_.open(chosen.path, open_mode::read_write) : chosen.file;
    if (roll < 12) return persist([&] { file.sync(); });
    if (roll < 16)
      return persist([&] { file.invalidate(random.below(file_limit), random.below(file_limit)); });
    if (roll < 110) return write(chosen.model, file, thread, random);
    const file_read_options how{.kind = std::array{io_class::sync_read, io_class::sync_read,
                                                   io_class::async_read, io_class::scrub}
                                            .at(random.below(4U)),
                                .fill_cache = random.below(5) != 0};
    const std::size_t size = random.below(roll < 150 ? 6 * block : block);
    std::size_t offset = random.below(file_limit);
    for (int left = roll < 130 ? 8 : 1; left > 0; --left, offset += size) {
      read(chosen.model, file, offset, size, how, roll % 5 == 0);
    }
  }

  static void read(const file_model& model, const typename cache_type::file& file,
                   std::size_t offset, std::size_t size, file_read_options how, bool by_pin) {
    const std::vector<std::uint64_t> oldest = model.finished_versions();
    const std::size_t least_size = model.size;
    try {
      const auto pinned = by_pin ? file.pin(offset, how) : typename cache_type::pinned_block();
      const bytes copied = by_pin ? bytes() : read_from(file, offset, size, how);
      const std::span<const std::byte> got = by_pin ? pinned.bytes() : copied;
      const std::size_t asked = by_pin ? block - (offset % block) : size;
      ASSERT_GE(got.size(), std::min(asked, least_size - std::min(least_size, offset)));
      ASSERT_TRUE(model.allows(offset, got, oldest));
    } catch (const std::system_error& error) {
      ASSERT_EQ(error.code(), std::errc::io_error);
    }
  }

  void write(file_model& model, const typename cache_type::file& file, int thread, dice& random) {
    const std::size_t number = (random.below(model.cells.size() / model_threads) * model_threads) +
                               static_cast<std::size_t>(thread);
    const std::uint64_t version = ++model.cells[number].begun;
    const file_write_options how{
        .kind = random.below(2) == 0 ? io_class::sync_write : io_class::async_write,
        .fill_cache = random.below(4) != 0};
    while (!detail::succeeds(
        [&] { file.write(number * model.cell_size, model.contents(number, version), how); })) {
      if (!writes_back_) expect_same_as_uncached(file, number * model.cell_size, model.cell_size);
    }
    model.cells[number].finished = version;
    model.extend_to((number + 1) * model.cell_size);
  }

  /// For bytes that no other thread writes, though one may extend the file over them.
  static void expect_same_as_uncached(const typename cache_type::file& file, std::size_t offset,
                                      std::size_t size) {
    bytes cached;
    if (!detail::succeeds([&] { cached = read_from(file, offset, size); })) return;
    const auto plain =
        disk_file::open(file.path(), open_mode::read_only, io_mode::direct_if_possible);
    const aligned_bytes whole(file_limit);
    ASSERT_GE(pread(plain->descriptor(), whole.all().data(), file_limit, 0),
              cached.empty() ? 0 : std::ssize(cached) + static_cast<ssize_t>(offset));
    ASSERT_TRUE(std::ranges::equal(cached, whole.all().subspan(offset, cached.size())));
  }

  void restructure(subject& chosen, int manner, dice& random) {
    const std::lock_guard lock(chosen.model.structure);
    if (manner == 0) {
      const std::size_t count = random.below(chosen.model.cells.size());
      persist([&] { chosen.file.truncate(count * chosen.model.cell_size); });
      chosen.model.truncate(count);
      return;
    }
    persist([&] { chosen.file.flush(); });
    chosen.file.close();
    if (manner == 1) {
      std::filesystem::remove(chosen.path);
      chosen.model.truncate(0);
    }
    chosen.file = files_.open(chosen.path, open_mode::create);
  }

  void check_at_rest(subject& each) {
    each.file.flush();
    const bytes on_disk = load(each.path);
    EXPECT_EQ(on_disk.size(), each.model.size);
    EXPECT_TRUE(each.model.allows(0, on_disk, each.model.finished_versions()));
    EXPECT_TRUE(read_from(each.file, 0, file_limit) == on_disk);
    each.file.close();
  }

  /// A cache that kept nothing, or met no fault, would pass all the rest.
  void check_statistics() {
    const file_cache_stats stats = files_.stats();
    EXPECT_GT(stats.hits, 300U);
    EXPECT_GT(stats.prefetch_hits, 0U);
    EXPECT_GT(stats.load_errors, 0U);
    EXPECT_GT(stats.write_errors, 0U);
    EXPECT_EQ(stats.dirty_dropped, 0U);
    EXPECT_EQ(stats.l2_hits > 0 && stats.l2_io_error > 0, has_l2_);
    EXPECT_LE(stats.l2_cksum_bad, l2_disk_.lies_told);
    files_.set_capacity(0);
    yield_until([&] { return static_cast<bool>(is_sound(files_)) && files_.weight() == 0; });
  }

  int seed_ = test_seed();
  bool has_l2_;
  bool writes_back_;
  scratch_directory scratch_;
  device disk_{seed_, false};
  device l2_disk_{-seed_, true};
  cache_type files_;
  std::deque<subject> subjects_;
};

class FileModel : public ::testing::TestWithParam<std::tuple<bool, write_mode>> {};

TEST_P(FileModel, DefaultOnThreads) {
  std::make_from_tuple<model_run<default_policy, lazy_arc, file_device>>(GetParam()).run();
}

TEST_P(FileModel, SingleLockOnARing) {
  std::make_from_tuple<model_run<single_lock_policy, exact_arc, uring_device>>(GetParam()).run();
}

INSTANTIATE_TEST_SUITE_P(
    , FileModel,
    ::testing::Combine(::testing::Bool(), ::testing::Values(write_mode::through, write_mode::back)),
    [](const auto& each) {
      return std::string(std::get<bool>(each.param) ? "WithL2" : "WithoutL2") +
             (std::get<write_mode>(each.param) == write_mode::back ? "WritingBack" : "");
    });

}  // namespace
}  // namespace arcline::test
