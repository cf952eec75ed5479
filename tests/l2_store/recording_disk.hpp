#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <system_error>
#include <tuple>
#include <vector>

#include <arcline/vdev_queue.hpp>

#include "support/dice.hpp"
#include "support/gated_disk.hpp"

namespace arcline::test {

/// How a run ends.
enum class crash : std::uint8_t {
  kill,       ///< Every write that was made stays.
  power_cut,  ///< Those since the last sync are lost.
  torn_cut,   ///< Each of their sectors stays or is lost, by chance.
};

/// A disk that remembers what was done to its default file, so that a test can stop at any command.
class recording_disk : public gated_disk {
 public:
  using gated_disk::gated_disk;

  void start(device_request& request) noexcept {
    if (request.direction == io_direction::write) {
      std::vector<std::byte> all;
      for (const iovec& each : request.buffers) {
        const auto* const first = static_cast<const std::byte*>(each.iov_base);
        all.insert(all.end(), first, first + each.iov_len);
      }
      note({disk_operation::write, request.offset, std::move(all)});
    }
    gated_disk::start(request);
  }

  std::error_code sync(file& written) noexcept {
    note({disk_operation::sync, 0, {}});
    return gated_disk::sync(written);
  }

  std::error_code truncate(file& changed, std::uint64_t size) noexcept {
    note({disk_operation::truncate, size, {}});
    return gated_disk::truncate(changed, size);
  }

  /// Writes, syncs and truncations.
  [[nodiscard]] std::size_t commands() {
    const std::lock_guard lock(mutex_);
    return commands_.size();
  }

  /// Gives a new disk the first `count` commands, and then the crash.
  void replay(std::size_t count, crash kind, recording_disk& onto) {
    const std::vector<command> all = first_commands(count);
    const auto unsynced =
        std::ranges::find(all.rbegin(), all.rend(), disk_operation::sync, &command::operation)
            .base();
    dice random(static_cast<int>(count) + (1000 * seed));
    file& target = *onto.default_file();
    {
      vdev_queue<recording_disk> queue(onto);
      for (auto each = all.begin(); each != all.end(); ++each) {
        if (each->operation == disk_operation::sync) std::ignore = onto.sync(target);
        if (each->operation == disk_operation::truncate)
          std::ignore = onto.truncate(target, each->offset);
        if (kind == crash::torn_cut && each >= unsynced) {
          write_some_sectors(queue, *each, random);
        } else {
          queue.write(each->offset, each->bytes);
        }
      }
    }
    if (kind == crash::torn_cut) std::ignore = onto.sync(target);
    if (kind == crash::power_cut) onto.cut_power();
    onto.reopen(target);
  }

  std::function<void()> after_command;
  int seed = 0;  ///< For `crash::torn_cut`.

 private:
  struct command {
    disk_operation operation;
    std::uint64_t offset;
    std::vector<std::byte> bytes;
  };

  /// A copy, so that no thread holds the mutexes of two disks.
  std::vector<command> first_commands(std::size_t count) {
    const std::lock_guard lock(mutex_);
    const auto first = std::span(commands_).first(count);
    return {first.begin(), first.end()};
  }

  void note(command next) {
    {
      const std::lock_guard lock(mutex_);
      commands_.push_back(std::move(next));
    }
    if (after_command) after_command();
  }

  /// The first sector stays if the file is new: a file system would not show it otherwise.
  template <io_device Device>
  static void write_some_sectors(vdev_queue<Device>& queue, const command& whole, dice& random) {
    constexpr std::size_t sector = 512;
    const int odds = random.below(3);  // None of them, half, or all.
    std::uint64_t offset = whole.offset;
    for (std::span<const std::byte> rest = whole.bytes; !rest.empty();) {
      const std::size_t size = std::min<std::size_t>(rest.size(), sector - (offset % sector));
      const bool is_header = offset == 0 && whole.bytes.size() > sector;
      if (is_header || random.below(2) < odds) queue.write(offset, rest.first(size));
      offset += size;
      rest = rest.subspan(size);
    }
  }

  std::mutex mutex_;
  std::vector<command> commands_;
};

}  // namespace arcline::test
