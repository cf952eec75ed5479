#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <string>

namespace arcline::detail {

struct small_file {
  enum state : unsigned char { missing, unreadable, read };

  state status = missing;
  std::string text;
};

/// Reads to the end, since the files of /proc report a size of 0. One that is longer than
/// `max_size` is unreadable.
inline small_file read_small_file(const std::string& path, std::size_t max_size) {
  const auto close = [](std::FILE* open) { static_cast<void>(std::fclose(open)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "re"), close);
  if (!file) {
    return {errno == ENOENT || errno == ENOTDIR ? small_file::missing : small_file::unreadable, {}};
  }
  small_file whole{small_file::read, {}};
  std::array<char, 4096> piece;
  while (std::feof(file.get()) == 0) {
    whole.text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
    if (std::ferror(file.get()) != 0 || whole.text.size() > max_size) {
      return {small_file::unreadable, {}};
    }
  }
  return whole;
}

}  // namespace arcline::detail
