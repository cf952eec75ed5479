#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <arcline/file_cache/blocks.hpp>

namespace arcline::detail {

/// A batch of one call's blocks, of which the first was not in RAM.
struct demand {
  block_range blocks;
  std::uint64_t call_end = 0;  ///< The block after the call's last.
  bool begins_call = true;
  std::uint64_t first_unforeseen = no_block;  ///< The first that the caller had to fetch itself.
  std::uint64_t file_end = no_block;
};

/// Finds the sequential readers of one file, in either direction, and says what to read ahead of
/// them. It sees only misses, so that a hit writes nothing; cached blocks between two misses are
/// taken to have been hits. It has no lock, clock or device.
///
/// A reader may always have a fifth of what it has read ahead of it. More it borrows from the
/// file's credit, and repays by reading it. So where readers often stop early, the credit runs out.
class stream_table {
 public:
  static constexpr std::size_t max_streams = 32;

  /// Gives the blocks to fetch now, which reach at most `most` past the demand.
  block_range follow(const demand& read, std::uint64_t most, std::uint64_t batch,
                     std::predicate<std::uint64_t> auto is_cached) noexcept {
    ++clock_;
    earn_credit(read.blocks.size(), most);
    for (const bool is_backward : {false, true}) {
      if (is_backward && !read.begins_call) break;
      const demand seen = is_backward ? reversed(read) : read;
      const match found = find(
          seen, is_backward, max_gap_batches * batch,
          [&](std::uint64_t block) { return is_cached(is_backward ? mirror - 1 - block : block); });
      if (found.reader == nullptr) continue;
      if (seen.blocks.end <= found.reader->next) return {};
      const block_range wanted = advance(*found.reader, seen, found.has_skipped, most, batch);
      // A random miss must not push out a stream that has proved itself.
      found.reader->kept_until =
          clock_ + (found.reader->missed >= least_missed ? 8 * max_streams : 0);
      return is_backward && !wanted.empty() ? reversed(wanted) : wanted;
    }
    *std::ranges::min_element(streams_, {}, &stream::kept_until) = {.next = read.blocks.end,
                                                                    .ahead = read.blocks.end,
                                                                    .length = read.blocks.size(),
                                                                    .missed = read.blocks.size(),
                                                                    .kept_until = clock_};
    return {};
  }

 private:
  /// Two neighbours in a row are often chance.
  static constexpr std::uint64_t least_missed = 3;
  /// How far past its read-ahead a reader may have come by hits, and how many of those are checked.
  static constexpr std::uint64_t max_gap_batches = 4;
  static constexpr std::uint64_t max_hits_checked = 32;
  /// The credit that is lost comes back by a block for so many that are demanded.
  static constexpr std::uint64_t blocks_per_credit = 32;
  static constexpr std::uint64_t blocks_per_free_one = 5;
  /// A backward reader counts its blocks down from here, and so looks like a forward one.
  static constexpr std::uint64_t mirror = std::uint64_t{1} << 62U;

  struct stream {
    std::uint64_t next = 0;    ///< After the last demand.
    std::uint64_t ahead = 0;   ///< After the last read-ahead, or else `next`.
    std::uint64_t length = 0;  ///< Blocks read so far.
    std::uint64_t missed = 0;  ///< Those of them that were demands.
    std::uint64_t borrowed = 0;
    std::uint64_t ceiling = no_block;
    std::uint64_t kept_until = 0;
    bool is_backward = false;
    bool has_direction = false;
    bool spans_calls = false;  ///< One long call is no sign of another.
  };

  struct match {
    stream* reader = nullptr;
    bool has_skipped = false;  ///< Blocks that are not cached. It may be a stranger.
  };

  static block_range reversed(block_range blocks) noexcept {
    return {mirror - blocks.end, mirror - blocks.first};
  }

  static demand reversed(const demand& read) noexcept {
    const bool is_foreseen = read.first_unforeseen == no_block;
    return {.blocks = reversed(read.blocks),
            .first_unforeseen = is_foreseen ? no_block : mirror - 1 - read.first_unforeseen,
            .file_end = mirror};
  }

