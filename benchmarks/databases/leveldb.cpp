#include "databases/job.hpp"

#if defined(ARCLINE_WITH_LEVELDB)

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include <leveldb/cache.h>
#include <leveldb/db.h>
#include <leveldb/env.h>
#include <leveldb/filter_policy.h>

#include <arcline/leveldb_cache.hpp>

namespace arcline::bench {
namespace {

thread_local std::uint64_t leveldb_reads = 0;

class counted_file final : public leveldb::RandomAccessFile {
 public:
  explicit counted_file(leveldb::RandomAccessFile* real) : real_(real) {}

  leveldb::Status Read(std::uint64_t offset, std::size_t size, leveldb::Slice* result,
                       char* scratch) const override {
    ++leveldb_reads;
    return real_->Read(offset, size, result, scratch);
  }

 private:
  std::unique_ptr<leveldb::RandomAccessFile> real_;
};

struct counting_env final : leveldb::EnvWrapper {
  counting_env() : EnvWrapper(leveldb::Env::Default()) {}

  leveldb::Status NewRandomAccessFile(const std::string& name,
                                      leveldb::RandomAccessFile** file) override {
    leveldb::Status status = target()->NewRandomAccessFile(name, file);
    if (status.ok()) *file = new counted_file(*file);
    return status;
  }
};

figures through_leveldb(const database_job& job, const point_reads& reads,
                        std::unique_ptr<leveldb::Cache> blocks) {
  const std::filesystem::path path = job.folder / "leveldb";
  const std::unique_ptr<const leveldb::FilterPolicy> filter(leveldb::NewBloomFilterPolicy(10));
  counting_env files;
  leveldb::Options options;
  options.create_if_missing = !std::filesystem::exists(path);
  options.env = &files;
  options.filter_policy = filter.get();
  options.block_cache = blocks.get();
  leveldb::DB* opened = nullptr;
  insist_on(leveldb::DB::Open(options, path, &opened));
  const std::unique_ptr<leveldb::DB> database(opened);
  if (options.create_if_missing) {
    load_rows(*database, job.rows);
    database->CompactRange(nullptr, nullptr);
  }
  return measure_reads(*database, job, reads, [] { return leveldb_reads; });
}

}  // namespace

void add_leveldb_trials(const database_job& job) {
  for (const point_reads* const reads : {&job.skewed, &job.uniform}) {
    const std::string name = reads == &job.skewed ? "leveldb/skewed/" : "leveldb/uniform/";
    add_experiment(name + "arcline", [&job, reads] {
      return through_leveldb(job, *reads, std::make_unique<leveldb_cache<>>(job.capacity()));
    });
    add_experiment(name + "lru", [&job, reads] {
      return through_leveldb(job, *reads,
                             std::unique_ptr<leveldb::Cache>(leveldb::NewLRUCache(job.capacity())));
    });
  }
}

}  // namespace arcline::bench

#else

void arcline::bench::add_leveldb_trials(const database_job& /*job*/) {}

#endif
