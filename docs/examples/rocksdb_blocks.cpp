// Gives RocksDB our cache for its blocks. Link it with -lrocksdb.

#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include <rocksdb/db.h>
#include <rocksdb/table.h>

#include <arcline/rocksdb_cache.hpp>

int main() {
  const auto blocks = std::make_shared<arcline::rocksdb_cache<>>(64 << 20);
  rocksdb::BlockBasedTableOptions tables;
  tables.block_cache = blocks;

  rocksdb::Options options;
  options.create_if_missing = true;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> opened;
#else
  rocksdb::DB* opened = nullptr;
#endif
  if (const auto status = rocksdb::DB::Open(options, "example-rocksdb", &opened); !status.ok()) {
    std::cerr << status.ToString() << '\n';
    return 1;
  }
  {
    const std::unique_ptr<rocksdb::DB> database(std::move(opened));  // NOLINT(*-move-const-arg)
    std::string value;
    database->Put({}, "greeting", "hello");
    database->Flush({});
    database->Get({}, "greeting", &value);
    const auto hits = blocks->stats().hits;
    database->Get({}, "greeting", &value);
    std::cout << value << (blocks->stats().hits > hits ? ", from the cache\n" : ", from a file\n");
  }
  rocksdb::DestroyDB("example-rocksdb", options);
}
