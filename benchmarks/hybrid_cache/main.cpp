// The hybrid cache, and the second level that it shares with the file cache, on real files.

#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <latch>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include <arcline/file_cache.hpp>
#include <arcline/hybrid_cache.hpp>

#include "support/child_process.hpp"
#include "support/command.hpp"
#include "support/figure_table.hpp"
#include "support/fio.hpp"
#include "support/latencies.hpp"
#include "support/measure.hpp"
#include "support/memory.hpp"
#include "support/scratch_file.hpp"
#include "support/streams.hpp"

namespace arcline::bench {
namespace {

using hybrid = hybrid_cache<std::uint64_t, std::string>;
using fractional_seconds = std::chrono::duration<double>;

int hybrid_values = 1'000'000;

std::uint32_t value_count(std::uint32_t divisor = 1) {
  return static_cast<std::uint32_t>(hybrid_values) / divisor;
}

/// A name beside the program. The file goes with this.
struct l2_name : detail::immovable {
  ~l2_name() { std::filesystem::remove(path); }

  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe").parent_path() /
                                     ("l2-" + std::to_string(getpid()));
};

std::string text_for(std::uint64_t key, std::size_t size) {
  std::string text(size, static_cast<char>(key));
  return text;
}

void expect(bool holds, const char* complaint) {
  if (!holds) throw std::runtime_error(complaint);
}

/// It syncs before the feed's queue can fill, so L2 gets them all.
void fill(hybrid& cache, std::uint64_t count, std::size_t size) {
  for (std::uint64_t key = 0; key < count; ++key) {
    cache.put(key, text_for(key, size));
    if (key % (4 * mib / (size + 256)) == 0) expect(!cache.sync(), "L2 failed");
  }
  expect(!cache.sync() && cache.stats().l2_entries == count, "L2 did not take every value");
}

double per_second(const slice& run) {
  return static_cast<double>(run.done.operations) / run.elapsed.count();
}

/// Each thread goes round its own stream of keys.
step through(const key_streams& streams, std::predicate<std::uint64_t> auto hits) {
  return [&streams, hits](std::size_t thread) {
    constexpr std::size_t length = 4096;
    const auto& keys = streams[thread % streams.size()];
    tally done{.operations = length};
    for (const std::uint32_t key :
         std::span(keys).subspan(detail::thread_random() % (keys.size() - length), length)) {
      done.misses += hits(key) ? 0U : 1U;
    }
    return done;
  };
}

figures beside_plain_cache(std::size_t threads, bool writes) {
  constexpr std::uint32_t keys = 16'384;
  const key_streams streams = zipf_streams(keys, 1U << 18U);
  const l2_name l2;
  hybrid two({.l2_path = l2.path, .l2_size = 256 * mib});
  cache<std::uint64_t, std::string> one(std::size_t{4} * keys);
  for (std::uint64_t key = 0; key < keys; ++key) one.put(key, text_for(key, 100));
  fill(two, keys, 100);
  const auto job = [&](auto& any) {
    if (writes)
      return through(
          streams, [&any](std::uint64_t key) { return any.put(key, text_for(key, 100)).cached(); });
    return through(streams, [&any](std::uint64_t key) {
      const auto found = any.get(key);
      return found && found->size() == 100;
    });
  };
  std::array<double, 2> speeds{};
  constexpr std::size_t slices = 10;
  for (std::size_t round = 0; round < 2 * slices; ++round) {
    const slice run = run_for(round % 2 == 0 ? job(one) : job(two), threads,
                              std::chrono::milliseconds(writes ? 100 : 20));
    expect(writes || run.done.misses == 0, "a hit missed");
    speeds.at(round % 2) += per_second(run) / slices;
  }
  return {{"ns", 1e9 * static_cast<double>(threads) / speeds[1]},
          {"cost/cache's", speeds[0] / speeds[1]}};
}

/// Keeps one get going, each from the callback of the last.
class chained_gets {
 public:
  void start(hybrid& cache, std::uint32_t keys, stopwatch::time_point end, std::latch& ended) {
    while (stopwatch::now() < end) {
      const hybrid::load_step step = cache.begin_get(detail::thread_random() % keys);
      if (!step.pending) continue;
      // Whichever of this call and the callback comes second goes on.
      auto both = std::make_shared<std::atomic<bool>>(false);
      waiter_ = step.pending.on_ready([this, &cache, keys, end, &ended, both] {
        if (both->exchange(true)) start(cache, keys, end, ended);
      });
      if (!both->exchange(true)) return;
    }
    ended.count_down();
  }

