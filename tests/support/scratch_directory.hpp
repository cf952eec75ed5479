#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>

namespace arcline::test {

/// Beside the test program, since the temporary directory may not allow direct I/O.
class scratch_directory {
 public:
  scratch_directory() { std::filesystem::create_directories(path); }
  scratch_directory(const scratch_directory&) = delete;
  scratch_directory& operator=(const scratch_directory&) = delete;
  ~scratch_directory() { std::filesystem::remove_all(path); }

  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe").parent_path() /
                                     ("scratch-" + std::to_string(getpid()));
};

}  // namespace arcline::test
