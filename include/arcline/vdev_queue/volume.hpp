#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

#include <arcline/block_arena/slab.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/vdev_queue.hpp>

namespace arcline::detail {

/// Its files are opened by path.
template <class Device>
concept path_device = storage_device<Device> && std::same_as<typename Device::file, disk_file>;

/// Whether whole blocks, in the arena's buffers, are aligned for the file.
constexpr bool suits_blocks(const file_traits& traits, std::size_t block_size) noexcept {
  return traits.offset_alignment <= block_size && traits.memory_alignment <= block_size &&
         traits.memory_alignment <= most_block_alignment;
}

[[noreturn]] inline void refuse_block_size(std::size_t block_size, const std::string& name) {
  raise_for_path(errno_code(EINVAL),
                 "block_size " + std::to_string(block_size) + " is too small for direct I/O on",
                 name);
}

/// For a file that is buffered, and not yet shared.
inline void set_caching_for_blocks(disk_file& opened, io_mode caching, std::size_t block_size) {
  set_caching(opened, caching);
  if (suits_blocks(opened.traits(), block_size)) return;
  if (caching == io_mode::direct) refuse_block_size(block_size, opened.path().native());
  make_buffered(opened);
}

[[noreturn]] inline void refuse_read_only(const std::string& name) {
  raise_for_path(io_errc::read_only, "cannot change", name);
}

struct write_order {
  std::uint64_t offset;
  std::span<const std::byte> bytes;
};

/// One disk: a device, borrowed or its own, and the queue in front of it.
template <storage_device Device, complete_policy Policy>
class volume : immovable {
  // These come first, since the public members use them.
  std::unique_ptr<Device> own_;
  vdev_options options_;

 public:
  using device_type = Device;
  using policy_type = Policy;
  using queue_type = vdev_queue<Device, Policy>;
  using file_pointer = std::shared_ptr<typename Device::file>;
  using ticket = typename vdev_queue<Device, Policy>::ticket;

  static constexpr bool is_stepped = stepped_device<Device>;

  volume(Device* borrowed, const vdev_options& options)
      : own_(borrowed != nullptr ? nullptr : make_device()),
        options_(with_budget(options)),
        device(borrowed != nullptr ? *borrowed : *own_),
        queue(device, options_) {}

  [[nodiscard]] const vdev_options& options() const noexcept { return options_; }
  [[nodiscard]] write_throttle& throttle() const noexcept {
    return budget_access::throttle(*options_.dirty);
  }

  /// On the device's own clock, if it has one.
  [[nodiscard]] io_time now() const noexcept {
    if constexpr (is_stepped) {
      return device.now();
    } else {
      return std::chrono::steady_clock::now();
    }
  }

  /// In turn with the queue's own writers. False for no delay.
  bool delay_writer(std::chrono::nanoseconds delay) noexcept {
    if (delay.count() != 0) std::this_thread::sleep_until(throttle().turn_after(now(), delay));
    return delay.count() != 0;
  }

  /// How many of these, which are in order, the queue would merge with the first.
  [[nodiscard]] std::size_t first_request_of(std::span<const write_order> orders) const noexcept {
    const auto end_of = [](const write_order& each) { return each.offset + each.bytes.size(); };
    std::size_t count = 1;
    while (count < std::min(orders.size(), max_merged_jobs) &&
           orders[count].offset == end_of(orders[count - 1]) &&
           end_of(orders[count]) - orders.front().offset <= options_.merge_limit) {
      ++count;
    }
    return count;
  }

  /// Moves a device that does not move by itself. False if nothing happened.
  bool step() noexcept {
    if constexpr (is_stepped) {
      return device.step();
    } else {
      return false;
    }
  }

  /// Unlike the queue's, these never throw: `done` is told of a lack of memory.
  ticket submit_read(const file_pointer& from, std::uint64_t offset, std::span<std::byte> into,
                     io_class kind, io_callback auto done) noexcept {
    ticket named;
    if (!succeeds([&] { named = queue.submit_read({from, offset}, into, kind, done); })) {
      done(out_of_memory());
    }
    return named;
  }

  void submit_write(const file_pointer& to, write_order order, io_class kind,
                    io_callback auto done) noexcept {
    if (!succeeds([&] { queue.submit_write({to, order.offset}, order.bytes, kind, done); })) {
      done(out_of_memory());
    }
  }

  /// Sends them together, waits for them all, and gives the first error. Each one's own goes to
  /// `errors`, unless that is empty.
  std::error_code write_all(const file_pointer& to, std::span<const write_order> orders,
                            io_class kind, std::span<std::error_code> errors = {}) noexcept {
    if (orders.empty()) return {};
    first_error failure;
    std::atomic<std::size_t> pending = orders.size();
    completion finished;
    const auto count = [&](std::size_t number, io_result result) {
      if (!errors.empty()) errors[number] = result.error;
      if (result.error) failure.note(result.error);
      // Each callback releases its use of these locals, and the last acquires them all.
      if (pending.fetch_sub(1, std::memory_order_acq_rel) == 1) finished.signal();
    };
    queue.submit_together(
        [&] {
          for (std::size_t number = 0; number < orders.size(); ++number) {
            submit_write(to, orders[number], kind,
                         [&count, number](io_result result) { count(number, result); });
          }
        },
        submitter::waits);
    if constexpr (is_stepped) {
      step_until([&] { return finished.is_signalled(); }, [&] { return step(); });
    }
    finished.wait();
    return failure.get();
  }

  /// Groups of read-ahead that have not ended. Relaxed: it only steers.
  std::atomic<std::size_t> read_ahead_groups{0};
  Device& device;
  queue_type queue;

 private:
  static io_result out_of_memory() noexcept { return {0, errno_code(ENOMEM)}; }

  static vdev_options with_budget(vdev_options options) {
    if (!options.dirty) options.dirty = std::make_shared<dirty_budget>();
    return options;
  }

  static std::unique_ptr<Device> make_device() {
    if constexpr (std::default_initializable<Device>) {
      return std::make_unique<Device>();
    } else {
      raise(std::invalid_argument("arcline: devices lacks one that has no default constructor"));
    }
  }
};

template <class Volume>
concept some_volume = storage_device<typename Volume::device_type>;

}  // namespace arcline::detail
