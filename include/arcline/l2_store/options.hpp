#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

#include <arcline/l2_store/format.hpp>
#include <arcline/vdev_queue/disk_file.hpp>

namespace arcline::detail {

inline constexpr std::size_t l2_least_persistent_size = std::size_t{64} << 10U;

struct l2_options {
  std::filesystem::path path;  ///< Empty for the default file of a borrowed device.
  std::uint64_t size = 0;
  std::uint64_t write_rate = 0;
  io_mode caching = io_mode::direct_if_possible;
  bool is_persistent = false;
  /// What the keys and values are. A file that was written under another description is emptied.
  std::string contents;
  std::size_t usual_record_size = 0;
  std::size_t index_limit = 0;  ///< In bytes of memory.
};

/// Freeing a segment drops all that it holds, and takes a pass over the whole index. So there are
/// from 16 to 64, unless those would be too large for the format, or hold too few records to fill.
inline l2_format::layout layout_for(const l2_options& options, std::uint32_t page) noexcept {
  using namespace l2_format;
  const std::uint64_t size = options.size;
  const std::uint64_t record = options.usual_record_size;
  std::uint64_t count = std::clamp<std::uint64_t>(size / (2 * max_record_size), 16, 64);
  count = std::min(count,
                   std::max(size / (16 * record), std::min<std::uint64_t>(size / (4 * record), 4)));
  count = std::clamp<std::uint64_t>(count, 1, max_segments);
  count = std::max(count, std::min<std::uint64_t>(size / max_segment_size, max_segments));

  layout chosen{0, static_cast<std::uint32_t>(count), page};
  const std::uint64_t room = size - std::min(size, chosen.start_of(0));
  chosen.segment_size = std::min(round_down(room / count, page), max_segment_size);
  return chosen;
}

}  // namespace arcline::detail
