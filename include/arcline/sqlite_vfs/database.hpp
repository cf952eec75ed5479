#pragma once

// What the connections to one database share.

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <system_error>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/file_lock.hpp>
#include <arcline/platform/file_status.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/sqlite_vfs/wal_index.hpp>

namespace arcline::detail {

/// SQLite's five levels of lock, among this process's connections. Other processes are kept out by
/// one real lock, from the first read until the last close.
///
/// Locking: one mutex.
class sqlite_database : immovable {
 public:
  /// One connection's.
  struct holder {
    int level = SQLITE_LOCK_NONE;
  };

  sqlite_database(const std::string& path, const struct stat& found)
      : status(found),
        is_writable(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0),
        other_processes_(open_file(path, is_writable, 0)) {}

  /// As `xLock`. `forget` is called once other processes are locked out, and may throw: they may
  /// have changed the file until then.
  int lock(holder& asking, int level, std::invocable auto forget) {
    const guard lock(mutex_, lock_name);
    if (asking.level >= level) return SQLITE_OK;
    if (level == SQLITE_LOCK_SHARED) {
      if (!is_ours_ && !lock_others_out(forget)) return SQLITE_BUSY;
      if (writer_level_ >= SQLITE_LOCK_PENDING) return SQLITE_BUSY;
      ++readers_;
      asking.level = level;
      return SQLITE_OK;
    }
    if (asking.level == SQLITE_LOCK_SHARED && writer_level_ != SQLITE_LOCK_NONE) return SQLITE_BUSY;
    if (level == SQLITE_LOCK_RESERVED) is_reserved_ = true;
    if (level == SQLITE_LOCK_RESERVED || readers_ == 1) {
      asking.level = writer_level_ = level;
      return SQLITE_OK;
    }
    // A writer keeps new readers out while it waits. One who only came to roll back does not.
    if (is_reserved_) asking.level = writer_level_ = SQLITE_LOCK_PENDING;
    return SQLITE_BUSY;
  }

  void unlock(holder& asking, int level) noexcept {
    const guard lock(mutex_, lock_name);
    if (asking.level <= level) return;
    if (asking.level > SQLITE_LOCK_SHARED) {
      writer_level_ = SQLITE_LOCK_NONE;
      is_reserved_ = false;
    }
    if (level == SQLITE_LOCK_NONE) --readers_;
    asking.level = level;
  }

  /// Whether a journal belongs to a transaction that is under way.
  [[nodiscard]] bool is_reserved() noexcept {
    const guard lock(mutex_, lock_name);
    return is_reserved_;
  }

  const struct stat status;  ///< As it was first opened.
  /// If not, the lock keeps out only those who would write the database itself, and not its log.
  const bool is_writable;
  wal_index log_index;

 private:
  static constexpr const char* lock_name = "sqlite.database";

  /// The bytes on which the stock layer takes its locks, by SQLite's file format.
  static constexpr std::uint64_t first_lock_byte = 0x4000'0000;
  static constexpr std::uint64_t lock_bytes = 512;

  bool lock_others_out(std::invocable auto& forget) {
    const std::error_code error =
        other_processes_.try_lock_bytes(first_lock_byte, lock_bytes, is_writable);
    if (error == std::errc::resource_unavailable_try_again || error == std::errc::permission_denied)
      return false;
    if (error) raise(std::system_error(error, "arcline: cannot lock a database"));
    forget();
    return is_ours_ = true;
  }

  file_lock other_processes_;
  std::mutex mutex_;
  bool is_ours_ = false;
  std::size_t readers_ = 0;  ///< The writer is one.
  int writer_level_ = SQLITE_LOCK_NONE;
  bool is_reserved_ = false;
};

/// The open databases, by inode.
///
/// Locking: one mutex. A database is destroyed under it, so the next opening finds it unlocked.
class sqlite_databases : immovable {
 public:
  sqlite_database& open(const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) raise_for_path(last_error(), "cannot find", path);
    const guard lock(mutex_, lock_name);
    record& found = open_.try_emplace(identity_of(status), path, status).first->second;
    ++found.connections;
    return found.database;
  }

  void close(const sqlite_database& database) noexcept {
    const guard lock(mutex_, lock_name);
    const auto found = open_.find(identity_of(database.status));
    if (--found->second.connections == 0) open_.erase(found);
  }

 private:
  static constexpr const char* lock_name = "sqlite.databases";

  struct record {
    record(const std::string& path, const struct stat& status) : database(path, status) {}

    sqlite_database database;
    std::size_t connections = 0;
  };

  static file_identity identity_of(const struct stat& status) noexcept {
    return {status.st_dev, status.st_ino};
  }

  std::mutex mutex_;
  std::map<file_identity, record> open_;
};

}  // namespace arcline::detail