 private:
  load_waiter waiter_;
};

figures disk_gets(bool by_callback) {
  constexpr std::size_t depth = 32;
  constexpr std::chrono::milliseconds length(1000);
  const std::uint32_t keys = value_count(8);
  const l2_name l2;
  hybrid cache({.capacity = std::size_t{64} * keys,
                .l2_path = l2.path,
                .l2_size = std::uint64_t{5000} * keys});
  fill(cache, keys, 4000);

  const std::optional<double> threads =
      fio_iops(file_to_read(), "--ioengine=psync --numjobs=32", length);
  const std::uint64_t before = cache.stats().l2_hits;
  const stopwatch::time_point start = stopwatch::now();
  if (by_callback) {
    std::latch ended(depth);
    std::array<chained_gets, depth> chains;
    for (chained_gets& each : chains) each.start(cache, keys, start + length, ended);
    ended.wait();
  } else {
    run_for(
        [&](std::size_t /*thread*/) {
          const std::uint64_t key = detail::thread_random() % keys;
          const auto found = cache.get(key);
          expect(found && found->size() == 4000 && found->back() == static_cast<char>(key),
                 "a get went wrong");
          return tally{.operations = 1};
        },
        depth, length);
  }
  const double ours = static_cast<double>(cache.stats().l2_hits - before) /
                      fractional_seconds(stopwatch::now() - start).count();
  const std::optional<double> ring =
      fio_iops(file_to_read(), "--ioengine=io_uring --iodepth=32", length);
  figures all{{"k gets/s", ours / 1e3}};
  if (threads) all.emplace_back("/fio psync", ours / *threads);
  if (ring) all.emplace_back("/fio io_uring", ours / *ring);
  return all;
}

/// Direct reads of a MiB each, one after another.
fractional_seconds time_to_read(const std::filesystem::path& path, std::uint64_t bytes) {
  const auto file = disk_file::open(path, open_mode::read_only, io_mode::direct_if_possible);
  const detail::page_mapping buffer(mib);
  const stopwatch::time_point start = stopwatch::now();
  for (std::uint64_t at = 0; at < bytes; at += mib)
    read_whole(file->descriptor(), at, buffer.bytes());
  return stopwatch::now() - start;
}

figures small_values() {
  const std::uint32_t count = value_count();
  const l2_name l2;
  const hybrid::options options{.l2_path = l2.path, .l2_size = std::uint64_t{1024} * count};
  {
    hybrid first(options);
    fill(first, count, 100);
  }
  struct stat status{};
  expect(stat(l2.path.c_str(), &status) == 0, "the L2 file is gone");
  const fractional_seconds reading =
      time_to_read(file_to_read().path(), std::uint64_t{count} * sizeof(detail::l2_format::entry));

  malloc_trim(0);
  const std::size_t resident = resident_bytes();
  const stopwatch::time_point start = stopwatch::now();
  const hybrid second(options);
  const fractional_seconds opening = stopwatch::now() - start;
  expect(second.l2_status().restored == count, "some values were not restored");
  return {{"index B", static_cast<double>(second.stats().l2_hdr_size) / count},
          {"RSS B", static_cast<double>(resident_bytes() - resident) / count},
          {"disk/data", 512.0 * static_cast<double>(status.st_blocks) / (108.0 * count)},
          {"open ms", 1e3 * opening.count()},
          {"open/read", opening / reading}};
}

/// `serve` gives how many of its requests missed both levels. L2 holds a fifth of the keys, and RAM
/// a quarter as many. The feed is run by hand, so that both runs write the same.
template <class Cache>
figures across_restart(std::uint32_t keys, const typename Cache::options& options,
                       std::invocable<Cache&, std::span<const std::uint32_t>> auto serve) {
  const key_streams streams = zipf_streams(keys, std::size_t{5} * keys);
  const std::span<const std::uint32_t> measured = std::span(streams[1]).first(keys / 2);
  std::array<double, 3> percent{};
  for (std::size_t run = 0; run < percent.size(); ++run) {
    std::filesystem::remove(options.l2_path);
    auto cache = std::make_unique<Cache>(options);
    if (run != 2) serve(*cache, streams[0]);
    if (run == 1) {
      cache.reset();
      cache = std::make_unique<Cache>(options);
    }
    percent.at(run) = 100 - (100.0 * static_cast<double>(serve(*cache, measured)) /
                             static_cast<double>(measured.size()));
  }
  return {{"unbroken %", percent[0]}, {"restarted %", percent[1]}, {"cold %", percent[2]}};
}

figures keys_across_restart() {
  const std::uint32_t keys = value_count(10);
  const l2_name l2;
  const hybrid::options options{.capacity = std::size_t{60} * keys,
                                .l2_path = l2.path,
                                .l2_size = std::uint64_t{210} * keys,
                                .l2_write_rate = UINT64_MAX,
                                .l2_feed_thread = false};
  return across_restart<hybrid>(
      keys, options, [](hybrid& cache, std::span<const std::uint32_t> wanted) {
        std::uint64_t loads = 0;
        for (const std::uint32_t key : wanted) {
          cache.get_or_load(key, [&](std::uint64_t own) { return ++loads, text_for(own, 1000); });
          if (cache.stats().l2_queued_size > mib / 8) cache.feed_l2();
        }
        return loads;
      });
}

figures files_across_restart() {
  constexpr std::size_t block = 4096;
  const std::uint32_t blocks =
      std::min<std::uint32_t>(value_count(20), scratch_file::usual_size / block);
  const l2_name l2;
  const std::filesystem::path data = l2.path.string() + "-data";
  const detail::on_exit remove([&] { std::filesystem::remove(data); });
  std::filesystem::copy_file(file_to_read().path(), data);
  const file_cache_options options{.capacity = block * blocks / 20,
                                   .block_size = block,
                                   .l2_path = l2.path,
                                   .l2_size = block * blocks / 5,
                                   .l2_write_rate = UINT64_MAX,
                                   .l2_feed_thread = false,
                                   .read_ahead = 0,
                                   .l2_persistent = true};
  return across_restart<file_cache<>>(
      blocks, options, [&](file_cache<>& cache, std::span<const std::uint32_t> wanted) {
        const auto file = cache.open(data);
        const std::uint64_t before = cache.stats().read_bytes;
        for (std::size_t done = 0; const std::uint32_t number : wanted) {
          scratch_file::check_start(file.pin(number * block).bytes(), number * block);
          if (++done % 64 == 0) cache.feed_l2();
        }
        return (cache.stats().read_bytes - before) / block;
      });
}

void add_hybrid_suite() {
  detail::require_within("--values", static_cast<std::uintmax_t>(hybrid_values), 20'000, 1'300'000);
  static_cast<void>(file_to_read());
  for (const std::size_t threads : {1U, 2U}) {
    add_experiment("hit/threads:" + std::to_string(threads),
                   [=] { return beside_plain_cache(threads, false); });
  }
  add_experiment("overwrite/threads:2", [] { return beside_plain_cache(2, true); });
  add_experiment("disk/waiting", [] { return disk_gets(false); });
  add_experiment("disk/callbacks", [] { return disk_gets(true); });
  add_experiment_in_child("small_values", small_values);
  add_experiment("restart/keys", keys_across_restart);
  add_experiment("restart/files", files_across_restart);
}

}  // namespace
}  // namespace arcline::bench

int main(int argc, char** argv) {
  using namespace arcline::bench;
  constexpr std::array suites{suite{"hybrid", add_hybrid_suite, make_figure_table, 5}};
  const std::array counts{count_flag{"--values=", &hybrid_values}};
  return run_command(std::span(argv + 1, argv + argc), suites, counts);
}
