#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include <arcline/vdev_queue.hpp>

namespace arcline::bench {

/// A file full of data, beside the benchmark program. It has no name, so nothing is left behind.
class scratch_file {
 public:
  static constexpr std::uint64_t size = std::uint64_t{512} << 20U;

  scratch_file();

  /// Opens it, from this process or a child.
  [[nodiscard]] std::filesystem::path path() const;

 private:
  std::shared_ptr<disk_file> file_;
};

/// Made once each, on first use.
const scratch_file& file_to_read();
const scratch_file& file_to_flood();

}  // namespace arcline::bench
