// A child that writes is killed, or runs out of space, and the stock layer then looks at what it
// left.

#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include <arcline/sqlite_vfs.hpp>

#include "sqlite_vfs/support.hpp"
#include "support/child.hpp"
#include "support/dice.hpp"
#include "support/settings.hpp"
#include "support/sizes.hpp"

namespace arcline::test {
namespace {

constexpr const char* ledger_schema =
    "CREATE TABLE commits (n INTEGER PRIMARY KEY); CREATE TABLE pages (n INTEGER PRIMARY KEY, "
    "version, body);"
    "CREATE INDEX by_body ON pages (body); INSERT INTO commits VALUES (0);"
    "WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c WHERE n < 40) INSERT INTO "
    "pages SELECT n, 0, '' FROM c";

/// It changes more pages than SQLite's cache holds.
constexpr const char* next_commit =
    "BEGIN; INSERT INTO commits SELECT max(n) + 1 FROM commits;"
    "UPDATE pages SET version = version + 1, body = randomblob(abs(random()) % 3000); COMMIT;"
    "SELECT max(n) FROM commits";

/// Gives the last commit, which must be whole.
int last_commit_in(const std::filesystem::path& path) {
  const sqlite_connection stock(path, nullptr);
  EXPECT_EQ(stock("PRAGMA integrity_check"), "ok");
  const std::string last = stock("SELECT max(n) FROM commits");
  EXPECT_EQ(stock("SELECT count(*) - 1 FROM commits"), last);
  EXPECT_EQ(stock("SELECT count(*) FROM pages WHERE version = " + last), "40");
  return std::stoi(last);
}

/// Tells the parent of each commit, until it is killed.
[[noreturn]] void commit_for_ever(const std::filesystem::path& path, const std::string& settings,
                                  int round, int parent) {
  using namespace std::chrono_literals;
  // In some rounds the cache's thread writes all the time, and in others nothing goes unasked.
  file_cache<> files({.capacity = round % 5 < 2 ? 128 * kib : 64 * mib,
                      .max_dirty_age = round % 5 == 2 ? 50us : 1h});
  const sqlite_vfs vfs(
      files, "arcline",
      {.caching = round % 7 == 0 ? io_mode::direct_if_possible : io_mode::buffered});
  const sqlite_connection ours(path, "arcline");
  ours(settings);
  for (;;) {
    const int number = std::stoi(ours(next_commit));
    if (write(parent, &number, sizeof number) != sizeof number) _exit(1);
  }
}

TEST_F(Sqlite, AWriterThatIsKilledLosesNoCommit) {
  constexpr std::array modes{"wal", "delete", "persist", "truncate"};
  constexpr std::array levels{"off", "normal", "full"};
  ASSERT_EQ(sqlite_connection(path, nullptr)(ledger_schema), "");
  dice random(test_seed());
  for (int round = 0; round < setting("ARCLINE_TEST_KILLS", 60); ++round) {
    const auto turn = static_cast<std::size_t>(round);
    const std::string settings =
        std::string(
            "PRAGMA cache_size = 10; PRAGMA wal_autocheckpoint = 50; PRAGMA journal_mode = ") +
        modes.at(turn % 4) + "; PRAGMA synchronous = " + levels.at(turn % 3) +
        (round % 11 == 0 ? "; PRAGMA locking_mode = exclusive" : "");
    SCOPED_TRACE("round " + std::to_string(round) + ": " + settings);
    pipe_ends news;
    const pid_t child = fork();
    if (child == 0) commit_for_ever(path, settings, round, news.writing.get());
    news.writing = detail::descriptor(-1);

    int reported = 0;
    const auto hear = [&] { return read(news.reading.get(), &reported, sizeof reported) > 0; };
    ASSERT_TRUE(hear());
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(8'000)));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    while (hear()) {
    }
    // In some rounds, it is the next child that recovers.
    if (round % 9 == 8) continue;
    const int found = last_commit_in(path);
    ASSERT_TRUE(found == reported || found == reported + 1) << found << " for " << reported;
    ASSERT_FALSE(HasFailure());
  }
}

TEST_F(Sqlite, WhatDoesNotFitFailsAndLeavesNoTraceAndTheNextCommitSucceeds) {
  for (const std::string mode : {"delete", "wal"}) {
    for (const char* const locking : {"normal", "exclusive"}) {
      std::filesystem::remove(path);
      ASSERT_EQ(sqlite_connection(path, nullptr)(ledger_schema), "");
      EXPECT_TRUE(holds_in_child([&] {
        file_cache<> files;
        const sqlite_vfs vfs(files, "arcline");
        const sqlite_connection ours(path, "arcline");
        ours("PRAGMA cache_size = 10; PRAGMA journal_mode = " + mode +
             "; PRAGMA locking_mode = " + locking);
        const rlimit small{mib, mib};
        static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
        setrlimit(RLIMIT_FSIZE, &small);
        const bool has_failed =
            ours("UPDATE pages SET version = 9, body = randomblob(30000)").starts_with("error");
        const bool goes_on =
            ours("UPDATE pages SET version = version + 1; INSERT INTO commits VALUES (1)").empty();
        _exit(has_failed && goes_on ? 0 : 1);
        return false;
      })) << mode
          << ' ' << locking;
      EXPECT_EQ(last_commit_in(path), 1) << mode << ' ' << locking;
    }
  }
}

/// The child dies as SQLite publishes the commit, with the first barrier after it has written.
TEST_F(Sqlite, ACommitThatOtherReadersCouldSeeIsNotLost) {
  ASSERT_EQ(
      sqlite_connection(path, nullptr)(std::string(ledger_schema) + "; PRAGMA journal_mode = wal"),
      "wal");
  for (const int updates : {1, 3}) {
    const int before = last_commit_in(path);
    EXPECT_TRUE(holds_in_child([&] {
      file_cache<> files;
      const sqlite_vfs vfs(files, "arcline");
      const sqlite_connection ours(path, "arcline");
      ours(
          "PRAGMA synchronous = off; PRAGMA cache_size = 10; BEGIN; UPDATE pages SET version = "
          "version + 1");
      // The later ones overwrite frames of the first.
      for (int done = 0; done < updates; ++done) ours("UPDATE pages SET body = randomblob(2000)");
      ours("INSERT INTO commits SELECT max(n) + 1 FROM commits");
      sqlite3_file* database = nullptr;
      sqlite3_file_control(ours.get(), "main", SQLITE_FCNTL_FILE_POINTER,
                           static_cast<void*>(&database));
      sqlite3_io_methods watched = *database->pMethods;
      database->pMethods = &watched;
      watched.xShmBarrier = [](sqlite3_file* /*file*/) { _exit(0); };
      ours("COMMIT");
      return false;
    }));
    EXPECT_EQ(last_commit_in(path), before + 1) << updates;
  }
}

}  // namespace
}  // namespace arcline::test
