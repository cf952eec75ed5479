// A trace is read or refused with a `trace_error`, and alike however its bytes arrive.

#include <algorithm>
#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <zstd.h>

#include "fuzz/fuzzer.hpp"
#include "replay/error.hpp"
#include "replay/trace.hpp"

namespace arcline::test {
namespace {

struct outcome {
  bool operator==(const outcome&) const = default;

  std::vector<replay::request> requests;
  bool is_refused = false;
};

/// One short line may stand for a million requests.
struct enough : std::exception {};

outcome read(std::string_view bytes, std::size_t piece, const replay::trace_options& options) {
  const auto source = [&](std::span<char> into) {
    const std::size_t count = bytes.copy(into.data(), std::min(into.size(), piece));
    bytes.remove_prefix(count);
    return count;
  };
  outcome result;
  const auto accept = [&](replay::request next) {
    result.requests.push_back(next);
    if (result.requests.size() == 1'000) throw enough();
  };
  try {
    read_trace(replay::byte_stream(source), options, {accept, [](const std::string&) {}});
  } catch (const replay::trace_error& error) {
    insist(*error.what() != '\0');
    return {.requests = {}, .is_refused = true};
  } catch (const enough&) {
    return result;
  }
  return result;
}

replay::trace_options options_from(unsigned char choices) {
  replay::trace_options options{.format = static_cast<replay::trace_format>(choices % 8 % 5)};
  options.sizes = (choices & 8U) != 0;
  options.text_keys = (choices & 16U) != 0;
  if ((choices & 32U) != 0) options.key_column = "2";
  if ((choices & 64U) != 0) options.delimiter = ' ';
  if ((choices & 128U) != 0) options.header = true;
  return options;
}

std::string packed(std::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1));
  return frame;
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.empty()) return;
  const replay::trace_options options = options_from(static_cast<unsigned char>(input.front()));
  input.remove_prefix(1);
  const outcome whole = read(input, input.size(), options);
  // A damaged archive may yield enough requests before its fault shows, or not.
  const bool may_be_packed = input.starts_with("\x1f\x8b") || input.starts_with("\x28\xb5") ||
                             input.find("\x2a\x4d\x18") == 1;
  const outcome trickled = read(input, 3, options);
  if (may_be_packed) return;
  insist(whole == trickled);
  // Other kinds of archive are refused by their marks, which packing hides.
  insist(whole.is_refused || whole == read(packed(input), 64, options));
}

}  // namespace arcline::test
