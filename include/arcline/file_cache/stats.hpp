#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <arcline/cache/stats.hpp>
#include <arcline/l2_store/status.hpp>
#include <arcline/platform/metric.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline {

/// Hits, misses, loads and entries count blocks, and weights are bytes. `weight` is all that is
/// charged to the capacity.
struct file_cache_stats : cache_stats {
  std::size_t open_files = 0;
  std::uint64_t read_bytes = 0;   ///< From the files themselves.
  std::uint64_t write_bytes = 0;  ///< To them, with what fills out sectors.
  std::uint64_t write_errors = 0;

  std::uint64_t prefetches = 0;       ///< Loads that were read-ahead.
  std::uint64_t prefetch_hits = 0;    ///< Misses that found their block read ahead, or on its way.
  std::uint64_t prefetch_wasted = 0;  ///< Blocks read ahead, and dropped unread.
  std::size_t prefetch_size = 0;      ///< The weight of those that await a reader.

  std::uint64_t l2_hits = 0;      ///< Loads that it served, read-ahead included.
  std::uint64_t l2_misses = 0;    ///< Loads that went to the file, with those that tried L2 first.
  std::uint64_t l2_size = 0;      ///< Bytes of blocks on L2.
  std::uint64_t l2_capacity = 0;  ///< The most that it can hold, or that can be indexed.
  std::size_t l2_hdr_size = 0;    ///< The memory of its index.
  std::uint64_t l2_feeds = 0;     ///< Passes of the feed, even those that sent nothing.
  std::uint64_t l2_read_bytes = 0;
  std::uint64_t l2_write_bytes = 0;
  std::uint64_t l2_writes_sent = 0;  ///< These three count batches.
  std::uint64_t l2_writes_done = 0;  ///< With those that failed.
  std::uint64_t l2_writes_error = 0;
  std::uint64_t l2_evict_reading = 0;  ///< Reads whose place was reused under them.
  std::uint64_t l2_cksum_bad = 0;      ///< Reads that gave damaged bytes.
  std::uint64_t l2_io_error = 0;       ///< Reads that failed, or were short.
  bool l2_dropped = false;  ///< The device failed again and again, and is no longer used.

  std::size_t dirty_size = 0;       ///< The weight of the blocks that have yet to be written back.
  std::uint64_t write_delays = 0;   ///< Writes that were slowed, because many blocks were dirty.
  std::uint64_t write_stalls = 0;   ///< Writes that met the limit, and so wrote blocks back.
  std::uint64_t dirty_dropped = 0;  ///< Blocks that a file's last close could not write.

  std::uint64_t l2_entries = 0;     ///< Records on L2: blocks, and one for each file that it keeps.
  std::uint64_t l2_reinserted = 0;  ///< Those that were in use, and so were written again.
};

namespace detail {

enum class file_event : std::uint8_t {
  revisit_hit,
  miss,
  load,
  load_error,
  read_byte,
  write_byte,
  write_error,
  prefetch,
  prefetch_hit,
  prefetch_wasted,
  write_delay,
  write_stall,
  dirty_dropped,
  count,
};

using file_counters = striped_counters<file_event>;

inline void describe(const file_counters& counters, file_cache_stats& stats) noexcept {
  using enum file_event;
  stats.hits += counters.total(revisit_hit);
  stats.misses = counters.total(miss);
  stats.loads = counters.total(load);
  stats.load_errors = counters.total(load_error);
  stats.read_bytes = counters.total(read_byte);
  stats.write_bytes = counters.total(write_byte);
  stats.write_errors = counters.total(write_error);
  stats.prefetches = counters.total(prefetch);
  stats.prefetch_hits = counters.total(prefetch_hit);
  stats.prefetch_wasted = counters.total(prefetch_wasted);
  stats.write_delays = counters.total(write_delay);
  stats.write_stalls = counters.total(write_stall);
  stats.dirty_dropped = counters.total(dirty_dropped);
}

/// A cache's metrics, and then those of the files and of L2.
template <>
struct metrics_of<file_cache_stats> {
  static constexpr std::string_view subject = "file_cache";

  static std::vector<metric> list(const file_cache_stats& s) {
    using enum metric::kind;
    std::vector<metric> all{
        {gauge, "open_files", s.open_files, "Files that are open."},
        {counter, "read_bytes", s.read_bytes, "Read from the files."},
        {counter, "write_bytes", s.write_bytes, "Written to the files."},
        {counter, "write_errors", s.write_errors, "Writes that failed."},
        {counter, "prefetches", s.prefetches, "Blocks read ahead."},
        {counter, "prefetch_hits", s.prefetch_hits, "Misses that found their block read ahead."},
        {counter, "prefetch_wasted", s.prefetch_wasted, "Blocks read ahead and dropped unread."},
        {gauge, "prefetch_size", s.prefetch_size, "The weight of blocks that await a reader."},
        {gauge, "dirty_size", s.dirty_size, "The weight of blocks not yet written back."},
        {counter, "write_delays", s.write_delays, "Writes that were slowed."},
        {counter, "write_stalls", s.write_stalls, "Writes that met the limit on dirty blocks."},
        {counter, "dirty_dropped", s.dirty_dropped, "Blocks that a last close could not write."},
    };
    const auto of_cache = metrics_of<cache_stats>::list(s);
    all.insert(all.begin(), of_cache.begin(), of_cache.end());
    const auto of_l2 = l2_metrics(s);
    all.insert(all.end(), of_l2.begin(), of_l2.end());
    return all;
  }
};

}  // namespace detail
}  // namespace arcline
