#pragma once

// What a cache tells of its second level. See docs/l2.md.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <system_error>

#include <arcline/platform/metric.hpp>

namespace arcline {

/// What a cache found in its L2 file.
enum class l2_start : std::uint8_t {
  empty,        ///< There was nothing to keep.
  after_close,  ///< What the last cache left when it was destroyed.
  after_crash,  ///< What had reached it when the last cache's process or machine stopped.
  discarded,    ///< Data that it could not use, and has dropped.
};

struct l2_status {
  l2_start start = l2_start::empty;
  std::uint64_t restored = 0;  ///< Records that it started with.
  std::uint64_t damaged = 0;   ///< Parts of the index that it found damaged, and dropped.
  std::error_code error{};     ///< The device's latest.
  bool is_dropped = false;     ///< The device is no longer used.
  std::string message{};       ///< All this, with the reasons, in sentences for a log.
};

/// Counts are exact and never reset.
struct l2_stats {
  std::uint64_t l2_hits = 0;  ///< These two are of the lookups that RAM could not serve.
  std::uint64_t l2_misses = 0;
  std::uint64_t l2_entries = 0;
  std::uint64_t l2_size = 0;      ///< The bytes of those records, rounded up by less than 1%.
  std::uint64_t l2_capacity = 0;  ///< The bytes of the file that can hold records and their index.
  std::size_t l2_hdr_size = 0;    ///< The memory of its index.
  std::uint64_t l2_feeds = 0;     ///< Passes of the feed, even those that sent nothing.
  std::uint64_t l2_read_bytes = 0;  ///< These two count the bytes of values.
  std::uint64_t l2_write_bytes = 0;
  std::uint64_t l2_writes_sent = 0;  ///< These three count batches.
  std::uint64_t l2_writes_done = 0;  ///< With those that failed.
  std::uint64_t l2_writes_error = 0;
  std::uint64_t l2_reinserted = 0;     ///< Records that were in use, and so were written again.
  std::uint64_t l2_evict_reading = 0;  ///< Reads whose place was reused under them.
  std::uint64_t l2_cksum_bad = 0;      ///< Reads that gave damaged bytes.
  std::uint64_t l2_io_error = 0;       ///< Reads that failed, or were short.
  bool l2_dropped = false;             ///< The device has failed, and is no longer used.
};

namespace detail {

/// It has the fields of `l2_stats`.
template <class Stats>
concept has_l2_stats = std::same_as<decltype(Stats::l2_dropped), bool>;

/// Under ZFS's names, where it has one for the same thing.
template <has_l2_stats Stats>
auto l2_metrics(const Stats& s) noexcept {
  using enum metric::kind;
  return std::to_array<metric>({
      {counter, "l2_hits", s.l2_hits, "Loads served by L2."},
      {counter, "l2_misses", s.l2_misses, "Loads that L2 did not serve."},
      {gauge, "l2_size", s.l2_size, "Bytes held on L2."},
      {gauge, "l2_capacity", s.l2_capacity, "The most that L2 can hold."},
      {gauge, "l2_hdr_size", s.l2_hdr_size, "The memory of L2's index."},
      {counter, "l2_feeds", s.l2_feeds, "Passes of the feed."},
      {counter, "l2_read_bytes", s.l2_read_bytes, "Read from L2."},
      {counter, "l2_write_bytes", s.l2_write_bytes, "Written to L2."},
      {counter, "l2_writes_sent", s.l2_writes_sent, "Batches sent to L2."},
      {counter, "l2_writes_done", s.l2_writes_done, "Batches that have ended, well or not."},
      {counter, "l2_writes_error", s.l2_writes_error, "Batches that failed."},
      {counter, "l2_evict_reading", s.l2_evict_reading, "L2 reads that the ring overtook."},
      {counter, "l2_cksum_bad", s.l2_cksum_bad, "L2 reads that gave damaged bytes."},
      {counter, "l2_io_error", s.l2_io_error, "L2 reads that failed."},
      {gauge, "l2_dropped", s.l2_dropped ? 1U : 0U, "1 if the L2 device has been given up."},
      {gauge, "l2_entries", s.l2_entries, "Records on L2."},
      {counter, "l2_reinserted", s.l2_reinserted, "Records in use that were written again."},
  });
}

}  // namespace detail
}  // namespace arcline
