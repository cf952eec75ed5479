#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace arcline::replay {

/// A stream of bytes with a window to look ahead in, so that a pipe can be sniffed too.
class byte_stream {
 public:
  /// Fills the start of a buffer, and says how much; 0 at the end.
  using source = std::function<std::size_t(std::span<char>)>;

  explicit byte_stream(source read) : read_(std::move(read)) {}

  /// At least `wanted` bytes, or all that are left. Valid until the next call.
  std::string_view peek(std::size_t wanted = 1);
  void skip(std::size_t count) { start_ += count; }

 private:
  source read_;
  std::string window_;
  std::size_t start_ = 0;
  bool ended_ = false;
};

/// A file, or standard input for "-".
byte_stream::source open_file(const std::string& path);

/// Undoes gzip, bzip2, xz, zstd or lz4, if that is what it is.
byte_stream decompressed(byte_stream raw);

/// Drops a byte order mark, and turns UTF-16 into UTF-8.
byte_stream as_utf8(byte_stream text);

}  // namespace arcline::replay
