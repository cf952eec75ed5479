#pragma once

// Each device behind one type, so that the suite is compiled once for each form.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include <arcline/uring_device.hpp>
#include <arcline/vdev_queue.hpp>

#include "vdev_queue/support.hpp"

namespace arcline::test {

struct device_kind {
  enum engine : std::uint8_t { threads, ring, refused_ring, simulation };

  const char* name;
  engine runs_on;
  io_mode caching;
};

inline constexpr std::array device_kinds{
    device_kind{"file_buffered", device_kind::threads, io_mode::buffered},
    device_kind{"file_direct", device_kind::threads, io_mode::direct_if_possible},
    device_kind{"uring_buffered", device_kind::ring, io_mode::buffered},
    device_kind{"uring_direct", device_kind::ring, io_mode::direct_if_possible},
    device_kind{"uring_fallback", device_kind::refused_ring, io_mode::buffered},
    device_kind{"simulated", device_kind::simulation, io_mode::direct}};

/// More than the kernel allows.
inline constexpr unsigned too_many_ring_entries = 1U << 20U;

class any_device {
 public:
  using file = device_file;

  any_device(const device_kind& kind, const std::filesystem::path& directory)
      : kind_(kind), directory_(directory) {
    const std::filesystem::path path = directory / "first";
    if (kind.runs_on == device_kind::simulation) {
      auto& disk =
          inner_.emplace<simulated_disk>(simulated_disk::options{.traits = {true, 512, 512}});
      stepper_ = std::jthread([&disk](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          if (!disk.step()) std::this_thread::yield();
        }
      });
    } else if (kind.runs_on == device_kind::threads) {
      inner_.emplace<file_device>(path, open_mode::create, file_device::options{kind.caching});
    } else {
      // A small ring, so that requests also wait their turn for it.
      const unsigned entries = kind.runs_on == device_kind::ring ? 8 : too_many_ring_entries;
      inner_.emplace<uring_device>(path, open_mode::create,
                                   uring_device::options{kind.caching, entries});
    }
  }

  [[nodiscard]] std::shared_ptr<file> default_file() const {
    return std::visit([](auto& disk) -> std::shared_ptr<file> { return disk.default_file(); },
                      inner_);
  }

  [[nodiscard]] std::shared_ptr<file> another_file() {
    if (auto* const disk = std::get_if<simulated_disk>(&inner_)) return disk->create_file();
    return disk_file::open(directory_ / "second", open_mode::create, kind_.caching);
  }

  /// From now on a transfer stops short of any block that has an errno, and fails if it begins at
  /// one; and it moves at most a block at a time.
  void inject(std::function<int(std::uint64_t)> error_at) { error_at_ = std::move(error_at); }

  /// Requests wait from now until `resume`, so that a backlog forms however fast the device is.
  void stall() { is_stalled_ = true; }

  void resume() {
    std::unique_lock lock(stall_mutex_);
    is_stalled_ = false;
    const std::vector<device_request*> waiting = std::exchange(stalled_, {});
    lock.unlock();
    for (device_request* const request : waiting) start(*request);
  }

  void start(device_request& request) noexcept {
    if (is_stalled_) {
      const std::lock_guard lock(stall_mutex_);
      if (is_stalled_) {
        stalled_.push_back(&request);
        return;
      }
    }
    if (error_at_) {
      start_a_piece(request);
    } else {
      start_inner(request);
    }
  }

  std::error_code sync(file& written) noexcept {
    return std::visit(
        [&]<io_device Device>(Device& disk) {
          return disk.sync(static_cast<typename Device::file&>(written));
        },
        inner_);
  }

 private:
  /// The first part of a request, whose result counts as one attempt at the whole.
  struct piece : device_request {
    any_device* device = nullptr;
    device_request* whole = nullptr;
    iovec buffer{};
  };

  void start_inner(device_request& request) noexcept {
    std::visit([&](auto& disk) { disk.start(request); }, inner_);
  }

  void start_a_piece(device_request& whole) noexcept {
    if (const int error = error_at_(whole.offset / block)) {
      if (whole.advance(-error)) whole.finish();
      return;
    }
    auto part = std::make_unique<piece>();
    part->direction = whole.direction;
    part->file = whole.file;
    part->offset = whole.offset;
    part->buffer = {whole.buffers.front().iov_base,
                    std::min(block / 2, whole.buffers.front().iov_len)};
    if (whole.file->traits().offset_alignment > block / 2) part->buffer.iov_len = block;
    part->buffers = {&part->buffer, 1};
    part->device = this;
    part->whole = &whole;
    part->on_finish = [](device_request& done) noexcept {
      const std::unique_ptr<piece> ended(static_cast<piece*>(&done));
      const io_result& moved = ended->result;
      const auto outcome =
          moved.error ? -moved.error.value() : static_cast<std::ptrdiff_t>(moved.bytes);
      if (ended->whole->advance(outcome)) {
        ended->whole->finish();
      } else {
        ended->device->start_a_piece(*ended->whole);
      }
    };
    start_inner(*part.release());
  }

  device_kind kind_;
  std::filesystem::path directory_;
  std::function<int(std::uint64_t)> error_at_;
  std::mutex stall_mutex_;
  std::atomic<bool> is_stalled_{false};
  std::vector<device_request*> stalled_;
  std::variant<simulated_disk, file_device, uring_device> inner_;
  std::jthread stepper_;
};

}  // namespace arcline::test