  /// A stream of one demand may go either way, and is turned if this is the way back.
  match find(const demand& read, bool is_backward, std::uint64_t max_gap,
             std::predicate<std::uint64_t> auto is_cached) noexcept {
    const std::uint64_t first = read.blocks.first;
    std::optional<std::uint64_t> hits;
    for (stream& each : streams_) {
      if (each.length == 0 || (each.has_direction && each.is_backward != is_backward)) continue;
      const bool turns = is_backward && !each.has_direction;
      const std::uint64_t next = turns ? mirror - (each.next - each.length) : each.next;
      const std::uint64_t ahead = turns ? next : each.ahead;
      if (next > first + 1 || first > ahead + max_gap || (turns && read.blocks.end <= next))
        continue;
      if (first > next && !hits) hits = hits_before(first, is_cached);
      const bool has_skipped = first > next && hits < std::min(first - next, max_hits_checked);
      if (has_skipped && first > ahead) continue;
      each.next = next;
      each.ahead = ahead;
      each.is_backward = is_backward;
      return {&each, has_skipped};
    }
    return {};
  }

  static std::uint64_t hits_before(std::uint64_t block,
                                   std::predicate<std::uint64_t> auto is_cached) noexcept {
    std::uint64_t hits = 0;
    while (hits < std::min(block, max_hits_checked) && is_cached(block - hits - 1)) ++hits;
    return hits;
  }

  block_range advance(stream& reader, const demand& read, bool has_skipped, std::uint64_t most,
                      std::uint64_t batch) noexcept {
    // A stranger's step is followed, and earns nothing.
    if (!has_skipped) {
      reader.length += read.blocks.end - reader.next;
      reader.missed += read.blocks.end - std::max(reader.next, read.blocks.first);
    }
    reader.has_direction = true;
    reader.spans_calls |= read.begins_call;
    if (block_range{reader.next, reader.ahead}.has(read.first_unforeseen)) {
      // Its read-ahead was dropped for others', so there is room for less.
      reader.ceiling = (std::min({2 * reader.length, reader.ceiling, most}) + 1) / 2;
      reader.ahead = 0;
    }
    reader.next = read.blocks.end;
    reader.ahead = std::max(reader.ahead, reader.next);
    if (has_skipped || reader.missed < least_missed) return {};

    const std::uint64_t afforded =
        (reader.length / blocks_per_free_one) + reader.borrowed + credit_;
    const std::uint64_t window = std::min({2 * reader.length, reader.ceiling, most, afforded});
    const std::uint64_t horizon = reader.spans_calls ? read.file_end : read.call_end;
    block_range wanted{reader.ahead, std::min(reader.next + window, horizon)};
    // It waits until there is room for a long request.
    if (wanted.empty() || (wanted.end != horizon && wanted.size() < std::min(window / 2, batch))) {
      wanted = {};
    } else {
      reader.ahead = wanted.end;
      if (reader.ceiling < most) ++reader.ceiling;
    }
    settle_credit(reader);
    return wanted;
  }

  void settle_credit(stream& reader) noexcept {
    const std::uint64_t unread = reader.ahead - reader.next;
    credit_ += reader.borrowed;
    reader.borrowed =
        std::min(credit_, unread - std::min(unread, reader.length / blocks_per_free_one));
    credit_ -= reader.borrowed;
  }

  void earn_credit(std::uint64_t blocks, std::uint64_t most) noexcept {
    unrewarded_ += blocks;
    if (credit_ < most) credit_ += unrewarded_ / blocks_per_credit;
    unrewarded_ %= blocks_per_credit;
  }

  std::array<stream, max_streams> streams_{};
  std::uint64_t clock_ = 0;
  std::uint64_t credit_ = 48;  ///< In blocks.
  std::uint64_t unrewarded_ = 0;
};

}  // namespace arcline::detail
