#include "databases/job.hpp"

#if defined(ARCLINE_WITH_ROCKSDB)

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/perf_context.h>
#include <rocksdb/table.h>

#include <arcline/rocksdb_cache.hpp>

namespace arcline::bench {
namespace {

using cache_maker = std::shared_ptr<rocksdb::Cache> (*)(std::size_t capacity);

// RocksDB's own are not charged for their bookkeeping, since ours is not.

template <int HighPriorityPercent>
std::shared_ptr<rocksdb::Cache> rocksdb_lru_blocks(std::size_t capacity) {
  rocksdb::LRUCacheOptions options;
  options.capacity = capacity;
  options.high_pri_pool_ratio = HighPriorityPercent / 100.0;
  options.metadata_charge_policy = rocksdb::kDontChargeCacheMetadata;
  return rocksdb::NewLRUCache(options);
}

std::shared_ptr<rocksdb::Cache> hyper_clock_blocks(std::size_t capacity) {
  rocksdb::HyperClockCacheOptions options(capacity, rocksdb::BlockBasedTableOptions().block_size);
  options.metadata_charge_policy = rocksdb::kDontChargeCacheMetadata;
  return options.MakeSharedCache();
}

std::shared_ptr<rocksdb::Cache> our_blocks(std::size_t capacity) {
  return std::make_shared<rocksdb_cache<>>(capacity);
}

struct rocksdb_work {
  const char* name;
  const point_reads* reads;
  /// Index and filter blocks are then partitioned, and share the cache at high priority.
  bool caches_metadata = false;
  std::size_t capacity_factor = 1;
};

figures through_rocksdb(const database_job& job, const rocksdb_work& work, cache_maker make) {
  const std::filesystem::path path =
      job.folder / (work.caches_metadata ? "partitioned" : "rocksdb");
  rocksdb::BlockBasedTableOptions tables;
  tables.block_cache = make(work.capacity_factor * job.capacity());
  tables.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  if (work.caches_metadata) {
    tables.cache_index_and_filter_blocks = true;
    tables.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
    tables.partition_filters = true;
  }
  rocksdb::Options options;
  options.create_if_missing = !std::filesystem::exists(path);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> database;
  insist_on(rocksdb::DB::Open(options, path, &database));
#else
  rocksdb::DB* opened = nullptr;
  insist_on(rocksdb::DB::Open(options, path, &opened));
  const std::unique_ptr<rocksdb::DB> database(opened);
#endif
  if (options.create_if_missing) {
    load_rows(*database, job.rows);
    insist_on(database->CompactRange({}, nullptr, nullptr));
  }
  return measure_reads(*database, job, *work.reads, [] {
    rocksdb::SetPerfLevel(rocksdb::kEnableCount);
    return rocksdb::get_perf_context()->block_read_count;
  });
}

}  // namespace

void add_rocksdb_trials(const database_job& job) {
  for (const rocksdb_work& work :
       {rocksdb_work{"skewed", &job.skewed}, rocksdb_work{"uniform", &job.uniform},
        rocksdb_work{"moving", &job.moving, true},
        rocksdb_work{"moving_x4", &job.moving, true, 4}}) {
    const auto add = [&](const char* cache, cache_maker make) {
      add_experiment(std::string("rocksdb/") + work.name + '/' + cache,
                     [&job, work, make] { return through_rocksdb(job, work, make); });
    };
    add("arcline", our_blocks);
    add("lru", rocksdb_lru_blocks<0>);            // What 7.8 makes if it is given no cache.
    add("midpoint_lru", rocksdb_lru_blocks<50>);  // What `NewLRUCache` makes.
    add("hyper_clock", hyper_clock_blocks);
  }
}

}  // namespace arcline::bench

#else

void arcline::bench::add_rocksdb_trials(const database_job& /*job*/) {}

#endif
