#pragma once

#include <sqlite3.h>

#include <array>
#include <filesystem>
#include <memory>
#include <string>

#include <gtest/gtest.h>

#include <arcline/sqlite_vfs.hpp>

#include "support/scratch_directory.hpp"

namespace arcline::test {

inline constexpr std::array journal_modes{"delete", "truncate", "persist", "memory", "off", "wal"};

/// A null `vfs` is the stock layer.
class sqlite_connection {
 public:
  sqlite_connection(const std::filesystem::path& path, const char* vfs,
                    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE) {
    sqlite3* opened = nullptr;
    sqlite3_open_v2(path.c_str(), &opened, flags, vfs);
    database_.reset(opened);
  }

  /// The first column of the last row, or else "error: " and its message.
  std::string operator()(const std::string& sql) const {
    std::string answer;
    const auto keep = [](void* into, int /*columns*/, char** values, char** /*names*/) {
      *static_cast<std::string*>(into) = values[0] != nullptr ? values[0] : "";
      return 0;
    };
    const int status = sqlite3_exec(get(), sql.c_str(), keep, &answer, nullptr);
    return status == SQLITE_OK ? answer : std::string("error: ") + sqlite3_errmsg(get());
  }

  [[nodiscard]] sqlite3* get() const { return database_.get(); }

 private:
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, &sqlite3_close};
};

inline constexpr const char* database_locked = "error: database is locked";

class Sqlite : public ::testing::Test {
 protected:
  scratch_directory scratch;
  std::filesystem::path path = scratch.path / "database";
};

}  // namespace arcline::test
