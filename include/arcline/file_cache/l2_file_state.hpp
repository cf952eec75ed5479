#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>

#include <arcline/platform/file_status.hpp>
#include <arcline/platform/open_watcher.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// What L2 knows of one file. It lasts as long as the file's blocks in RAM, since those may be
/// written to L2 after the file has been closed. `l2_manifests` has the protocol.
struct l2_file_state {
  [[nodiscard]] guard<std::mutex> lock() noexcept { return {mutex, "files.manifest"}; }

  /// In the keys of its blocks; 0 once no more are to be written. Seq_cst, as is the count: the
  /// feed counts a block, appends it and then looks at the number again.
  std::atomic<std::uint64_t> number{0};
  std::atomic<std::uint64_t> blocks_sent{0};  ///< No fewer than L2 has under that number.

  // The rest is for a persistent L2. These two are set before the file is shared.
  std::string manifest_key;  ///< Empty if nothing would tell the file after a restart.
  std::uint64_t manifest_hash = 0;
  int watch = open_watcher::none;  ///< Changed only at a first opening and a last close.

  std::mutex mutex;  ///< For what follows.
  /// As the file was after the cache's last change. Empty once somebody else has made one.
  std::optional<file_stamp> stamp;
  bool is_clean = false;          ///< A manifest may vouch for that stamp.
  bool has_had_manifest = false;  ///< Since one was last erased durably.
  bool has_own_changes = false;   ///< Since the last checkpoint.
  std::error_code
      sync_failure;  ///< A checkpoint's. The kernel tells only once, so a close reports it.
  std::size_t changes_under_way = 0;
  std::uint64_t changes_ended = 0;
};

}  // namespace arcline::detail
