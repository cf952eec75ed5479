#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "replay/error.hpp"
#include "replay/formats.hpp"

namespace arcline::replay {
namespace {

constexpr std::size_t oracle_record_bytes = 24;

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t at = bytes.size(); at-- > 0;) {
    value = (value << 8U) | static_cast<unsigned char>(bytes[at]);
  }
  return value;
}

void for_each_record(byte_stream& stream, std::size_t size,
                     std::invocable<std::string_view> auto visit) {
  std::uint64_t number = 1;
  try {
    for (std::string_view record; !(record = stream.peek(size)).empty(); ++number) {
      if (record.size() < size) {
        throw trace_error("truncated after " + std::to_string(record.size()) + " of its " +
                          std::to_string(size) + " bytes");
      }
      visit(record.substr(0, size));
      stream.skip(size);
    }
  } catch (const trace_error& error) {
    throw trace_error("record " + std::to_string(number) + ": " + error.what());
  }
}

}  // namespace

/// A record ends with the number of the key's next request, or a mark for "never". The top bytes
/// of that are 0 or 0xff, which no text has.
bool looks_like_oracle_trace(byte_stream& stream) {
  constexpr std::size_t sample_records = 64;
  const std::string_view head = stream.peek(sample_records * oracle_record_bytes);
  const std::size_t records = std::min(head.size() / oracle_record_bytes, sample_records);
  for (std::size_t at = 0; at < records; ++at) {
    const auto next =
        static_cast<std::int64_t>(little_endian(head.substr((at * oracle_record_bytes) + 16, 8)));
    const bool never = next == -1 || next == std::numeric_limits<std::int64_t>::max();
    // Small keys of eight bytes would pass, but for this: the next request comes later.
    if (!never && (std::cmp_less_equal(next, at) || next >= std::int64_t{1} << 40U)) return false;
  }
  return records > 0;
}

void read_oracle_trace(byte_stream& stream, request_stream& out) {
  for_each_record(stream, oracle_record_bytes, [&](std::string_view record) {
    if (out.options.lifetime) {
      const std::chrono::duration<long double> unit =
          out.options.time_unit.value_or(std::chrono::seconds(1));
      if (!out.set_time(static_cast<long double>(little_endian(record.substr(0, 4))) *
                        unit.count())) {
        throw trace_error("its time is over 100 years from the first");
      }
    }
    out.send({little_endian(record.substr(4, 8)),
              out.options.sizes ? little_endian(record.substr(12, 4)) : 1});
  });
}

/// The order of a key's bytes does not matter, since keys are only compared.
void read_binary_keys(byte_stream& stream, std::size_t key_bytes, request_stream& out) {
  for_each_record(stream, key_bytes, [&](std::string_view key) { out.send({little_endian(key)}); });
}

}  // namespace arcline::replay
