#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <arcline/file_cache/blocks.hpp>

namespace arcline::detail {

/// A batch of one call's blocks, of which the first was not in RAM.
struct demand {
  block_range blocks;
  std::uint64_t call_end = 0;  ///< The block after the call's last.
  bool begins_call = true;
  std::uint64_t first_unforeseen = no_block;  ///< The first that the caller had to fetch itself.
};

/// Finds the sequential readers of one file, and says what to read ahead of them. It sees only
/// misses, so that a hit writes nothing. It has no lock, clock or device.
class stream_table {
 public:
  static constexpr std::size_t max_streams = 32;

  /// Gives the blocks to fetch now, which reach at most `most` past the demand.
  block_range follow(const demand& read, std::uint64_t most, std::uint64_t batch) noexcept {
    ++clock_;
    auto* const found = std::ranges::find_if(streams_, [&](const stream& each) {
      return each.length != 0 && each.next <= read.blocks.first + 1 &&
             read.blocks.first <= each.ahead;
    });
    if (found == streams_.end()) {
      *std::ranges::min_element(streams_, {}, &stream::kept_until) = {.next = read.blocks.end,
                                                                      .ahead = read.blocks.end,
                                                                      .length = read.blocks.size(),
                                                                      .kept_until = clock_};
      return {};
    }
    if (read.blocks.end <= found->next) return {};
    const block_range wanted = advance(*found, read, most, batch);
    // A random miss must not push out a stream that has proved itself.
    found->kept_until = clock_ + (found->length >= least_length ? 8 * max_streams : 0);
    return wanted;
  }

 private:
  /// Two neighbours in a row are often chance.
  static constexpr std::uint64_t least_length = 3;

  struct stream {
    std::uint64_t next = 0;    ///< After the last demand.
    std::uint64_t ahead = 0;   ///< After the last read-ahead, or else `next`.
    std::uint64_t length = 0;  ///< Blocks demanded so far.
    std::uint64_t ceiling = no_block;
    std::uint64_t kept_until = 0;
    bool spans_calls = false;  ///< One long call is no sign of another.
  };

  static block_range advance(stream& reader, const demand& read, std::uint64_t most,
                             std::uint64_t batch) noexcept {
    // Hits leave gaps, but so would a stranger. Such a step is followed, and earns nothing.
    const bool skipped = read.blocks.first > reader.next;
    if (!skipped) reader.length += read.blocks.end - reader.next;
    reader.spans_calls |= read.begins_call;
    if (block_range{reader.next, reader.ahead}.has(read.first_unforeseen)) {
      // Its read-ahead was dropped for others', so there is room for less.
      reader.ceiling = (std::min({2 * reader.length, reader.ceiling, most}) + 1) / 2;
      reader.ahead = 0;
    }
    reader.next = read.blocks.end;
    reader.ahead = std::max(reader.ahead, reader.next);
    if (skipped || reader.length < least_length) return {};

    const std::uint64_t window = std::min({2 * reader.length, reader.ceiling, most});
    const std::uint64_t horizon = reader.spans_calls ? no_block : read.call_end;
    const block_range wanted{reader.ahead, std::min(reader.next + window, horizon)};
    // It waits until there is room for a long request.
    if (wanted.empty() || (wanted.end != horizon && wanted.size() < std::min(window / 2, batch))) {
      return {};
    }
    reader.ahead = wanted.end;
    if (reader.ceiling < most) ++reader.ceiling;
    return wanted;
  }

  std::array<stream, max_streams> streams_{};
  std::uint64_t clock_ = 0;
};

}  // namespace arcline::detail
