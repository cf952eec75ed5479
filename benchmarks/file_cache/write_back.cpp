// Random 4 KiB writes to a file of 64 MiB that is in memory, with a sync after each thousand.

#include <unistd.h>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <arcline/file_cache.hpp>

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"
#include "support/scratch_file.hpp"

namespace arcline::bench {
namespace {

constexpr std::uint64_t table_size = std::uint64_t{64} << 20U;
constexpr std::size_t update_size = 4096;

double updates_per_second(std::invocable<std::uint64_t, std::span<const std::byte>> auto write,
                          std::invocable auto sync) {
  constexpr int rounds = 10;
  constexpr int updates_per_sync = 1'000;
  const std::vector<std::byte> page(update_size, std::byte{1});
  const stopwatch::time_point start = stopwatch::now();
  for (int round = 0; round < rounds; ++round) {
    for (int update = 0; update < updates_per_sync; ++update) {
      write(detail::thread_random() % (table_size / update_size) * update_size, page);
    }
    sync();
  }
  return rounds * updates_per_sync /
         std::chrono::duration<double>(stopwatch::now() - start).count();
}

double by_pwrite() {
  const scratch_file table(table_size);
  const auto file = disk_file::open(table.path(), open_mode::read_write);
  const auto check = [](bool succeeded) {
    if (!succeeded) throw std::runtime_error("a write to the scratch file failed");
  };
  return updates_per_second(
      [&](std::uint64_t offset, std::span<const std::byte> bytes) {
        check(pwrite(file->descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
              std::ssize(bytes));
      },
      [&] { check(fdatasync(file->descriptor()) == 0); });
}

double by_the_cache(file_cache_options options) {
  const scratch_file table(table_size);
  options.capacity = 2 * table_size;
  file_cache<> files(options);
  const auto file = files.open(table.path(), open_mode::read_write);
  std::vector<std::byte> all(table_size);
  file.read(0, all);
  return updates_per_second(
      [&](std::uint64_t offset, std::span<const std::byte> bytes) { file.write(offset, bytes); },
      [&] { file.sync(); });
}

void add_form(const std::string& name, const file_cache_options& options) {
  add_experiment(name, [=] {
    file_cache_options through = options;
    through.writes = write_mode::through;
    const double plain = by_pwrite();
    const double ours = by_the_cache(options);
    return figures{{"k writes/s", ours / 1e3},
                   {"x write-through", ours / by_the_cache(through)},
                   {"x pwrite", ours / plain}};
  });
}

}  // namespace

void add_write_back_suite() {
  add_form("direct", {.caching = io_mode::direct, .writes = write_mode::back});
  add_form("buffered", {.caching = io_mode::buffered, .writes = write_mode::back});
}

}  // namespace arcline::bench
