#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>

#include "support/audit.hpp"
#include "support/threads.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {

using bytes = std::vector<std::byte>;

/// The capacity for this many blocks, if nothing else is charged to it.
constexpr std::size_t room_for(std::size_t blocks) {
  return blocks * (block + detail::block_overhead);
}

inline bytes filled(std::size_t size, int value) {
  bytes made(size, static_cast<std::byte>(value));
  return made;
}

template <class File>
bytes read_from(const File& file, std::uint64_t offset, std::size_t size,
                file_read_options how = {}) {
  bytes got(size);
  got.resize(file.read(offset, got, how));
  return got;
}

/// These two go past the cache.
inline void save(const std::filesystem::path& path, std::span<const std::byte> contents) {
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(contents.data()), std::ssize(contents));
}

inline bytes load(const std::filesystem::path& path) {
  bytes contents(std::filesystem::file_size(path));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(contents.data()), std::ssize(contents));
  return contents;
}

/// Until then, the cache could not tell a later change by the file's times.
inline void await_stamp(const std::filesystem::path& path) {
  const auto file = disk_file::open(path);
  yield_until([&] {
    return detail::status_of(file->descriptor()).value_or(detail::file_status{}).stamp.has_value();
  });
}

/// Matches a call that throws this error, with all these words.
template <class... Words>
auto fails_with(std::errc cause, const Words&... words) {
  using ::testing::AllOf, ::testing::HasSubstr, ::testing::Property;
  return ::testing::Throws<std::system_error>(
      AllOf(Property(&std::system_error::code, std::make_error_condition(cause)),
            Property(&std::system_error::what, HasSubstr(words))...));
}

/// Checks a quiet cache with no pins: its lists, its budget, and that no buffer has gone astray.
template <class Files>
::testing::AssertionResult is_sound(Files& files) {
  auto& core = inside::core(files);
  files.reclaim();
  const file_cache_stats stats = files.stats();
  const std::size_t buffers = core.store.arena.stats().blocks_in_use;
  if (buffers != stats.entries + core.fetches.prefetched() + core.store.dirty()) {
    return ::testing::AssertionFailure()
           << buffers << " buffers, for " << stats.entries << " blocks, "
           << core.fetches.prefetched() << " prefetched and " << core.store.dirty() << " dirty";
  }
  if (stats.weight > stats.capacity) {
    return ::testing::AssertionFailure()
           << "weight " << stats.weight << " is over " << stats.capacity;
  }
  return is_consistent(core.store.blocks);
}

}  // namespace arcline::test
