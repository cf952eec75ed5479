#include "replay/bytes.hpp"

#include <iconv.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <new>
#include <system_error>
#include <utility>

#include <arcline/platform/scope.hpp>

#include "replay/error.hpp"

namespace arcline::replay {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t chunk_size = std::size_t{64} << 10U;
constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
constexpr std::string_view utf16_little_mark = "\xff\xfe";
constexpr std::string_view utf16_big_mark = "\xfe\xff";

std::string last_error() { return std::generic_category().message(errno); }

class gzip_decoder : detail::immovable {
 public:
  explicit gzip_decoder(byte_stream input) : input_(std::move(input)) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&state_, gzip_wrapper + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~gzip_decoder() { inflateEnd(&state_); }

  std::size_t read(std::span<char> into) {
    state_.next_out = reinterpret_cast<Bytef*>(into.data());
    state_.avail_out = static_cast<uInt>(into.size());
    while (state_.avail_out == into.size()) {
      const std::string_view packed = input_.peek();
      if (packed.empty() && between_members_) break;
      state_.next_in = reinterpret_cast<const Bytef*>(packed.data());
      state_.avail_in = static_cast<uInt>(packed.size());
      const int status = inflate(&state_, Z_NO_FLUSH);
      input_.skip(packed.size() - state_.avail_in);
      if (status == Z_BUF_ERROR) throw trace_error("the gzip data is truncated");
      if (status != Z_OK && status != Z_STREAM_END) {
        throw trace_error(std::string("the gzip data is damaged: ") +
                          (state_.msg != nullptr ? state_.msg : zError(status)));
      }
      between_members_ = status == Z_STREAM_END;
      if (between_members_) inflateReset(&state_);
    }
    return into.size() - state_.avail_out;
  }

 private:
  byte_stream input_;
  z_stream state_{};
  bool between_members_ = false;
};

/// zstd's own limit on the window, 128 MiB, stays in force.
class zstd_decoder : detail::immovable {
 public:
  explicit zstd_decoder(byte_stream input) : input_(std::move(input)), state_(ZSTD_createDCtx()) {
    if (state_ == nullptr) throw std::bad_alloc();
  }
  ~zstd_decoder() { ZSTD_freeDCtx(state_); }

  std::size_t read(std::span<char> into) {
    ZSTD_outBuffer out{into.data(), into.size(), 0};
    while (out.pos == 0) {
      const std::string_view packed = input_.peek();
      if (packed.empty() && between_frames_) break;
      ZSTD_inBuffer in{packed.data(), packed.size(), 0};
      const std::size_t status = ZSTD_decompressStream(state_, &out, &in);
      input_.skip(in.pos);
      if (ZSTD_isError(status) != 0) {
        throw trace_error(std::string("the zstd data cannot be read: ") +
                          ZSTD_getErrorName(status));
      }
      between_frames_ = status == 0;
      if (packed.empty() && out.pos == 0 && !between_frames_) {
        throw trace_error("the zstd data is truncated");
      }
    }
    return out.pos;
  }

 private:
  byte_stream input_;
  ZSTD_DCtx* state_;
  bool between_frames_ = false;
};

class utf16_decoder : detail::immovable {
 public:
  explicit utf16_decoder(byte_stream input)
      : input_(std::move(input)), state_(iconv_open("UTF-8", "UTF-16")) {
    if (reinterpret_cast<std::intptr_t>(state_) == -1) {
      throw trace_error("cannot convert from UTF-16: " + last_error());
    }
  }
  ~utf16_decoder() { iconv_close(state_); }

  std::size_t read(std::span<char> into) {
    char* out = into.data();
    std::size_t room = into.size();
    while (room == into.size()) {
      // No character takes more than twice its UTF-16 bytes in UTF-8.
      std::string wide(input_.peek(4).substr(0, into.size() / 2));
      if (wide.empty()) break;
      char* in = wide.data();
      std::size_t left = wide.size();
      iconv(state_, &in, &left, &out, &room);
      if (left == wide.size()) throw trace_error("the UTF-16 text is damaged or truncated");
      input_.skip(wide.size() - left);
    }
    return into.size() - room;
  }

 private:
  byte_stream input_;
  iconv_t state_;
};

template <std::constructible_from<byte_stream> Decoder>
byte_stream through(byte_stream input) {
  return byte_stream([decoder = std::make_shared<Decoder>(std::move(input))](std::span<char> into) {
    return decoder->read(into);
  });
}

}  // namespace

std::string_view byte_stream::peek(std::size_t wanted) {
  while (window_.size() - start_ < wanted && !ended_) {
    window_.erase(0, std::exchange(start_, 0));
    const std::size_t kept = window_.size();
    window_.resize(kept + chunk_size);
    const std::size_t added = read_(std::span(window_).subspan(kept));
    window_.resize(kept + added);
    ended_ = added == 0;
  }
  return std::string_view(window_).substr(start_);
}

byte_stream open_file(const std::string& path) {
  std::FILE* const opened = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (opened == nullptr) throw trace_error("cannot open: " + last_error());
  const std::shared_ptr<std::FILE> file(opened, [](std::FILE* done) {
    if (done != stdin) static_cast<void>(std::fclose(done));
  });
  return byte_stream([file](std::span<char> into) {
    const std::size_t got = std::fread(into.data(), 1, into.size(), file.get());
    if (std::ferror(file.get()) != 0) throw trace_error("cannot read: " + last_error());
    return got;
  });
}

byte_stream decompressed(byte_stream raw) {
  const std::string_view head = raw.peek(6);
  if (head.starts_with("\x1f\x8b\x08")) return through<gzip_decoder>(std::move(raw));
  // pzstd begins with a skippable frame.
  if (head.starts_with("\x28\xb5\x2f\xfd") || head.starts_with("\x50\x2a\x4d\x18")) {
    return through<zstd_decoder>(std::move(raw));
  }
  for (const auto& [mark, name] :
       {std::pair("\xfd\x37zXZ\0"sv, "xz"), std::pair("BZh91A"sv, "bzip2"),
        std::pair("PK\x03\x04"sv, "zip (or a workbook)")}) {
    if (head.starts_with(mark)) {
      throw trace_error(std::string("it is packed as ") + name +
                        "; only plain, gzip and zstd files are read");
    }
  }
  return raw;
}

byte_stream as_utf8(byte_stream text) {
  const std::string_view head = text.peek(utf8_mark.size());
  if (head.starts_with(utf16_little_mark) || head.starts_with(utf16_big_mark)) {
    return through<utf16_decoder>(std::move(text));
  }
  if (head.starts_with(utf8_mark)) text.skip(utf8_mark.size());
  return text;
}

}  // namespace arcline::replay
