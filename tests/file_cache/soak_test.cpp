// The stress of illumos 5497: 192 threads in six groups, with flushes, and with the cache torn down
// and built again, in turn with and without L2 and write-back. ARCLINE_TEST_SECONDS says how long
// it goes on.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <iostream>
#include <latch>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>
#include <arcline/metrics.hpp>

#include "file_cache/file_model.hpp"
#include "file_cache/support.hpp"
#include "support/dice.hpp"
#include "support/process.hpp"
#include "support/settings.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

struct group {
  const char* name;
  bool is_sequential;
  bool reads;
  bool writes;
};

constexpr std::array groups{
    group{"sequential read", true, true, false},  group{"random read", false, true, false},
    group{"sequential write", true, false, true}, group{"random write", false, false, true},
    group{"sequential both", true, true, true},   group{"random both", false, true, true}};

constexpr std::size_t threads = 32 * groups.size();
constexpr std::size_t file_count = 8;
constexpr std::size_t threads_per_file = threads / file_count;
constexpr std::size_t file_size = 1024 * kib;
constexpr std::size_t read_size = (2 * block) - 100;

const group& group_of(std::size_t thread) { return groups.at(thread / 32); }

/// Ends the process if a call lasts two minutes, and says who was making it. The last of its places
/// is that of the thread that builds, flushes and tears down.
class watchdog {
 public:
  /// It does not ask the cache, whose locks may be what is stuck.
  void note_state(std::string state) {
    const std::lock_guard lock(mutex_);
    state_ = std::move(state);
  }

  void watch(std::size_t place, std::invocable auto call) {
    // Relaxed, or ThreadSanitizer would take it for synchronisation.
    began_.at(place).store(clock::now(), std::memory_order_relaxed);
    call();
    began_.at(place).store({}, std::memory_order_relaxed);
  }

 private:
  void look() {
    bool is_stalled = false;
    for (std::size_t place = 0; place <= threads; ++place) {
      const clock::time_point began = began_.at(place).load(std::memory_order_relaxed);
      if (began == clock::time_point() || clock::now() - began < 2min) continue;
      std::cerr << "Stalled: thread " << place << ", "
                << (place == threads ? "main" : group_of(place).name) << '\n';
      is_stalled = true;
    }
    if (!is_stalled) return;
    for (const std::filesystem::path& status : library_threads()) {
      std::cerr << field_of(status, "Name:") << ": " << field_of(status, "State:") << '\n';
    }
    const std::lock_guard lock(mutex_);
    std::cerr << "At the last flush:\n" << state_;
    std::abort();
  }

  std::array<std::atomic<clock::time_point>, threads + 1> began_{};
  std::mutex mutex_;
  std::string state_;
  detail::periodic_thread thread_{"watchdog", 1s, [this] { look(); }};
};

class soak {
 public:
  soak() {
    for (std::size_t number = 0; number < file_count; ++number) {
      // Some cells are whole blocks, which are cached as they are written.
      const std::size_t cell_size = number % 4 == 0 ? block * (1 + number) : 1'001 * number;
      save(path_of(number), bytes(models_.emplace_back(cell_size, file_size).extent()));
    }
  }

  /// One life of a cache. It goes on for that long, and until every thread has taken a step.
  file_cache_stats run_cycle(bool has_l2, write_mode writes, clock::duration length) {
    std::unique_ptr<file_cache<>> files;
    std::latch start(threads);
    std::vector<std::jthread> workers;
    std::atomic<std::size_t> under_way = 0;
    dog_.watch(threads, [&] {
      files = std::make_unique<file_cache<>>(
          file_cache_options{.capacity = file_count * file_size / 4,
                             .block_size = block,
                             .l2_path = has_l2 ? scratch_.path / "l2" : "",
                             .l2_size = has_l2 ? file_count * file_size / 2 : 0,
                             .writes = writes,
                             .max_dirty_age = 50ms});
      for (std::size_t thread = 0; thread < threads; ++thread) {
        workers.emplace_back([&, thread, seed = ++seed_](const std::stop_token& stop) {
          start.arrive_and_wait();
          work(*files, thread, dice(seed), stop, under_way);
        });
      }
    });
    for (const auto end = clock::now() + length; clock::now() < end || under_way < threads;) {
      std::this_thread::sleep_for(length / 10);
      dog_.watch(threads, [&] { files->flush(); });
      dog_.note_state(to_kstat(files->stats()));
    }
    file_cache_stats stats;
    dog_.watch(threads, [&] {
      for (std::jthread& each : workers) each.request_stop();
      workers.clear();
      stats = files->stats();
      files.reset();
    });
    return stats;
  }

