#pragma once

// A database and its write-ahead log. With the stock layer, a killed process leaves every write
// that it has made. Here they wait in memory, so each is flushed wherever recovery depends on it:
//
//   the database   before its rollback journal is ended, and before its log can start again;
//   the log        after its header, and as soon as a commit is complete.
//
// So all that is dirty in a log belongs to the transaction that is under way.

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <system_error>
#include <utility>

#include <arcline/file_cache.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/sqlite_vfs/database.hpp>

namespace arcline::detail {

/// Gives SQLite's code for what `action` throws, which is `failure` unless it has a better one.
int sqlite_status_of(int failure, std::invocable auto action) noexcept {
  const std::error_code error = error_of(action);
  if (!error) return SQLITE_OK;
  errno = error.value();  // For sqlite3_system_errno.
  if (error == std::errc::not_enough_memory) return SQLITE_IOERR_NOMEM;
  const bool is_full = error == std::errc::no_space_on_device || error == errno_code(EDQUOT);
  return is_full && failure != SQLITE_CANTOPEN ? SQLITE_FULL : failure;
}

template <class File>
concept cache_file = requires(const File& file, std::span<std::byte> bytes) {
  file.read(0, bytes);
  file.flush();
};

/// Either of the two. SQLite uses the files of one connection from one thread at a time.
template <cache_file File>
class sqlite_file : public sqlite3_file, immovable {
 public:
  /// A database.
  sqlite_file(File opened, sqlite_databases& all)
      : sqlite3_file{nullptr},
        file_(std::move(opened)),
        databases_(&all),
        shared_(&all.open(file_.path().native())) {
    pMethods = methods();
  }

  /// A log. `of` is null if the database is hidden behind another layer; the log must then write
  /// through.
  sqlite_file(File opened, sqlite_file* of, bool may_be_new) noexcept
      : sqlite3_file{methods()},
        file_(std::move(opened)),
        owes_directory_sync_(may_be_new),
        database_(of) {
    if (of == nullptr) return;
    of->log_ = this;
    if (may_be_new) take_access_of(of->shared_->status);
  }

  /// Null if it is not one of these.
  static sqlite_file* from(sqlite3_file* any) noexcept {
    return any->pMethods == methods() ? static_cast<sqlite_file*>(any) : nullptr;
  }

  [[nodiscard]] std::filesystem::perms permissions() const noexcept {
    return static_cast<std::filesystem::perms>(shared_->status.st_mode) &
           std::filesystem::perms::all;
  }

 private:
  static constexpr int frame_header_size = 24;
  static constexpr int write_lock = 0;  ///< Among those of the log's index.

  template <auto Method, class Result, class... Arguments>
  static Result call(sqlite3_file* self, Arguments... arguments) noexcept {
    return (static_cast<sqlite_file*>(self)->*Method)(arguments...);
  }

  static const sqlite3_io_methods* methods() noexcept {
    static constexpr sqlite3_io_methods table{
        .iVersion = 2,
        .xClose = &call<&sqlite_file::close>,
        .xRead = &call<&sqlite_file::read>,
        .xWrite = &call<&sqlite_file::write>,
        .xTruncate = &call<&sqlite_file::truncate>,
        .xSync = &call<&sqlite_file::sync>,
        .xFileSize = &call<&sqlite_file::size>,
        .xLock = &call<&sqlite_file::lock>,
        .xUnlock = &call<&sqlite_file::unlock>,
        .xCheckReservedLock = &call<&sqlite_file::check_reserved>,
        .xFileControl = &call<&sqlite_file::control>,
        .xSectorSize = [](sqlite3_file* /*self*/) { return 4096; },
        // As the stock layer says. The bytes beside a change are at most written again as they are.
        .xDeviceCharacteristics =
            [](sqlite3_file* /*self*/) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; },
        .xShmMap = &call<&sqlite_file::map_index>,
        .xShmLock = &call<&sqlite_file::lock_index>,
        .xShmBarrier =
            [](sqlite3_file* /*self*/) { std::atomic_thread_fence(std::memory_order_seq_cst); },
        .xShmUnmap = &call<&sqlite_file::unmap_index>,
        .xFetch = nullptr,
        .xUnfetch = nullptr};
    return &table;
  }

