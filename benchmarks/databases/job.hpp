#pragma once

// Point reads, alone or mixed with full scans, on a database of either make.

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include <arcline/platform/mix.hpp>

#include "support/figure_table.hpp"
#include "support/latencies.hpp"
#include "support/streams.hpp"

namespace arcline::bench {

/// The rows that each thread's point reads ask for.
struct point_reads {
  key_streams streams;
  bool with_scans = true;
};

struct database_job {
  /// After each point read, a thread's scan moves on this many rows.
  static constexpr std::uint32_t rows_per_read = 8;

  /// About a fourteenth of the uncompressed data.
  [[nodiscard]] std::size_t capacity() const { return std::size_t{rows} * 8; }

  std::uint32_t rows;
  std::filesystem::path folder;
  point_reads skewed;
  point_reads uniform;
  point_reads moving;
};

// Each registers one database's trials, if its library was found.
void add_leveldb_trials(const database_job& job);
void add_rocksdb_trials(const database_job& job);

/// Keys have 16 bytes and values 100, which compress to half, as in the databases' own `db_bench`.
inline std::string row_key(std::uint32_t row) {
  return std::to_string(std::uint64_t{1'000'000'000'000'000} + row);
}

inline std::string row_value(std::uint32_t row) {
  std::string value(100, '\0');
  for (std::size_t at = 0; at < 50; ++at) {
    value[at] = value[at + 50] = static_cast<char>(detail::mix((std::uint64_t{row} << 8U) + at));
  }
  return value;
}

void insist_on(const auto& status) {
  if (!status.ok()) throw std::runtime_error("the database says: " + status.ToString());
}

template <class Database>
concept row_database = requires(Database& database, std::string value) {
  database.Put({}, value, value);
  database.Get({}, value, &value);
  database.NewIterator({});
};

void load_rows(row_database auto& database, std::uint32_t rows) {
  for (std::uint32_t row = 0; row < rows; ++row) {
    insist_on(database.Put({}, row_key(row), row_value(row)));
  }
}

void read_and_scan(row_database auto& database, std::span<const std::uint32_t> reads,
                   std::uint32_t first_scanned, std::uint32_t rows_per_read) {
  const std::unique_ptr<std::remove_pointer_t<decltype(database.NewIterator({}))>> scan(
      database.NewIterator({}));
  scan->Seek(row_key(first_scanned));
  std::string value;
  for (const std::uint32_t row : reads) {
    insist_on(database.Get({}, row_key(row), &value));
    if (value.at(0) != static_cast<char>(detail::mix(std::uint64_t{row} << 8U))) {
      throw std::runtime_error("a read gave another row's value");
    }
    for (std::uint32_t step = 0; step < rows_per_read; ++step) {
      scan->Valid() ? scan->Next() : scan->SeekToFirst();
    }
  }
  insist_on(scan->status());
}

/// The first fifth of each stream warms the cache, and the rest takes each thread through one full
/// scan. `blocks_read` gives the running count of the calling thread.
figures measure_reads(row_database auto& database, const database_job& job,
                      const point_reads& asked, std::invocable auto blocks_read) {
  const key_streams& streams = asked.streams;
  const std::size_t warm_up = streams.front().size() / 5;
  std::vector<std::uint64_t> blocks(streams.size());
  const auto run = [&](std::size_t first, std::size_t count) {
    std::vector<std::jthread> threads;
    threads.reserve(streams.size());
    for (std::size_t thread = 0; thread < streams.size(); ++thread) {
      threads.emplace_back([&, thread] {
        const std::uint64_t before = blocks_read();
        const std::size_t start =
            (thread * job.rows / streams.size()) + (first * database_job::rows_per_read);
        read_and_scan(database, std::span(streams[thread]).subspan(first, count),
                      static_cast<std::uint32_t>(start % job.rows),
                      asked.with_scans ? database_job::rows_per_read : 0);
        blocks[thread] = blocks_read() - before;
      });
    }
  };
  run(0, warm_up);
  const stopwatch::time_point start = stopwatch::now();
  run(warm_up, 4 * warm_up);
  const std::chrono::duration<double> length = stopwatch::now() - start;
  const auto reads = static_cast<double>(4 * warm_up * streams.size());
  return {{"k reads/s", reads / 1e3 / length.count()},
          {"blocks/1000", 1e3 * std::reduce(blocks.begin(), blocks.end(), 0.0) / reads}};
}

}  // namespace arcline::bench
