#pragma once

// Puts SQLite's files on a file cache. Link with -lsqlite3. See docs/databases.md.

#include <arcline/platform/standard.hpp>

#include <sqlite3.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <new>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include <arcline/file_cache.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/sqlite_vfs/database.hpp>
#include <arcline/sqlite_vfs/files.hpp>

static_assert(SQLITE_VERSION_NUMBER >= 3'032'000, "arcline needs SQLite 3.32 or newer");

namespace arcline {

/// For `sqlite_vfs`.
struct sqlite_vfs_options {
  /// Connections that name no VFS use it too.
  bool is_default = false;

  /// Of the databases themselves. Direct I/O keeps the kernel from caching them a second time, but
  /// then every commit or checkpoint waits for the disk. Logs are always buffered.
  io_mode caching = io_mode::buffered;
};

namespace detail {

template <class Cache>
concept path_file_cache =
    requires(Cache& files, const std::filesystem::path& path, file_open_options how) {
      { files.open(path, how) } -> cache_file;
    };

}  // namespace detail

/// Registered with SQLite for as long as it lives. The cache must outlive it, and it must outlive
/// its connections. It uses write-back, whatever the cache's own mode.
template <detail::path_file_cache Cache = file_cache<>>
class sqlite_vfs : detail::immovable {
  using file = detail::sqlite_file<typename Cache::file>;

 public:
  using options = sqlite_vfs_options;

  /// Throws `std::invalid_argument` if the name is empty or taken, or for a bad option.
  sqlite_vfs(Cache& files, std::string name, const options& chosen = {})
      : files_(&files),
        name_(std::move(name)),
        caching_(chosen.caching),
        stock_(sqlite3_vfs_find("unix")) {
    detail::check(chosen.caching);
    detail::require(!name_.empty() && name_.find('\0') == std::string::npos,
                    "name is empty, or has a null character");
    detail::require(sqlite3_vfs_find(name_.c_str()) == nullptr,
                    "name \"" + name_ + "\" is another VFS's");
    if (stock_ == nullptr) detail::raise(std::runtime_error("arcline: SQLite has no \"unix\" VFS"));
    vfs_.iVersion = 2;
    vfs_.szOsFile = std::max(stock_->szOsFile, static_cast<int>(sizeof(file)));
    vfs_.mxPathname = stock_->mxPathname;
    vfs_.zName = name_.c_str();
    vfs_.pAppData = this;
    vfs_.xOpen = &open;
    pass_on<&sqlite3_vfs::xDelete, &sqlite3_vfs::xAccess, &sqlite3_vfs::xFullPathname,
            &sqlite3_vfs::xDlOpen, &sqlite3_vfs::xDlError, &sqlite3_vfs::xDlSym,
            &sqlite3_vfs::xDlClose, &sqlite3_vfs::xRandomness, &sqlite3_vfs::xSleep,
            &sqlite3_vfs::xCurrentTime, &sqlite3_vfs::xGetLastError,
            &sqlite3_vfs::xCurrentTimeInt64>();
    sqlite3_vfs_register(&vfs_, chosen.is_default ? 1 : 0);
  }

  ~sqlite_vfs() { sqlite3_vfs_unregister(&vfs_); }

  /// For `sqlite3_open_v2`.
  [[nodiscard]] const char* name() const noexcept { return name_.c_str(); }

 private:
  static sqlite_vfs& owner_of(sqlite3_vfs* vfs) noexcept {
    return *static_cast<sqlite_vfs*>(vfs->pAppData);
  }

  template <auto Method, class Result, class... Arguments>
  static Result call_stock(sqlite3_vfs* vfs, Arguments... arguments) noexcept {
    sqlite3_vfs* const stock = owner_of(vfs).stock_;
    return (stock->*Method)(stock, arguments...);
  }

  template <auto... Methods>
  void pass_on() noexcept {
    ((vfs_.*Methods = &call_stock<Methods>), ...);
  }

  /// Temporary files and rollback journals are the stock layer's. A journal is seldom read, and
  /// SQLite relies on hearing at once of each write to it that fails.
  static int open(sqlite3_vfs* vfs, const char* path, sqlite3_file* place, int flags,
                  int* granted) noexcept {
    sqlite_vfs& self = owner_of(vfs);
    constexpr int cached = SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL;
    if (path == nullptr || (flags & cached) == 0 || (flags & SQLITE_OPEN_DELETEONCLOSE) != 0) {
      return self.stock_->xOpen(self.stock_, path, place, flags, granted);
    }
    place->pMethods = nullptr;
    int status = self.open_cached(path, place, flags);
    if (status == SQLITE_CANTOPEN && (flags & SQLITE_OPEN_READWRITE) != 0 &&
        (errno == EACCES || errno == EROFS || errno == EPERM)) {
      flags = (flags & ~(SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE)) | SQLITE_OPEN_READONLY;
      const int refusal = errno;
      status = self.open_cached(path, place, flags);
      errno = refusal;
    }
    if (granted != nullptr) *granted = flags;
    return status;
  }

  int open_cached(const char* path, sqlite3_file* place, int flags) noexcept {
    const bool creates = (flags & SQLITE_OPEN_CREATE) != 0;
    file_open_options how{.caching = caching_,
                          .writes = write_mode::back,
                          .permissions = std::filesystem::perms{0644},
                          .sync_directory = false};
    if ((flags & SQLITE_OPEN_READWRITE) != 0)
      how.mode = creates ? open_mode::create : open_mode::read_write;
    return detail::sqlite_status_of(SQLITE_CANTOPEN, [&] {
      if ((flags & SQLITE_OPEN_MAIN_DB) != 0) {
        ::new (place) file(files_->open(path, how), databases_);
        return;
      }
      file* const database = file::from(sqlite3_database_file_object(path));
      how.caching = io_mode::buffered;
      if (database == nullptr) how.writes = write_mode::through;
      if (database != nullptr) how.permissions = database->permissions();
      ::new (place) file(files_->open(path, how), database, creates);
    });
  }

  Cache* files_;
  std::string name_;
  io_mode caching_;
  sqlite3_vfs* stock_;
  sqlite3_vfs vfs_{};
  detail::sqlite_databases databases_;
};

}  // namespace arcline
