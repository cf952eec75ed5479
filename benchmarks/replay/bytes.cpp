#include "replay/bytes.hpp"

#include <archive.h>
#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <system_error>
#include <utility>

#include <arcline/platform/scope.hpp>

#include "replay/error.hpp"

namespace arcline::replay {
namespace {

constexpr std::size_t chunk_size = std::size_t{64} << 10U;
constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
constexpr std::string_view utf16_little_mark = "\xff\xfe";
constexpr std::string_view utf16_big_mark = "\xfe\xff";

std::string last_error() { return std::generic_category().message(errno); }

class decompressor : detail::immovable {
 public:
  explicit decompressor(byte_stream input) : input_(std::move(input)) {
    if (!state_) throw std::bad_alloc();
    // Not all filters: some would take text for an encoding. The archives
    // are known only so that they can be refused.
    for (const auto enable :
         {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
          archive_read_support_filter_zstd, archive_read_support_filter_lz4,
          archive_read_support_format_raw, archive_read_support_format_empty,
          archive_read_support_format_tar, archive_read_support_format_zip_streamable}) {
      enable(state_.get());
    }
    // Its own gzip filter does not verify the checksum, and would replay a damaged file.
    archive_read_support_filter_program_signature(state_.get(), "gzip -d", "\x1f\x8b\x08", 3);
    if (archive_read_open(state_.get(), this, nullptr, &supply, nullptr) != ARCHIVE_OK) fail();
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(state_.get(), &entry);
    const int format = archive_format(state_.get()) & ARCHIVE_FORMAT_BASE_MASK;
    if (format == ARCHIVE_FORMAT_ZIP)
      throw trace_error("it is a zip archive or a workbook; extract the trace, or save it as CSV");
    if (format == ARCHIVE_FORMAT_TAR)
      throw trace_error("it is a tar archive; extract the trace, or pipe it in with tar -xO");
    is_empty_ = status == ARCHIVE_EOF;
    if (status != ARCHIVE_OK && !is_empty_) fail();
  }

  std::size_t read(std::span<char> into) {
    const la_ssize_t got =
        is_empty_ ? 0 : archive_read_data(state_.get(), into.data(), into.size());
    if (got < 0) fail();
    if (got == 0 &&
        (archive_filter_bytes(state_.get(), -1) < supplied_ || !input_.peek().empty())) {
      throw trace_error("other bytes follow the compressed data");
    }
    return static_cast<std::size_t>(got);
  }

 private:
  static la_ssize_t supply(archive* /*state*/, void* owner, const void** bytes) noexcept {
    auto& self = *static_cast<decompressor*>(owner);
    try {
      const std::string_view next = self.input_.peek();
      self.input_.skip(next.size());
      self.supplied_ += static_cast<la_int64_t>(next.size());
      *bytes = next.data();
      return static_cast<la_ssize_t>(next.size());
    } catch (...) {
      self.input_error_ = std::current_exception();
      return -1;
    }
  }

  [[noreturn]] void fail() const {
    if (input_error_) std::rethrow_exception(input_error_);
    const char* const cause = archive_error_string(state_.get());
    throw trace_error("the compressed data is damaged or truncated" +
                      (cause == nullptr ? "" : " (" + printable(cause) + ')'));
  }

  byte_stream input_;
  std::exception_ptr input_error_;
  la_int64_t supplied_ = 0;
  bool is_empty_ = false;
  std::unique_ptr<archive, decltype(&archive_read_free)> state_{archive_read_new(),
                                                                archive_read_free};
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

byte_stream::source open_file(const std::string& path) {
  std::FILE* const opened = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (opened == nullptr) throw trace_error("cannot open: " + last_error());
  const std::shared_ptr<std::FILE> file(opened, [](std::FILE* done) {
    if (done != stdin) static_cast<void>(std::fclose(done));
  });
  return [file](std::span<char> into) {
    const std::size_t got = std::fread(into.data(), 1, into.size(), file.get());
    if (std::ferror(file.get()) != 0) throw trace_error("cannot read: " + last_error());
    return got;
  };
}

byte_stream decompressed(byte_stream raw) { return through<decompressor>(std::move(raw)); }

byte_stream as_utf8(byte_stream text) {
  const std::string_view head = text.peek(utf8_mark.size());
  if (head.starts_with(utf16_little_mark) || head.starts_with(utf16_big_mark)) {
    return through<utf16_decoder>(std::move(text));
  }
  if (head.starts_with(utf8_mark)) text.skip(utf8_mark.size());
  return text;
}

}  // namespace arcline::replay
