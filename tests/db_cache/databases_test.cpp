// Real databases on the adapters: threads write, compact, read and iterate, and check every value.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <leveldb/db.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_buffer_manager.h>

#include <arcline/leveldb_cache.hpp>
#include <arcline/rocksdb_cache.hpp>

#include "support/dice.hpp"
#include "support/scratch_directory.hpp"
#include "support/sizes.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

/// Half of the rows belong to each of two writers, who raise their versions a round at a time.
template <class Database, class Iterator>
class database_workout {
 public:
  explicit database_workout(Database& database) : database_(&database) {}

  void run() {
    for (int row = 0; row < rows; ++row) write(row, 0);
    compact();
    std::atomic<int> writers = 2;
    on_threads(6, [&](int thread) {
      if (thread < 2) {
        for (int version = 1; version <= last_version; ++version) {
          for (int row = thread; row < rows; row += 2) write(row, version);
          compact();
        }
        --writers;
        return;
      }
      dice random(thread);
      do {
        thread < 4 ? read_some(random) : scan();
      } while (writers > 0 && !::testing::Test::HasFailure());
    });
    scan();
  }

 private:
  static constexpr int rows = 4'000;
  static constexpr int last_version = 3;

  static std::string key_of(int row) { return std::to_string(1'000'000 + row); }

  /// LevelDB does not cache a block that compression has not shrunk.
  static std::string value_of(int row, int version) {
    return std::to_string(version) + key_of(row) +
           std::string(200, static_cast<char>('a' + ((row + version) % 26)));
  }

  void compact() {
    if constexpr (requires { database_->CompactRange(nullptr, nullptr); }) {
      database_->CompactRange(nullptr, nullptr);
    } else {
      EXPECT_TRUE(database_->CompactRange({}, nullptr, nullptr).ok());
    }
  }

  std::atomic<int>& version_of(int row) { return versions_[static_cast<std::size_t>(row)]; }

  void write(int row, int version) {
    ASSERT_TRUE(database_->Put({}, key_of(row), value_of(row, version)).ok());
    version_of(row) = version;
  }

  /// It may be one newer than the last that was written, if that write is under way.
  void check(int row, int oldest, const std::string& value) {
    const int version = value.at(0) - '0';
    ASSERT_EQ(value, value_of(row, std::clamp(version, oldest, version_of(row) + 1)));
  }

  void read_some(dice& random) {
    for (int step = 0; step < 500; ++step) {
      const int row = random.below(1 + random.below(rows));
      const int oldest = version_of(row);
      std::string value;
      ASSERT_TRUE(database_->Get({}, key_of(row), &value).ok());
      check(row, oldest, value);
    }
  }

  void scan() {
    const std::vector<int> oldest(versions_.begin(), versions_.end());
    const std::unique_ptr<Iterator> cursor(database_->NewIterator({}));
    int row = 0;
    for (cursor->SeekToFirst(); cursor->Valid(); cursor->Next(), ++row) {
      ASSERT_EQ(cursor->key().ToString(), key_of(row));
      check(row, oldest.at(static_cast<std::size_t>(row)), cursor->value().ToString());
    }
    EXPECT_TRUE(cursor->status().ok());
    EXPECT_EQ(row, rows);
  }

  Database* database_;
  std::array<std::atomic<int>, rows> versions_{};
};

constexpr std::size_t few_blocks = 32 * kib;

/// With no room, with a few blocks, and with most of the data.
class Databases : public ::testing::TestWithParam<std::size_t> {
 protected:
  static void expect_it_was_used(const cache_stats& stats) {
    EXPECT_LE(stats.weight, GetParam());
    EXPECT_GT(GetParam() == 0 ? stats.rejections : std::min(stats.hits, stats.evictions), 0U);
  }

  scratch_directory scratch;
};
INSTANTIATE_TEST_SUITE_P(Capacity, Databases, ::testing::Values(0, few_blocks, 768 * kib));

TEST_P(Databases, LevelDbGivesEveryValue) {
  leveldb_cache blocks(GetParam());
  leveldb::Options options;
  options.create_if_missing = true;
  options.write_buffer_size = 64 * kib;
  options.block_cache = &blocks;
  leveldb::DB* opened = nullptr;
  ASSERT_TRUE(leveldb::DB::Open(options, scratch.path, &opened).ok());
  const std::unique_ptr<leveldb::DB> database(opened);
  database_workout<leveldb::DB, leveldb::Iterator>(*database).run();
  expect_it_was_used(blocks.stats());
}

std::unique_ptr<rocksdb::DB> open_rocksdb(const rocksdb::Options& options,
                                          const std::string& path) {
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> opened;
#else
  rocksdb::DB* opened = nullptr;
#endif
  EXPECT_EQ(rocksdb::DB::Open(options, path, &opened).ToString(), "OK");
  return std::unique_ptr<rocksdb::DB>(std::move(opened));  // NOLINT(*-move-const-arg)
}

/// It has RocksDB keep in the cache all that it can: indexes, filters, rows and reservations.
TEST_P(Databases, RocksDbGivesEveryValue) {
  const auto blocks = std::make_shared<rocksdb_cache<>>(GetParam());
  {
    rocksdb::BlockBasedTableOptions tables;
    tables.block_cache = blocks;
    tables.cache_index_and_filter_blocks = true;
    tables.pin_l0_filter_and_index_blocks_in_cache = true;
    tables.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
    tables.partition_filters = true;
    tables.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    rocksdb::Options options;
    options.create_if_missing = true;
    options.write_buffer_size = 256 * kib;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
    options.row_cache = std::make_shared<rocksdb_cache<>>(GetParam());
    if (GetParam() != few_blocks) {  // One reservation would take all of that.
      options.write_buffer_manager = std::make_shared<rocksdb::WriteBufferManager>(0, blocks);
    }
    const auto database = open_rocksdb(options, scratch.path);
    ASSERT_NE(database, nullptr);
    database_workout<rocksdb::DB, rocksdb::Iterator>(*database).run();
    std::string report;
    EXPECT_TRUE(database->GetProperty(rocksdb::DB::Properties::kBlockCacheEntryStats, &report));
    EXPECT_NE(report.find(blocks->Name()), std::string::npos);
  }
  expect_it_was_used(blocks->stats());
  EXPECT_EQ(blocks->GetPinnedUsage(), 0U);
}

}  // namespace
}  // namespace arcline::test
