// SQLite on a file cache, beside its own file layer. Both have the kernel's page cache warm.

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include <arcline/sqlite_vfs.hpp>

#include "support/command.hpp"
#include "support/figure_table.hpp"

namespace arcline::bench {
namespace {

int sqlite_rows = 500'000;

std::filesystem::path sqlite_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "scratch-sqlite";
}

/// Of all the process's threads, in the kernel too.
struct usage {
  static usage now() {
    usage so_far{.cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC};
    std::ifstream counts("/proc/self/io");
    double count = 0;
    for (std::string name; counts >> name >> count;) {
      if (name == "wchar:") so_far.bytes_written = count;
    }
    return so_far;
  }

  double cpu_seconds = 0;
  double bytes_written = 0;
};

class connection {
 public:
  connection(const std::filesystem::path& path, const char* vfs) {
    sqlite3* opened = nullptr;
    const int status =
        sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, vfs);
    database_.reset(opened);
    check(status == SQLITE_OK);
  }

  void run(const std::string& sql) const {
    check(sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK);
  }

  /// Its parameter is a row's number, which is the same in every run.
  void repeat(const char* sql, int times) const {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr) == SQLITE_OK);
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement(prepared,
                                                                               &sqlite3_finalize);
    for (int done = 0; done < times; ++done) {
      const std::uint64_t row =
          detail::mix(static_cast<std::uint64_t>(done)) % static_cast<std::uint64_t>(sqlite_rows);
      sqlite3_bind_int64(prepared, 1, static_cast<sqlite3_int64>(row) + 1);
      sqlite3_step(prepared);
      check(sqlite3_reset(prepared) == SQLITE_OK);
    }
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) throw std::runtime_error(sqlite3_errmsg(database_.get()));
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, &sqlite3_close};
};

using usage_by_step = std::map<std::string, usage>;

usage_by_step run_steps(const std::string& settings, const char* vfs) {
  std::filesystem::remove_all(sqlite_folder());
  std::filesystem::create_directory(sqlite_folder());
  const connection database(sqlite_folder() / "database", vfs);
  database.run(settings + "; CREATE TABLE t (id INTEGER PRIMARY KEY, key INTEGER, body BLOB)");
  usage_by_step used;
  const auto step = [&](const char* name, std::invocable auto work) {
    const usage before = usage::now();
    work();
    const usage after = usage::now();
    used[name] = {after.cpu_seconds - before.cpu_seconds,
                  after.bytes_written - before.bytes_written};
  };
  const char* const look_up = "SELECT body FROM t WHERE id = ?";
  step("insert", [&] {
    database.run("BEGIN");
    database.repeat("INSERT INTO t (key, body) VALUES (?, randomblob(100))", sqlite_rows);
    database.run("COMMIT");
  });
  step("index", [&] { database.run("CREATE INDEX by_key ON t (key)"); });
  step("commits",
       [&] { database.repeat("UPDATE t SET key = key + 1 WHERE id = ?", sqlite_rows / 250); });
  step("vacuum", [&] { database.run("VACUUM"); });
  step("reads", [&] { database.repeat(look_up, sqlite_rows / 4); });
  step("reads in one", [&] {
    database.run("BEGIN");
    database.repeat(look_up, sqlite_rows / 4);
    database.run("COMMIT");
  });
  return used;
}

figures compare_layers(const std::string& settings, io_mode caching) {
  usage_by_step stock = run_steps(settings, nullptr);
  file_cache<> files({.capacity = std::size_t{512} * static_cast<std::size_t>(sqlite_rows)});
  const sqlite_vfs vfs(files, "arcline", {.caching = caching});
  usage_by_step ours = run_steps(settings, vfs.name());

  figures ratios;
  double worst_bytes = 0;
  for (const char* const step : {"insert", "index", "commits", "vacuum"}) {
    ratios.emplace_back(step, ours[step].cpu_seconds / stock[step].cpu_seconds);
    worst_bytes = std::max(worst_bytes, ours[step].bytes_written / stock[step].bytes_written);
  }
  ratios.emplace_back("bytes", worst_bytes);
  for (const char* const step : {"reads", "reads in one"}) {
    ratios.emplace_back(step, ours[step].cpu_seconds / stock[step].cpu_seconds);
  }
  return ratios;
}

void add_sqlite_suite() {
  detail::require_within("--rows", static_cast<std::uintmax_t>(sqlite_rows), 1'000, 50'000'000);
  const auto add_row = [](const std::string& journal, const std::string& level, io_mode caching) {
    const std::string settings =
        "PRAGMA journal_mode = " + journal + "; PRAGMA synchronous = " + level;
    add_experiment(journal + '/' + level + (caching == io_mode::direct ? "/direct" : ""),
                   [=] { return compare_layers(settings, caching); });
  };
  for (const char* const journal : {"delete", "wal"}) {
    for (const char* const level : {"full", "off"}) add_row(journal, level, io_mode::buffered);
    add_row(journal, "full", io_mode::direct);
  }
}

}  // namespace
}  // namespace arcline::bench

int main(int argc, char** argv) {
  using namespace arcline::bench;
  constexpr std::array suites{suite{"sqlite", add_sqlite_suite, make_figure_table, 5}};
  const std::array counts{count_flag{"--rows=", &sqlite_rows}};
  const int status = run_command(std::span(argv + 1, argv + argc), suites, counts);
  std::filesystem::remove_all(sqlite_folder());
  return status;
}