  void check_the_files() const {
    for (std::size_t number = 0; const file_model& model : models_) {
      const bytes on_disk = load(path_of(number++));
      EXPECT_EQ(on_disk.size(), model.extent());
      EXPECT_TRUE(model.allows(0, on_disk, model.finished_versions()));
    }
  }

 private:
  [[nodiscard]] std::filesystem::path path_of(std::size_t number) const {
    return scratch_.path / std::to_string(number);
  }

  void work(file_cache<>& files, std::size_t thread, dice random, const std::stop_token& stop,
            std::atomic<std::size_t>& under_way) {
    const group& manner = group_of(thread);
    file_model& model = models_[thread % file_count];
    const auto file = files.open(path_of(thread % file_count), open_mode::read_write);
    auto place = static_cast<std::size_t>(random.below(file_size));
    for (std::size_t step = 0; step == 0 || !stop.stop_requested(); ++step) {
      place = manner.is_sequential ? place + 1 : static_cast<std::size_t>(random.below(file_size));
      dog_.watch(thread, [&] {
        if (manner.writes) write(model, file, place, thread / file_count);
        if (manner.reads) read(model, file, place * read_size % model.extent());
      });
      if (step == 0) ++under_way;
      if (::testing::Test::HasFailure()) return;
    }
  }

  static void read(const file_model& model, const file_cache<>::file& file, std::size_t offset) {
    const std::vector<std::uint64_t> oldest = model.finished_versions();
    const bytes got = read_from(file, offset, read_size);
    ASSERT_EQ(got.size(), std::min(read_size, model.extent() - offset));
    ASSERT_TRUE(model.allows(offset, got, oldest));
  }

  static void write(file_model& model, const file_cache<>::file& file, std::size_t place,
                    std::size_t owner) {
    const std::size_t share = model.cells.size() / threads_per_file;
    const std::size_t number = (owner * share) + (place % share);
    const std::uint64_t version = ++model.cells[number].begun;
    file.write(number * model.cell_size, model.contents(number, version));
    model.cells[number].finished = version;
  }

  scratch_directory scratch_;
  std::deque<file_model> models_;
  int seed_ = test_seed();
  watchdog dog_;
};

TEST(Soak, EveryByteIsRightAndNothingStallsOrGrows) {
  const std::chrono::seconds length(setting("ARCLINE_TEST_SECONDS", 0));
  const clock::duration cycle = std::clamp<clock::duration>(length / 12, 300ms, 10s);
  soak stress;
  std::vector<std::size_t> resident;
  for (const auto end = clock::now() + length; resident.size() < 4 || clock::now() < end;) {
    const write_mode writes = resident.size() % 4 < 2 ? write_mode::through : write_mode::back;
    const file_cache_stats stats = stress.run_cycle(resident.size() % 2 == 0, writes, cycle);
    stress.check_the_files();
    ASSERT_FALSE(HasFailure());
    ASSERT_EQ(stats.l2_cksum_bad + stats.l2_io_error + stats.load_errors, 0U);
    resident.push_back(std::stoull(field_of("/proc/self/status", "VmRSS:")) / kib);
    std::cout << "cycle " << resident.size() << ": " << stats.hits << " hits, " << stats.l2_hits
              << " from L2, " << stats.misses << " misses, " << (stats.write_bytes >> 20U)
              << " MiB written; " << resident.back() << " MiB resident\n"
              << std::flush;
  }
  // A sanitizer's own memory takes some cycles to level off.
  if (resident.size() < 10) return;
  const std::size_t warm = std::ranges::max(std::span(resident).first(resident.size() / 2));
  EXPECT_LE(resident.back(), warm + (warm / 10) + 8);
}

}  // namespace
}  // namespace arcline::test