  /// Whoever may write the database must be able to recover it. As in the stock layer, a failure
  /// is no reason to refuse.
  void take_access_of(const struct stat& database) const noexcept {
    static_cast<void>(chmod(file_.path().c_str(), database.st_mode & 0777U));
    if (database.st_uid == 0 || geteuid() != 0) return;
    [[maybe_unused]] const int outcome =
        chown(file_.path().c_str(), database.st_uid, database.st_gid);
  }

  [[nodiscard]] bool is_log() const noexcept { return shared_ == nullptr; }

  int close() noexcept {
    std::error_code error;
    file_.close(error);
    if (database_ != nullptr) database_->log_ = nullptr;
    if (log_ != nullptr) log_->database_ = nullptr;
    if (!is_log()) {
      shared_->log_index.detach(index_user_);
      shared_->unlock(holder_, SQLITE_LOCK_NONE);
      databases_->close(*shared_);
    }
    std::destroy_at(this);
    return error ? SQLITE_IOERR_CLOSE : SQLITE_OK;
  }

  int read(void* into, int amount, sqlite3_int64 offset) noexcept {
    const std::span bytes(static_cast<std::byte*>(into), static_cast<std::size_t>(amount));
    std::size_t got = 0;
    const int status = sqlite_status_of(
        SQLITE_IOERR_READ, [&] { got = file_.read(static_cast<std::uint64_t>(offset), bytes); });
    if (status != SQLITE_OK || got == bytes.size()) return status;
    fill_with_zeros(bytes.subspan(got));
    return SQLITE_IOERR_SHORT_READ;
  }

  int write(const void* from, int amount, sqlite3_int64 offset) noexcept {
    const std::span bytes(static_cast<const std::byte*>(from), static_cast<std::size_t>(amount));
    return sqlite_status_of(SQLITE_IOERR_WRITE, [&] {
      const auto place = static_cast<std::uint64_t>(offset);
      is_log() ? write_log(place, bytes) : file_.write(place, bytes);
    });
  }

  /// A frame is written as its header and then its page. Bytes 4 to 7 of the header are 0 unless it
  /// commits. A transaction that has overwritten its own frames then writes their headers again,
  /// with checksums. The flush comes here because SQLite next shows the commit to other readers.
  void write_log(std::uint64_t offset, std::span<const std::byte> bytes) {
    const auto is_set = [](std::byte each) { return each != std::byte{}; };
    const bool is_header = bytes.size() == frame_header_size;
    const bool commits = is_header && std::ranges::any_of(bytes.subspan(4, 4), is_set);
    const bool follows_commit = std::exchange(is_after_commit_header_, commits);
    const bool completes_commit = is_header ? commits && commit_header_ == offset : follows_commit;
    if (commits) commit_header_ = offset;

    rollback undo([&] { abandon_transaction(completes_commit); });
    file_.write(offset, bytes);
    if (offset == 0 || completes_commit) file_.flush();
    undo.keep();
  }

  /// SQLite rolls back after any error in the log. What could not be written must not fail the next
  /// transaction, and a commit that did get there must not be recovered.
  void abandon_transaction(bool may_have_committed) noexcept {
    discard_dirty();
    if (!may_have_committed || commit_header_ + frame_header_size > file_.size()) return;
    static_cast<void>(succeeds([&] {
      file_.write(commit_header_, std::array<std::byte, frame_header_size>{});
      file_.flush();
    }));
  }

  void discard_dirty() const noexcept {
    static_cast<void>(succeeds([&] { file_.discard(); }));
  }

  /// A checkpoint ends with this, and ignores the errors of its earlier notice.
  int truncate(sqlite3_int64 size) noexcept {
    return sqlite_status_of(SQLITE_IOERR_TRUNCATE, [&] {
      file_.truncate(static_cast<std::uint64_t>(size));
      file_.flush();
    });
  }

