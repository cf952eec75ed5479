#pragma once

// The shared suite sees each policy's structures through these interfaces, so that it is
// compiled once and only a thin adapter is compiled for every policy.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <system_error>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/buffer_pool/options.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/vdev_queue/io.hpp>

#include "support/history.hpp"

namespace arcline::test {

/// Points at the value, and owns the handle. Null for an empty handle.
using any_handle = std::shared_ptr<const record>;

class any_cache {
 public:
  virtual ~any_cache() = default;

  virtual any_handle get(int key) = 0;
  virtual any_handle peek(int key) = 0;
  virtual any_handle put(record value) = 0;
  virtual any_handle get_or_load(int key, const std::function<record(int)>& loader) = 0;
  virtual bool erase(int key) = 0;
  virtual std::size_t erase_if(const std::function<bool(int)>& doomed) = 0;
  virtual void clear() = 0;
  virtual void flush() = 0;
  virtual void reclaim() = 0;
  virtual void set_capacity(std::size_t capacity) = 0;
  virtual std::size_t size() = 0;
  virtual cache_stats stats() = 0;
  virtual ::testing::AssertionResult audit() = 0;
};

/// A multilist over elements that are numbered from 0.
class any_multilist {
 public:
  virtual ~any_multilist() = default;

  virtual void insert(std::size_t element) = 0;
  virtual bool remove(std::size_t element) = 0;
  virtual bool requeue_an_old_one() = 0;
  virtual std::vector<std::size_t> contents() = 0;
};

/// Points at a block's first byte, and owns its handle.
using any_block = std::shared_ptr<std::byte>;

/// A buffer pool and a block arena.
class any_memory {
 public:
  virtual ~any_memory() = default;

  virtual any_block acquire() = 0;
  virtual std::size_t buffers_in_use() = 0;
  virtual any_block allocate() = 0;
  virtual void trim() = 0;
  virtual std::size_t resident_bytes() = 0;
};

/// A queue over a device that finishes each request at once.
class any_queue {
 public:
  virtual ~any_queue() = default;

  virtual void submit(io_class kind, std::uint64_t offset, std::function<void(io_result)> done) = 0;
  virtual std::error_code sync() = 0;
};

struct subject {
  std::string name;
  std::function<std::unique_ptr<any_cache>(cache_options<int, record>)> make_cache;
  std::function<std::unique_ptr<any_multilist>(std::size_t elements)> make_multilist;
  std::function<std::unique_ptr<any_memory>(const pool_options&)> make_memory;
  std::function<std::unique_ptr<any_queue>()> make_queue;

  friend std::ostream& operator<<(std::ostream& out, const subject& shown) {
    return out << shown.name;
  }
};

/// Filled before `main` by each build of instances.cpp.
inline std::vector<subject>& subjects() {
  static std::vector<subject> all;
  return all;
}

}  // namespace arcline::test
