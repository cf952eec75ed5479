#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include <arcline/platform/mix.hpp>
#include <arcline/vdev_queue.hpp>

namespace arcline::bench {

/// A file full of data, beside the benchmark program. It has no name, so nothing is left behind.
class scratch_file {
 public:
  static constexpr std::uint64_t usual_size = std::uint64_t{512} << 20U;

  /// A whole number of MiB, which may be none.
  explicit scratch_file(std::uint64_t size = usual_size);

  /// What every file holds in the 8 bytes at an offset that is a multiple of 8.
  static constexpr std::uint64_t word_at(std::uint64_t offset) noexcept {
    return detail::mix(offset + 1);
  }

  /// Opens it, from this process or a child.
  [[nodiscard]] std::filesystem::path path() const;

 private:
  std::shared_ptr<disk_file> file_;
};

/// Made once each, on first use.
const scratch_file& file_to_read();
const scratch_file& file_to_flood();

}  // namespace arcline::bench
