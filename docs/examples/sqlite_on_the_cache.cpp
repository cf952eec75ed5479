// SQLite with its files on a file cache. Link with -lsqlite3.

#include <sqlite3.h>

#include <filesystem>
#include <iostream>

#include <arcline/sqlite_vfs.hpp>

int main() {
  arcline::file_cache<> files({.capacity = 256 << 20});
  const arcline::sqlite_vfs vfs(files, "arcline");

  const auto print = [](void* /*context*/, int /*columns*/, char** values, char** /*names*/) {
    std::cout << values[0] << '\n';
    return 0;
  };
  sqlite3* database = nullptr;
  int status = sqlite3_open_v2("example.db", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                               vfs.name());
  if (status == SQLITE_OK)
    status = sqlite3_exec(database, "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
  if (status == SQLITE_OK) {
    status = sqlite3_exec(database,
                          "CREATE TABLE greetings (text);"
                          "INSERT INTO greetings VALUES ('hello, from the cache');"
                          "SELECT text FROM greetings",
                          print, nullptr, nullptr);
  }
  if (status != SQLITE_OK) std::cerr << sqlite3_errmsg(database) << '\n';

  sqlite3_close(database);  // Before the VFS goes.
  std::filesystem::remove("example.db");
  return status == SQLITE_OK ? 0 : 1;
}
