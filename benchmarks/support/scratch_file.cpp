#include "support/scratch_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace arcline::bench {

scratch_file::scratch_file(std::uint64_t size) {
  const std::filesystem::path name = std::filesystem::read_symlink("/proc/self/exe").parent_path() /
                                     ("scratch-" + std::to_string(getpid()));
  file_ = disk_file::open(name, open_mode::create);
  std::filesystem::remove(name);

  file_device disk(path(), open_mode::read_write);
  vdev_queue queue(disk);
  std::vector<std::uint64_t> noise(std::size_t{1} << 17U);
  const auto bytes = std::as_bytes(std::span(noise));
  for (std::uint64_t offset = 0; offset < size; offset += bytes.size()) {
    std::ranges::generate(noise,
                          [at = offset]() mutable { return word_at(std::exchange(at, at + 8)); });
    queue.write(offset, bytes);
  }
  if (const std::error_code error = queue.sync()) throw std::system_error(error, name);
}

std::filesystem::path scratch_file::path() const {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_->descriptor());
}

void read_whole(int descriptor, std::uint64_t offset, std::span<std::byte> into) {
  if (pread(descriptor, into.data(), into.size(), static_cast<off_t>(offset)) != std::ssize(into)) {
    throw std::runtime_error("a read of a scratch file failed");
  }
}

const scratch_file& file_to_read() {
  static const scratch_file made;
  return made;
}

const scratch_file& file_to_flood() {
  static const scratch_file made;
  return made;
}

}  // namespace arcline::bench
