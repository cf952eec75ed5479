#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/sqlite_vfs.hpp>

#include "sqlite_vfs/support.hpp"
#include "support/child.hpp"
#include "support/sizes.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

TEST_F(Sqlite, InEveryJournalModeTheStockLayerFindsWhatWasCommitted) {
  file_cache<> files({.capacity = 256 * kib});
  for (const io_mode caching : {io_mode::buffered, io_mode::direct_if_possible}) {
    const sqlite_vfs vfs(files, "arcline", {.caching = caching});
    for (const std::string mode : journal_modes) {
      std::filesystem::remove(path);
      {
        const sqlite_connection ours(path, "arcline");
        ASSERT_EQ(ours("PRAGMA cache_size = 10; PRAGMA journal_mode = " + mode), mode);
        ASSERT_EQ(
            ours("CREATE TABLE t (n, body); CREATE INDEX i ON t (body);"
                 "WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c WHERE n < 1000)"
                 "INSERT INTO t SELECT n, randomblob(300) FROM c;"
                 "DELETE FROM t WHERE n > 600; VACUUM"),
            "")
            << mode;
        ASSERT_TRUE(mode == "off" ||
                    ours("BEGIN; UPDATE t SET n = 0, body = randomblob(900); ROLLBACK").empty());
      }
      const sqlite_connection stock(path, nullptr);
      EXPECT_EQ(stock("SELECT sum(n) FROM t"), "180300") << mode;
      EXPECT_EQ(stock("PRAGMA integrity_check"), "ok") << mode;
    }
  }
  EXPECT_GT(files.stats().hits, 1'000U);
  EXPECT_EQ(files.stats().open_files, 0U);
}

TEST_F(Sqlite, ConnectionsLockEachOtherOutAsInTheStockLayer) {
  file_cache<> files;
  const sqlite_vfs vfs(files, "arcline");
  for (const char* const layer : {static_cast<const char*>(nullptr), vfs.name()}) {
    std::filesystem::remove(path);
    const sqlite_connection writer(path, layer);
    const sqlite_connection reader(path, layer);
    const sqlite_connection late(path, layer, SQLITE_OPEN_READONLY);
    EXPECT_EQ(writer("CREATE TABLE t (n); INSERT INTO t VALUES (1); BEGIN; UPDATE t SET n = 2"),
              "");
    EXPECT_EQ(reader("BEGIN; SELECT n FROM t"), "1");
    EXPECT_EQ(reader("UPDATE t SET n = 3"), database_locked);
    EXPECT_EQ(writer("COMMIT"), database_locked);
    EXPECT_EQ(late("SELECT n FROM t"), database_locked) << "a writer is waiting";
    EXPECT_EQ(reader("COMMIT"), "");
    EXPECT_EQ(writer("COMMIT"), "");
    EXPECT_EQ(late("SELECT n FROM t"), "2");

    EXPECT_EQ(writer("PRAGMA journal_mode = wal"), "wal");
    EXPECT_EQ(reader("BEGIN; SELECT n FROM t"), "2");
    EXPECT_EQ(writer("UPDATE t SET n = 4; PRAGMA wal_checkpoint(TRUNCATE)"), "1") << "it is busy";
    EXPECT_EQ(reader("SELECT n FROM t") + late("SELECT n FROM t"), "24");
    EXPECT_EQ(reader("COMMIT; BEGIN IMMEDIATE"), "");
    EXPECT_EQ(writer("BEGIN IMMEDIATE"), database_locked);
    EXPECT_EQ(reader("COMMIT; PRAGMA wal_checkpoint(TRUNCATE)"), "0");
  }
}

TEST_F(Sqlite, ThreadsThatMoveMoneyLoseNone) {
  file_cache<> files({.capacity = 128 * kib});
  const sqlite_vfs vfs(files, "arcline");
  for (const std::string mode : {"delete", "persist", "wal"}) {
    std::filesystem::remove(path);
    const std::string settings =
        "PRAGMA busy_timeout = 100000; PRAGMA synchronous = off; PRAGMA wal_autocheckpoint = 10; "
        "PRAGMA journal_mode = " +
        mode;
    ASSERT_EQ(sqlite_connection(path, "arcline")(
                  settings +
                  "; CREATE TABLE t (n INTEGER PRIMARY KEY, money, moves, body);"
                  "WITH RECURSIVE c(n) AS (VALUES (0) UNION ALL SELECT n + 1 FROM c WHERE n < 49)"
                  "INSERT INTO t SELECT n, 10, 0, zeroblob(2000) FROM c"),
              mode);
    on_threads(4, [&](int thread) {
      for (int opening = 0; opening < 3; ++opening) {
        const sqlite_connection own(path, "arcline");
        ASSERT_EQ(own(settings), mode);
        for (int step = 0; step < 10; ++step) {
          ASSERT_EQ(
              own("BEGIN IMMEDIATE; UPDATE t SET money = money - 1, moves = moves + 1 WHERE n = " +
                  std::to_string(thread) + "; UPDATE t SET money = money + 1 WHERE n = " +
                  std::to_string(step * 5) + "; COMMIT; SELECT sum(money) FROM t"),
              "500");
        }
      }
    });
    const sqlite_connection stock(path, nullptr);
    EXPECT_EQ(stock("SELECT sum(moves) FROM t") + stock("PRAGMA integrity_check"), "120ok");
  }
}

TEST_F(Sqlite, AnotherProcessIsLockedOutUntilTheLastCloseAndWhatItThenWritesIsSeen) {
  file_cache<> files;
  const sqlite_vfs vfs(files, "arcline");
  const auto another_process_gets = [&](const std::string& sql, const std::string& answer) {
    return holds_in_child([&] { return sqlite_connection(path, nullptr)(sql) == answer; });
  };
  for (const std::string mode : {"delete", "wal"}) {
    std::filesystem::remove(path);
    std::optional<sqlite_connection> first(std::in_place, path, "arcline");
    ASSERT_EQ((*first)("PRAGMA journal_mode = " + mode +
                       "; CREATE TABLE t (n); INSERT INTO t VALUES (1)"),
              mode);
    EXPECT_EQ(sqlite_connection(path, "arcline")("SELECT n FROM t"), "1");
    EXPECT_TRUE(another_process_gets("SELECT n FROM t", database_locked));
    first.reset();

    const sqlite_connection again(path, "arcline");  // It has read the header, but taken no lock.
    EXPECT_TRUE(another_process_gets("UPDATE t SET n = 2; CREATE TABLE u (n)", ""));
    EXPECT_EQ(again("SELECT count(*) FROM u; SELECT n FROM t"), "2");
  }
}

TEST_F(Sqlite, WhileAnotherProcessUsesTheDatabaseItIsBusy) {
  for (const char* const use :
       {"BEGIN; SELECT * FROM t", "PRAGMA journal_mode = wal; SELECT * FROM t"}) {
    ASSERT_EQ(sqlite_connection(path, nullptr)("CREATE TABLE IF NOT EXISTS t (n)"), "");
    pipe_ends is_reading;
    pipe_ends may_end;
    const pid_t child = fork();
    if (child == 0) {
      const sqlite_connection other(path, nullptr);
      other(use);
      is_reading.writing = detail::descriptor(-1);
      idle_until_closed(may_end);
    }
    await_close(is_reading);
    file_cache<> files;
    const sqlite_vfs vfs(files, "arcline");
    const sqlite_connection ours(path, "arcline");
    EXPECT_EQ(ours("SELECT count(*) FROM t"), database_locked);
    may_end.writing = detail::descriptor(-1);
    waitpid(child, nullptr, 0);
    EXPECT_EQ(ours("SELECT count(*) FROM t"), "0");
  }
}

TEST_F(Sqlite, AttachedDatabasesCommitTogetherAndALogHasItsDatabasesPermissions) {
  using std::filesystem::perms;
  file_cache<> files;
  const sqlite_vfs vfs(files, "arcline");
  const std::filesystem::path other = scratch.path / "other";
  ASSERT_EQ(sqlite_connection(path, "arcline")("CREATE TABLE t (n)"), "");
  std::filesystem::permissions(path, perms{0660});
  {
    const sqlite_connection ours(path, "arcline");
    EXPECT_EQ(
        ours("ATTACH '" + other.native() +
             "' AS o; CREATE TABLE o.u (n); CREATE TEMP TABLE v (n);"
             "BEGIN; INSERT INTO t VALUES (1); INSERT INTO u VALUES (2); INSERT INTO v VALUES (3)"),
        "");
    EXPECT_EQ(ours("COMMIT; PRAGMA main.journal_mode = wal; SELECT n FROM t"), "1");
    EXPECT_EQ(std::filesystem::status(path.native() + "-wal").permissions(), perms{0660});
  }
  EXPECT_EQ(sqlite_connection(path, nullptr)("SELECT n FROM t") +
                sqlite_connection(other, nullptr)("SELECT n FROM u"),
            "12");
}

TEST_F(Sqlite, ItIsRegisteredWhileItLivesAndRefusesWhatItCannotOpen) {
  file_cache<> files;
  {
    const sqlite_vfs vfs(files, "arcline", {.is_default = true});
    EXPECT_STREQ(sqlite3_vfs_find(nullptr)->zName, "arcline");
    EXPECT_THROW(sqlite_vfs(files, "unix"), std::invalid_argument);
    EXPECT_THROW(sqlite_vfs(files, ""), std::invalid_argument);
    const sqlite_connection missing(path, nullptr, SQLITE_OPEN_READWRITE);
    EXPECT_EQ(sqlite3_errcode(missing.get()), SQLITE_CANTOPEN);
    EXPECT_EQ(sqlite3_system_errno(missing.get()), ENOENT);
  }
  EXPECT_EQ(sqlite3_vfs_find("arcline"), nullptr);
  EXPECT_STREQ(sqlite3_vfs_find(nullptr)->zName, "unix");
}

}  // namespace
}  // namespace arcline::test
