// A trace is read or refused with a `trace_error`, and alike however its bytes arrive.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/fuzzer.hpp"
#include "replay/error.hpp"
#include "replay/packing.hpp"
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

replay::trace_options options_from(unsigned char choices, unsigned char more) {
  constexpr unsigned formats = static_cast<unsigned>(replay::trace_format::binary64) + 1;
  replay::trace_options options{.format =
                                    static_cast<replay::trace_format>(choices % 16U % formats)};
  options.text_keys = (choices & 16U) != 0;
  if ((choices & 32U) != 0) options.key_column = (more & 1U) != 0 ? "1,2" : "2";
  if ((choices & 64U) != 0) options.delimiter = ' ';
  if ((choices & 128U) != 0) options.header = true;
  options.sizes = (more & 2U) != 0;
  options.skips_bad_rows = (more & 4U) != 0;
  if ((more & 8U) != 0) options.lifetime = std::chrono::seconds(1);
  if ((more & 16U) != 0) options.operation_column = "op";
  if ((more & 32U) != 0) options.count_column = "2";
  if ((more & 64U) != 0) options.offset_column = "1";
  if ((more & 128U) != 0) options.lifetime_column = "2";
  return options;
}

/// Those of gzip, zstd, xz, bzip2 and lz4.
bool has_mark_of_compression(std::string_view bytes) {
  constexpr std::array marks{"\x1f\x8b", "\x28\xb5", "\xfd\x37", "BZh", "\x04\x22", "\x02\x21"};
  return bytes.find("\x2a\x4d\x18") == 1 ||
         std::ranges::any_of(marks, [&](const char* each) { return bytes.starts_with(each); });
}

}  // namespace

void fuzz(std::string_view input) {
  if (input.size() < 2) return;
  const replay::trace_options options =
      options_from(static_cast<unsigned char>(input[0]), static_cast<unsigned char>(input[1]));
  input.remove_prefix(2);
  const outcome whole = read(input, input.size(), options);
  const outcome trickled = read(input, 3, options);
  // A damaged archive may yield enough requests before its fault shows, or not.
  if (has_mark_of_compression(input)) return;
  insist(whole == trickled);
  insist(whole.is_refused || whole == read(replay::packed(input, "zstd"), 64, options));
}

}  // namespace arcline::test
