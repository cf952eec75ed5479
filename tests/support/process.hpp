#pragma once

// What Linux tells of this process's threads, files and memory.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace arcline::test {

/// The rest of the line that begins with `key`, in a file such as /proc/self/status.
inline std::string field_of(const std::filesystem::path& file, std::string_view key) {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with(key)) return line.substr(line.find_first_not_of(" \t", key.size()));
  }
  return {};
}

/// The two-letter flags of the mapping that holds an address.
inline std::string mapping_flags_at(const void* address) {
  const auto sought = reinterpret_cast<std::uintptr_t>(address);
  std::ifstream in("/proc/self/smaps");
  bool is_inside = false;
  for (std::string line; std::getline(in, line);) {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    if (std::istringstream(line) >> std::hex >> start >> dash >> end && dash == '-') {
      is_inside = start <= sought && sought < end;
    }
    if (is_inside && line.starts_with("VmFlags:")) return line;
  }
  return {};
}

inline std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// The status file of each thread that the library has started.
inline std::vector<std::filesystem::path> library_threads() {
  std::vector<std::filesystem::path> found;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const std::filesystem::path status = task.path() / "status";
    if (field_of(status, "Name:").starts_with("arcline-")) found.push_back(status);
  }
  return found;
}

}  // namespace arcline::test
