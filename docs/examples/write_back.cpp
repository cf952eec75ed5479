// A table whose pages are written back, and never before the log records that describe them.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <span>

#include <arcline/file_cache.hpp>

int main() {
  using namespace std::chrono_literals;
  arcline::file_cache<> files({.writes = arcline::write_mode::back, .max_dirty_age = 10min});
  const auto log = files.open("example-log", arcline::open_mode::create);

  // A log position is the number of records before it. This may run on the cache's own thread.
  std::atomic<std::uint64_t> synced_to = 0;
  const auto sync_log = [log, &synced_to](std::uint64_t position) {
    log.sync();
    synced_to = position;
  };
  const auto table =
      files.open("example-table", {.mode = arcline::open_mode::create, .sync_log = sync_log});

  std::uint64_t records = 0;
  for (std::uint64_t balance = 1; balance <= 1'000; ++balance) {
    const auto bytes = std::as_bytes(std::span(&balance, 1));
    log.write(records * bytes.size(), bytes);
    table.write(0, bytes, {.log_position = ++records});
  }
  std::cout << records << " updates, and the table has " << std::filesystem::file_size(table.path())
            << " bytes\n";

  table.sync();
  std::cout << "after a sync it has " << std::filesystem::file_size(table.path())
            << ", and the log is synced to " << synced_to << '\n';

  std::filesystem::remove(log.path());
  std::filesystem::remove(table.path());
}