  int sync(int /*flags*/) noexcept {
    return sqlite_status_of(SQLITE_IOERR_FSYNC, [&] {
      file_.sync();
      // Some file systems cannot sync a directory, and the stock layer ignores that too.
      if (std::exchange(owes_directory_sync_, false))
        static_cast<void>(sync_name(-1, file_.path().parent_path().native()));
    });
  }

  int size(sqlite3_int64* size) const noexcept {
    *size = static_cast<sqlite3_int64>(file_.size());
    return SQLITE_OK;
  }

  int lock(int level) noexcept {
    int answer = SQLITE_OK;
    const int status = sqlite_status_of(SQLITE_IOERR_LOCK, [&] {
      if (shared_ != nullptr) answer = shared_->lock(holder_, level, [&] { file_.invalidate(); });
    });
    return status != SQLITE_OK ? status : answer;
  }

  int unlock(int level) noexcept {
    if (shared_ != nullptr) shared_->unlock(holder_, level);
    return SQLITE_OK;
  }

  int check_reserved(int* is_reserved) noexcept {
    *is_reserved = shared_ != nullptr && shared_->is_reserved() ? 1 : 0;
    return SQLITE_OK;
  }

  static int flush(const sqlite_file* if_any) noexcept {
    return if_any == nullptr ? SQLITE_OK
                             : sqlite_status_of(SQLITE_IOERR_WRITE, [&] { if_any->file_.flush(); });
  }

  /// SQLite gives the first three notices at every level of `synchronous`.
  int control(int operation, void* argument) noexcept {
    switch (operation) {
      case SQLITE_FCNTL_SYNC:
      case SQLITE_FCNTL_CKPT_DONE:
        return flush(this);
      case SQLITE_FCNTL_COMMIT_PHASETWO:  // In case a later SQLite writes its frames in another
                                          // way.
        return flush(log_);
      case SQLITE_FCNTL_LOCKSTATE:
        *static_cast<int*>(argument) = holder_.level;
        return SQLITE_OK;
      case SQLITE_FCNTL_PERSIST_WAL:
        if (const int wanted = *static_cast<int*>(argument); wanted >= 0) keeps_log_ = wanted != 0;
        *static_cast<int*>(argument) = keeps_log_ ? 1 : 0;
        return SQLITE_OK;
      case SQLITE_FCNTL_HAS_MOVED:
        *static_cast<int*>(argument) = has_moved() ? 1 : 0;
        return SQLITE_OK;
      default:
        return SQLITE_NOTFOUND;
    }
  }

  [[nodiscard]] bool has_moved() const noexcept {
    struct stat now{};
    return shared_ != nullptr &&
           (stat(file_.path().c_str(), &now) != 0 || now.st_ino != shared_->status.st_ino);
  }

  int map_index(int number, int size, int may_extend, volatile void** region) noexcept {
    *region = nullptr;
    if (!shared_->is_writable) return SQLITE_CANTOPEN;  // Another process could write the log.
    return sqlite_status_of(SQLITE_IOERR_SHMMAP, [&] {
      *region = shared_->log_index.region(index_user_, static_cast<std::size_t>(number),
                                          static_cast<std::size_t>(size), may_extend != 0);
    });
  }

  /// What a writer leaves dirty, it has rolled back.
  int lock_index(int first, int count, int flags) noexcept {
    const bool ends_writing =
        first == write_lock && flags == (SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE);
    if (ends_writing && log_ != nullptr) log_->discard_dirty();
    return shared_->log_index.lock(index_user_, first, count, flags);
  }

  int unmap_index(int /*deletes*/) noexcept {
    shared_->log_index.detach(index_user_);
    return SQLITE_OK;
  }

  File file_;

  // Of a log.
  bool owes_directory_sync_ = false;
  sqlite_file* database_ = nullptr;
  std::uint64_t commit_header_ = 0;  ///< Where the last one is.
  bool is_after_commit_header_ = false;

  // Of a database.
  sqlite_databases* databases_ = nullptr;
  sqlite_database* shared_ = nullptr;
  sqlite_database::holder holder_;
  wal_index::user index_user_;
  sqlite_file* log_ = nullptr;
  bool keeps_log_ = false;
};

}  // namespace arcline::detail
