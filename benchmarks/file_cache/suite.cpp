// The file cache away from its hit path: cold reads, L2, and its memory.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include <arcline/file_cache.hpp>

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"
#include "support/memory.hpp"
#include "support/scratch_file.hpp"

namespace arcline::bench {
namespace {

constexpr std::size_t cache_block = 8 * kib;

using seconds = std::chrono::duration<double>;

/// Reads the scratch file through, and gives MB a second.
double scan(std::span<std::byte> buffer,
            std::invocable<std::uint64_t, std::span<std::byte>> auto read) {
  const stopwatch::time_point start = stopwatch::now();
  for (std::uint64_t offset = 0; offset < scratch_file::usual_size; offset += buffer.size()) {
    read(offset, buffer);
    scratch_file::check_start(buffer, offset);
  }
  return scratch_file::usual_size / 1e6 / seconds(stopwatch::now() - start).count();
}

/// The cache is new, so the time includes the first touch of its memory.
figures cold_scan(std::size_t capacity, std::size_t read_size, bool fill) {
  const auto direct = disk_file::open(file_to_read().path(), open_mode::read_only, io_mode::direct);
  const auto by_pread = [&](std::uint64_t offset, std::span<std::byte> into) {
    read_whole(direct->descriptor(), offset, into);
  };
  // A device may be much faster if the buffer is in one piece, so pread is given both kinds.
  const detail::page_mapping plain(mib);
  detail::page_mapping huge(8 * mib);
  huge.use_huge_pages();
  const double into_plain = scan(plain.bytes(), by_pread);
  const double into_huge = scan(huge.bytes().subspan(4 * mib, mib), by_pread);

  file_cache<> files({.capacity = capacity, .caching = io_mode::direct});
  const auto file = files.open(file_to_read().path());
  const double ours =
      scan(plain.bytes().first(read_size), [&](std::uint64_t offset, std::span<std::byte> into) {
        file.read(offset, into, {.fill_cache = fill});
      });
  return {{"MB/s", ours}, {"x pread", ours / into_plain}, {"x huge pread", ours / into_huge}};
}

/// Uniform random reads of a simulated spinning disk that holds four times the capacity.
class slow_disk_job {
 public:
  static constexpr std::size_t capacity = 32 * mib;
  static constexpr std::size_t blocks = 4 * capacity / cache_block;

  explicit slow_disk_job(file_cache_options options)
      : files_(with_capacity(std::move(options)), {.primary = &disk_}),
        file_(files_.open(disk_.default_file(), open_mode::read_write)) {
    std::vector<std::uint64_t> words(cache_block / 8);
    for (std::uint64_t offset = 0; offset < blocks * cache_block; offset += cache_block) {
      std::ranges::fill(words, scratch_file::word_at(offset));
      file_.write(offset, std::as_bytes(std::span(words)), {.fill_cache = false});
    }
  }

  /// Gives the time that a read takes: the disk's, on its own clock, and all else on the real one.
  seconds read_randomly(std::size_t reads) {
    std::vector<std::byte> buffer(cache_block);
    const io_time disk_start = disk_.now();
    const stopwatch::time_point start = stopwatch::now();
    for (std::size_t done = 0; done < reads; ++done) {
      const std::uint64_t offset = detail::thread_random() % blocks * cache_block;
      file_.read(offset, buffer);
      scratch_file::check_start(buffer, offset);
    }
    return seconds((stopwatch::now() - start) + (disk_.now() - disk_start)) / reads;
  }

  [[nodiscard]] file_cache_stats stats() const { return files_.stats(); }

 private:
  using cache_type = file_cache<default_policy, lazy_arc, simulated_disk>;

  static file_cache_options with_capacity(file_cache_options options) {
    options.capacity = capacity;
    return options;
  }

  simulated_disk disk_;
  cache_type files_;
  cache_type::file file_;
};

figures second_level() {
  constexpr std::size_t warming = 8 * slow_disk_job::blocks;
  constexpr std::size_t measured = slow_disk_job::blocks;
  slow_disk_job plain({});
  plain.read_randomly(warming);
  const seconds without = plain.read_randomly(measured);

  const scratch_file scratch(0);
  slow_disk_job tiered({.l2_path = scratch.path(), .l2_size = 8 * slow_disk_job::capacity});
  tiered.read_randomly(warming);
  const file_cache_stats before = tiered.stats();
  const seconds with = tiered.read_randomly(measured);
  const file_cache_stats after = tiered.stats();
  const auto share = [](std::uint64_t part, std::uint64_t rest) {
    return 100 * static_cast<double>(part) / static_cast<double>(part + rest);
  };
  return {{"RAM hit %", share(after.hits - before.hits, after.misses - before.misses)},
          {"L2 hit %", share(after.l2_hits - before.l2_hits, after.l2_misses - before.l2_misses)},
          {"model speed-up", without / with}};
}

/// Two threads scan and two read at random, in a sparse file, until ten times the capacity has been
/// loaded. It gives the peak of the whole process, less what that had before.
figures resident_memory() {
  constexpr std::size_t capacity = 1024 * mib;
  constexpr std::uint64_t size = std::uint64_t{20} * capacity;
  constexpr std::size_t threads = 4;
  const scratch_file sparse(0);
  std::filesystem::resize_file(sparse.path(), size);

  const std::size_t before = resident_bytes();
  file_cache<> files(capacity);
  const auto file = files.open(sparse.path());
  std::vector<std::jthread> readers;
  readers.reserve(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    readers.emplace_back([&, thread](const std::stop_token& stop) {
      std::vector<std::byte> buffer(64 * kib);
      for (std::uint64_t offset = thread * size / threads; !stop.stop_requested();) {
        file.read(offset, buffer);
        offset = (thread % 2 == 0 ? offset + buffer.size() : detail::thread_random()) % size;
      }
    });
  }
  std::size_t peak = before;
  while (files.stats().read_bytes < 10 * capacity) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    peak = std::max(peak, resident_bytes());
  }
  return {{"RSS/capacity", static_cast<double>(peak - before) / capacity}};
}

}  // namespace

void add_files_suite() {
  add_experiment("scan/cache:64M/read:1M", [] { return cold_scan(64 * mib, mib, true); });
  add_experiment("scan/cache:64M/read:8K", [] { return cold_scan(64 * mib, 8 * kib, true); });
  add_experiment("scan/cache:1G/read:1M", [] { return cold_scan(1024 * mib, mib, true); });
  add_experiment("scan/cache:1G/read:1M/no_fill", [] { return cold_scan(1024 * mib, mib, false); });
  add_experiment("l2", second_level);
  add_experiment("memory", resident_memory);
}

}  // namespace arcline::bench
