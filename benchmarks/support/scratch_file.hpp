#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>

#include <arcline/platform/cpu.hpp>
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

  /// Throws unless the bytes begin as a file does at that offset.
  static void check_start(std::span<const std::byte> bytes, std::uint64_t offset) {
    std::uint64_t first = 0;
    std::memcpy(&first, bytes.data(), sizeof first);
    if (first != word_at(offset)) throw std::runtime_error("a read gave wrong bytes");
  }

  /// A multiple of `length` in a file of the usual size.
  static std::uint64_t random_offset(std::size_t length) noexcept {
    return detail::thread_random() % (usual_size / length) * length;
  }

  /// Opens it, from this process or a child.
  [[nodiscard]] std::filesystem::path path() const;

 private:
  std::shared_ptr<disk_file> file_;
};

/// One `pread`. Throws if it fails or is short.
void read_whole(int descriptor, std::uint64_t offset, std::span<std::byte> into);

/// Made once each, on first use.
const scratch_file& file_to_read();
const scratch_file& file_to_flood();

}  // namespace arcline::bench
