// The adapters inside LevelDB and RocksDB, beside each one's own caches.

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include <arcline/platform/errors.hpp>

#include "databases/job.hpp"
#include "support/command.hpp"
#include "support/streams.hpp"

namespace arcline::bench {
namespace {

int database_rows = 2'000'000;
database_job the_database_job;

void add_databases_suite() {
  detail::require_within("--rows", static_cast<std::uintmax_t>(database_rows), 1'000, 200'000'000);
  database_job& job = the_database_job;
  job.rows = static_cast<std::uint32_t>(database_rows);
  const std::size_t length = std::size_t{5} * (job.rows / database_job::rows_per_read / 4);
  job.skewed = {zipf_streams(job.rows, length)};
  job.uniform = {uniform_streams(job.rows, length)};
  job.moving = {.streams = moving_streams(job.rows, length), .with_scans = false};
  job.folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "scratch-databases";
  std::filesystem::remove_all(job.folder);  // A run that was interrupted leaves it behind.
  std::filesystem::create_directory(job.folder);
  add_leveldb_trials(job);
  add_rocksdb_trials(job);
}

}  // namespace
}  // namespace arcline::bench

int main(int argc, char** argv) {
  using namespace arcline::bench;
  constexpr std::array suites{suite{"databases", add_databases_suite, make_figure_table, 7}};
  const std::array counts{count_flag{"--rows=", &database_rows}};
  const int status = run_command(std::span(argv + 1, argv + argc), suites, counts);
  if (!the_database_job.folder.empty()) std::filesystem::remove_all(the_database_job.folder);
  return status;
}
