// Gives LevelDB our cache for its blocks. Link it with -lleveldb.

#include <iostream>
#include <memory>
#include <string>

#include <leveldb/db.h>

#include <arcline/leveldb_cache.hpp>

int main() {
  arcline::leveldb_cache blocks(64 << 20);  // It must outlive the database.
  leveldb::Options options;
  options.block_cache = &blocks;

  options.create_if_missing = true;
  leveldb::DB* opened = nullptr;
  if (const auto status = leveldb::DB::Open(options, "example-leveldb", &opened); !status.ok()) {
    std::cerr << status.ToString() << '\n';
    return 1;
  }
  {
    const std::unique_ptr<leveldb::DB> database(opened);
    std::string value;
    database->Put({}, "greeting", "hello");
    database->Put({}, "padding", std::string(1'000, ' '));  // Only compressed blocks are cached.
    database->CompactRange(nullptr, nullptr);
    database->Get({}, "greeting", &value);
    const auto hits = blocks.stats().hits;
    database->Get({}, "greeting", &value);
    std::cout << value << (blocks.stats().hits > hits ? ", from the cache\n" : ", from a file\n");
  }
  leveldb::DestroyDB("example-leveldb", options);
}
